"""Small tables whose truth is known."""

import numpy as np
import polars as pl


def customers(n_rows=400, seed=0):
    """`spend` and `buys` rise with income and fall with age. `shoe` means nothing."""
    rng = np.random.default_rng(seed)
    age, income = rng.integers(20, 70, n_rows), rng.normal(50_000, 10_000, n_rows).round()
    region = rng.choice(["north", "south", "west"], n_rows)
    spend = 0.02 * income - 8 * age + 150 * (region == "south") + rng.normal(0, 60, n_rows)
    columns = {"age": age, "income": income, "region": region, "shoe": rng.integers(36, 47, n_rows)}
    return pl.DataFrame(columns | {"spend": spend.round(2)})


def buyers(n_rows=400, seed=0, share=0.5, noise=80):
    table = customers(n_rows, seed)
    wish = table["spend"].to_numpy() + np.random.default_rng(seed + 99).normal(0, noise, n_rows)
    buys = np.where(wish > np.quantile(wish, 1 - share), "yes", "no")
    return table.drop("spend").with_columns(buys=buys)


def rings(n_rows=300, seed=0):
    """No line parts the inner class from the outer."""
    points = np.random.default_rng(seed).normal(size=(n_rows, 2))
    side = np.where((points**2).sum(axis=1) < 1.4, "inner", "outer")
    return pl.DataFrame(points * [1, 1000], schema=["a", "b"]).with_columns(side=side)


def readings(n_rows=400, seed=0):
    """Every twentieth row is a fault, whose heat doesn't go with its load."""
    rng = np.random.default_rng(seed)
    load, is_fault = rng.normal(size=n_rows), np.arange(n_rows) % 20 == 7
    heat = load + 0.2 * rng.normal(size=n_rows) + is_fault * rng.choice([-4, 4], n_rows)
    state = np.where(is_fault, "fault", "ok")
    return pl.DataFrame({"load": 100 + 5 * load, "heat": 60 + heat, "state": state})


def steps(n_rows, seed=0):
    """A long-tailed target that two of six skewed columns decide, with errors that grow with it."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    y = np.exp(1.5 * (X[:, 0] > 0.3) + np.sin(2 * X[:, 1]) + 0.15 * rng.normal(size=n_rows))
    return pl.DataFrame(np.exp(2 * X), list("abcdef")).with_columns(y=y)
