"""The part of an ONNX graph that does a `TableEncoder`'s work."""

import re
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

from maxmargin._caller import warn
from maxmargin._data.cells import missing_numbers
from maxmargin._data.codings import CODINGS
from maxmargin._data.columns import used
from maxmargin._data.roles import CODES
from maxmargin._data.schema import Column
from maxmargin._formats.onnx_graph import Graph, TensorProto
from maxmargin._formats.onnx_texts import category_codes, exact_codes, is_gap
from maxmargin._formats.parts import refuse
from maxmargin._types import Floats

_MONTH_FORMS = ("%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%b %Y", "%b-%Y", "%B %Y")
_TIME_FORMS = ("%H:%M", "%H:%M:%S", "%I:%M %p")
_SPARE_YEARS = 30


def encoded(graph: Graph, columns: list[Column]) -> str:
    """Add an input for each column that is used, and return the features."""
    return graph("Concat", *(_column(graph, column) for column in used(columns)), axis=1)


def _column(graph: Graph, column: Column) -> str:
    """A column that holds plain numerals comes in as numbers, and any other as its text."""
    role, name = column["role"], column["name"]
    if role in ("vector", "duration") or (role == "number" and "unit" not in column):
        return _scaled(graph, column, graph.input(name, graph.real, column.get("width", 1)))
    if column["why"] == CODES:
        return _codes(graph, column, graph.input(name, graph.real, 1))
    if role == "text" or (role == "date" and not column.get("are_months")):
        refuse("onnx", f'the {role} column "{name}"', "Train without it, or encode it yourself")
    texts = graph.input(name, TensorProto.STRING, 1)
    if role == "number":
        return _scaled(graph, column, _without_unit(graph, column, texts))
    if role != "category":
        return _looked_up(graph, column, texts)
    is_level = graph("Equal", category_codes(graph, column, texts), np.arange(len(column["keys"])))
    return _one_hot(graph, column, is_level)


def _one_hot(graph: Graph, column: Column, is_level: str) -> str:
    own = graph("Cast", is_level, to=graph.real)
    if not column.get("novelty"):
        return own
    is_unseen = graph("Sub", 1.0, graph("ReduceSum", own, [1]))
    return graph("Concat", own, graph("Mul", is_unseen, column["novelty"]), axis=1)


def _is_given(graph: Graph, column: Column, values: str) -> str:
    is_given = graph("Equal", values, values)
    for sentinel in missing_numbers(column.get("missing", ())):
        is_given = graph("And", is_given, graph("Not", graph("Equal", values, sentinel)))
    return is_given


def _scaled(graph: Graph, column: Column, values: str) -> str:
    """Follow `Numbers.encode`."""
    is_given = _is_given(graph, column, values)
    held = filled = graph("Where", is_given, values, column["fill"])
    for end, bound in zip(column.get("limits", ()), ("Max", "Min"), strict=False):
        held = graph(bound, held, float(end)) if np.isfinite(end) else held
    if "knots" in column:
        own = [_interpolated(graph, held, column["knots"], column["ranks"])]
    else:
        own = [graph("Div", graph("Sub", held, column["shift"]), column["divisor"])]
    for end, size in column.get("excesses", ()):
        excess = graph("Max", graph("Div", graph("Sub", filled, end), size), 0.0)
        own.append(graph("Log", graph("Add", excess, 1.0)) if column["novelty"] else excess)
    if column.get("marks_gaps"):
        is_gap = graph("Not", graph("Gather", is_given, [0], axis=1))
        own.append(graph("Cast", is_gap, to=graph.real))
    return graph("Concat", *own, axis=1) if len(own) > 1 else own[0]


def _interpolated(graph: Graph, values: str, knots: Floats, heights: Floats) -> str:
    """As `np.interp`: each stretch adds its rise, times the share of it that a value has passed."""
    shares = graph("Div", graph("Sub", values, knots), np.diff(knots, append=np.inf))
    rises = np.diff(heights, append=heights[-1])[:, None]
    return graph("Add", graph("MatMul", graph("Clip", shares, 0.0, 1.0), rises), heights[0])


def _codes(graph: Graph, column: Column, values: str) -> str:
    """A gap's key is empty, and no code is negative."""
    given = graph("Where", _is_given(graph, column, values), values, -1.0)
    keys = pl.Series(column["keys"].tolist()).replace("", "-1").cast(pl.Float64, strict=False)
    return _one_hot(graph, column, graph("Equal", given, keys.to_numpy()))


def _without_unit(graph: Graph, column: Column, texts: str) -> str:
    unit, mark = column["unit"], column.get("decimal", ".")
    how = f'as in "1234{mark}5 {unit}", or with no unit'
    pattern = rf"[-+]?\d+(?:[{mark}]\d+)? ?(?:{re.escape(unit)}s?\.?)?"
    is_number = graph.fullmatch(texts, pattern)
    numerals = graph("Where", is_number, texts, np.array(["0"], object))
    numerals = graph.pieces(graph.pieces(numerals, unit[0])[0], " ")[0]
    whole, fraction = graph.pieces(numerals, mark)
    pointed = graph("StringConcat", graph("StringConcat", whole, np.array(["."], object)), fraction)
    numbers = graph("Where", is_number, graph("Cast", pointed, to=graph.real), np.nan)
    return _only(graph, column, texts, is_number, numbers, how)


def _looked_up(graph: Graph, column: Column, texts: str) -> str:
    """There are few enough months, and minutes in a day, to list the features of each."""
    if column["role"] == "time":
        how = 'in whole minutes, as in "09:30", "09:30:00" or "9:30 AM"'
        minutes = [datetime(2000, 1, 1) + timedelta(minutes=k) for k in range(1440)]
        known = [minute.strftime(form) for minute in minutes for form in _TIME_FORMS]
    else:
        first, last = (1970 + int(days // 365.25) for days in column["range"])
        years = range(max(1900, first - _SPARE_YEARS), min(2099, last + _SPARE_YEARS) + 1)
        how = f'from {years[0]} to {years[-1]}, as in "2024-03" or "Mar 2024"'
        months = [date(year, month, 1) for year in years for month in range(1, 13)]
        known = [month.strftime(form) for month in months for form in _MONTH_FORMS]
    known = list(dict.fromkeys(known + [text.removeprefix("0") for text in known]))
    table = CODINGS[column["role"]].encode(column, pl.Series([*known, None]))
    codes = exact_codes(graph, texts, {text: code for code, text in enumerate(known)})
    features = graph("Gather", table, graph("Squeeze", codes, [1]))
    return _only(graph, column, texts, graph("GreaterOrEqual", codes, 0), features, how)


def _only(graph: Graph, column: Column, texts: str, is_read: str, values: str, how: str) -> str:
    """Make it an error to give text that is neither read nor a gap. The model might read it."""
    reason = f'The ONNX graph reads the column "{column["name"]}" only {how}.'
    warn(f"{reason} Any other text is an error.")
    is_empty = is_gap(graph, texts, column.get("missing", ()), column["role"] == "number")
    return graph.unless(graph("Not", graph("Or", is_read, is_empty)), values, reason)
