from pathlib import Path

import pytest
from sklearn.datasets import dump_svmlight_file, load_iris


@pytest.fixture
def iris(in_tmp):
    dump_svmlight_file(*load_iris(return_X_y=True), "iris.svm", zero_based=False)


@pytest.mark.parametrize(
    ("flags", "to"),
    [("--scale", "liblinear"), ("--kernel rbf", "libsvm"), ("--multi-class ovo", "libsvm")],
)
def test_an_export_comes_back_with_the_same_labels_and_no_gap(cli, iris, flags, to):
    accuracy = cli(f"train iris.svm --json --out ours {flags}").json["train_accuracy"]
    assert cli(f"export ours --to {to} --out theirs").status == 0
    assert cli("predict theirs iris.svm").column == cli("predict ours iris.svm").column
    assert cli("evaluate theirs iris.svm --json").json["accuracy"] == accuracy
    assert cli("inspect theirs --json").json["duality_gap"] is None
    assert "unknown" in cli("inspect theirs").out


def test_a_refused_export_gives_the_reason_and_leaves_the_earlier_file(cli, iris):
    cli("train iris.svm --out ours --kernel rbf")
    Path("theirs").write_text("earlier")
    result = cli("export ours --to liblinear --out theirs")
    assert (result.status, Path("theirs").read_text()) == (1, "earlier")
    assert "kernel" in result.err


def test_a_logistic_model_is_refused_by_its_type(cli, iris):
    Path("theirs").write_text("solver_type L2R_LR\nkernel_type rbf\n")
    assert "'L2R_LR'" in cli("predict theirs iris.svm").err
