"""Models that the command line writes or imports, and what the commands say about each."""

import contextlib
import csv
import io
import json
import sys
import warnings
from pathlib import Path
from unittest import mock

import maxmargin
from maxmargin._cli import main

INPUTS = Path(__file__).parent / "fixtures" / "inputs"

# For each name: a file of rows, and the flags that train on it.
TRAINED = {
    "command_svmlight": ("two.svm", ""),
    "command_zero_based": ("zero.svm", "--kernel rbf -C 3"),
    "command_scaled": ("three.svm", "--scale --multi-class crammer_singer"),
    "command_descent": ("two.svm", "--solver sgd --scale --tol 0.5"),
    "command_tuned": ("flowers.csv", "--target species --kernel rbf --tune --cv 2"),
    "command_calibrated": ("flowers.csv", "--target wide --weight count --probability"),
    "command_cluster": ("flowers.csv", "--target species --scheduler local --jobs 1"),
    "command_threshold": ("flowers.csv", "--target wide --min-recall 0.9 --class-prior observed"),
    "command_regression": ("flowers.csv", "--target count --task regress --kernel rbf"),
    "command_ranks": (
        "flowers.csv",
        "--target count --task regress --kernel laplacian --ranks --transform log --interval 0.8",
    ),
    "command_anomaly": ("three.svm", "--task anomaly --scale --normal 3"),
    "command_elastic_net": ("flowers.csv", "--target count --task regress --penalty elasticnet"),
    "command_untidy": ("untidy.csv", "--target late --kernel rbf"),
    "command_untidy_anomaly": ("untidy.csv", "--task anomaly --drop late"),
    "command_label_columns": ("untidy.csv", "--target late --target paid"),
    "command_multilabel": ("tags.tsv", "--target tags --task multilabel"),
    "command_ranking": ("queries.svm", "--task rank"),
    "command_conll": ("words.conll", ""),
    "command_table_sequences": ("flowers.csv", "--target species --sequence bed -C 0.1"),
}
# For each name: a file of rows. NAME.txt is the model that another program trained on it.
IMPORTED = {
    "imported_libsvm_rbf": "three.svm",
    "imported_libsvm_rbf_ranges": "three.svm",
    "imported_libsvm_nu": "two.svm",
    "imported_libsvm_linear": "three.svm",
    "imported_libsvm_wide": "wide.svm",
    "imported_liblinear": "two.svm",
    "imported_liblinear_joint": "three.svm",
    "imported_libsvm_regression": "three.svm",
    "imported_libsvm_one_class": "three.svm",
    "imported_liblinear_regression": "three.svm",
    "imported_liblinear_one_class": "three.svm",
}
ROWS = {name: rows for name, (rows, _) in TRAINED.items()} | IMPORTED


def run(*arguments):
    """Return what a command prints."""
    with (
        mock.patch.object(sys, "argv", ["maxmargin", *map(str, arguments)]),
        contextlib.redirect_stdout(io.StringIO()) as printed,
        warnings.catch_warnings(),
    ):
        try:
            main()
        except SystemExit as exit:
            if exit.code:
                raise
    return printed.getvalue()


def write(name, path):
    if name in IMPORTED:
        stem, scale = name.removesuffix("_ranges"), INPUTS / "three.range"
        model = maxmargin.load(INPUTS / f"{stem}.txt", scale=scale if stem != name else None)
        maxmargin.save(model, path)
    else:
        run("train", INPUTS / ROWS[name], *TRAINED[name][1].split(), "--out", path)


def answers(name, path):
    """Return all that the commands say about a model and its rows, as JSON's types."""
    rows = INPUTS / ROWS[name]
    header, *lines = csv.reader(run("predict", path, rows).splitlines())
    said = {
        "predict": [header, *([label, *map(float, figures)] for label, *figures in lines)],
        "inspect": json.loads(run("inspect", path, "--json")),
    }
    if said["inspect"]["task"] in ("regress", "anomaly", "rank"):
        said["predict"][1:] = [list(map(float, line)) for line in lines]
        return said
    return said | {"evaluate": json.loads(run("evaluate", path, rows, "--json"))}
