import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from sklearn.datasets import dump_svmlight_file

from tests.samples import noisy

pytestmark = pytest.mark.xdist_group("cluster")

X, Y = noisy(600, 3)
TABLE = (
    pl.DataFrame(X, schema=["a", "b", "c"])
    .with_columns(
        b=pl.when(pl.col("c") > -1).then("b"),
        w=1 + np.arange(600) % 3,
        y=np.where(Y, "yes", "no"),
    )
    .sort("y")
    .with_columns(kind=np.where(np.arange(600) < 5, "rare", "usual"))
)
# The first part has one class and a category of its own. The second is empty.
PARTS = [TABLE[:9], TABLE[:0], TABLE[9:500], TABLE[500:]]


def assert_same_as_in_memory(cli, cluster, command):
    there = cli(f"{command} --json --out m --scheduler {cluster.scheduler_address}").json
    here = cli(f"{command} --json --tol 1e-8").json
    assert there["objective"] == pytest.approx(here["objective"], rel=1e-4)
    for key in ("n_rows", "n_features", "classes", "converged", "columns"):
        assert there.get(key) == here.get(key)
    assert there["train_accuracy"] == pytest.approx(here["train_accuracy"], abs=0.005)
    return there


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_table_shards_give_the_in_memory_model(cli, cluster, kind):
    for k, part in enumerate(PARTS):
        getattr(part, f"write_{kind}")(f"part{k}.{kind}")
    command = f"train part*.{kind} --target y --weight w --test part3.{kind}"
    facts = assert_same_as_in_memory(cli, cluster, command)
    assert facts["columns"]["kind"] == "category (rare, usual)"
    assert (
        np.mean(np.array(cli(f"predict m part3.{kind}").column) == "yes") == facts["test_accuracy"]
    )


def test_svmlight_shards_share_one_width_base_and_scale(cli, cluster):
    dump_svmlight_file(X[:100, :2] * [0, 1], Y[:100], "part0.svm")
    Path("part1.svm").touch()
    dump_svmlight_file(X[100:] * 50, Y[100:] + (X[100:, 2] > 1) * 2, "part2.svm")
    assert_same_as_in_memory(cli, cluster, "train part*.svm --scale --multi-class ovo")


def test_a_regression_has_the_in_memory_objective_and_score(cli, cluster):
    for k, part in enumerate(PARTS):
        part.with_columns(a=1000 * (pl.col("a") + pl.col("c"))).write_csv(f"part{k}.csv")
    command = "train part*.csv --target a --weight w --json --tol 1e-7"
    there, here = cli(f"{command} --scheduler {cluster.scheduler_address}").json, cli(command).json
    assert there["objective"] == pytest.approx(here["objective"], rel=1e-6)
    assert there["metrics"]["r2"] == pytest.approx(here["metrics"]["r2"], abs=0.02)


def test_a_bad_row_names_its_file_and_line(cli, cluster):
    TABLE.write_csv("part0.csv")
    Path("part1.csv").write_text("a,b,c,w,y,kind\n1,2,3,1,no,usual\n1,oops,3,1,no,usual\n")
    result = cli(f"train part*.csv --target y --scheduler {cluster.scheduler_address}")
    assert result.status == 1
    assert 'part1.csv, line 3: column "b" holds "oops"' in result.err


def test_a_bad_test_file_shows_before_the_fit(cli, cluster, monkeypatch):
    monkeypatch.delattr("maxmargin._estimators.linear.LinearMachine.__fit_cluster__")
    TABLE.write_csv("t.csv")
    TABLE.drop("a").write_csv("test.csv")
    result = cli(f"train t.csv --target y --test test.csv --scheduler {cluster.scheduler_address}")
    assert 'test.csv: The column "a" is missing' in result.err


def test_an_unreachable_scheduler_is_explained(cli, monkeypatch):
    monkeypatch.setattr("maxmargin._backends.dask.connection._SECONDS_TO_CONNECT", 0.2)
    TABLE.write_csv("t.csv")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = cli(f"train t.csv --target y --scheduler tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert result.status == 1
    assert "no Dask scheduler answers" in result.err


@pytest.mark.parametrize("flag", ["--cv 3", "--tune", "--solver sgd", "--hard-margin"])
def test_what_cannot_run_on_a_cluster_is_bad_usage(cli, flag):
    result = cli(f"train absent.csv --target y --scheduler local {flag}")
    assert result.status == 2
    assert "can't run with --scheduler" in result.err


def test_ctrl_c_leaves_no_process_behind(in_tmp):
    TABLE.write_csv("t.csv")
    # The fit says when it has begun, and then waits to be interrupted.
    script = """
import signal, time
from maxmargin import _cli, _terminal
signal.signal(signal.SIGINT, signal.default_int_handler)
_terminal.Progress.watcher = lambda *_: print(flush=True) or time.sleep(600)
_cli.main()
"""
    command = [sys.executable, "-c", script, *["train", "t.csv", "--target=y", "--scheduler=local"]]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        children = process.children(recursive=True)
        for member in (process, *children):  # A terminal signals them all.
            member.send_signal(signal.SIGINT)
        complaints = process.communicate(timeout=120)[1]
    assert (process.returncode, complaints) == (130, b"")
    assert children
    survivors = psutil.wait_procs(children, timeout=5)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in survivors)


@pytest.mark.parametrize("target", ["species", "body_mass_g"])
def test_a_kernel_model_is_the_in_memory_one(cli, cluster, target):
    penguins = Path(__file__).parents[2] / "examples" / "penguins.csv"
    train = f"train {penguins} --kernel rbf --json --target {target}"
    theirs, ours = cli(train).json, cli(train, "--scheduler", cluster.scheduler_address).json
    assert ours["converged"]
    assert ours["objective"] == pytest.approx(theirs["objective"], rel=1e-3)
