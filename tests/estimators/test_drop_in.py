"""Changing the import keeps a program running, and its model as good."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from sklearn import svm
from sklearn.datasets import load_wine
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.preprocessing import scale

import maxmargin
from benchmarks import datasets
from maxmargin import SGDSVC, SVC, LinearSVC
from maxmargin._arrays import as_dense

X, Y = load_wine(return_X_y=True)
X = scale(X)


def test_the_default_linear_model_is_scikit_learns_but_for_the_intercept():
    ours, theirs = (
        kind(intercept_scaling=1, tol=1e-10).fit(X, Y) for kind in (LinearSVC, svm.LinearSVC)
    )
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-4)
    assert SVC().loss == SGDSVC().loss == "hinge"


def test_many_classes_are_told_apart_as_well():
    X, y, X_test, y_test = datasets.split("letter_scale", dense=True)
    assert LinearSVC().fit(X, y).score(X_test, y_test) > 0.694  # scikit-learn has 0.699.


def test_an_l1_penalty_selects_about_as_many_features():
    ours, theirs = (
        SelectFromModel(kind(C=0.01, penalty="l1", dual=False)).fit(X, Y).get_support().sum()
        for kind in (LinearSVC, svm.LinearSVC)
    )
    assert abs(ours - theirs) <= 2 < theirs


@pytest.mark.parametrize(
    "setting", [{"multi_class": "crammer_singer"}, {"multi_class": "weston_watkins"}, {"C": np.inf}]
)
@pytest.mark.parametrize("y", [Y, Y == 0], ids=["three classes", "two"])
def test_a_joint_loss_and_a_hard_margin_keep_the_hinge_unasked(setting, y):
    default, hinge = LinearSVC(**setting), LinearSVC(loss="hinge", **setting)
    assert default.fit(X, y).objective_ == hinge.fit(X, y).objective_


def test_the_command_line_names_the_loss_that_it_used(cli):
    np.savetxt("t.csv", np.column_stack([X, Y]), delimiter=",")
    assert "squared hinge loss" in cli("train t.csv --target last").out
    assert "SVM, hinge loss" in cli("train t.csv --target last --multi-class crammer_singer").out
    refused = cli("train t.csv --target last --multi-class crammer_singer --loss squared_hinge")
    assert refused.status == 2
    assert "is a hinge loss itself" in refused.err


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC"])
@pytest.mark.parametrize("rows", [np.asarray, scipy.sparse.csr_matrix])
def test_the_same_attributes_are_sparse(name, rows):
    setting = {} if name == "LinearSVC" else {"kernel": "linear"}
    ours, theirs = (
        getattr(library, name)(tol=1e-9, **setting).fit(rows(X + 1), Y)
        for library in (maxmargin, svm)
    )
    for attribute in ("coef_", "dual_coef_", "support_vectors_"):
        if hasattr(theirs, attribute):
            assert type(getattr(ours, attribute)) is type(getattr(theirs, attribute))
    if setting:
        assert as_dense(ours.coef_) == pytest.approx(as_dense(theirs.coef_), abs=1e-3)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.csr_array])
def test_sparse_coefficients_can_be_assigned_and_eliminated(kind):
    model = SVC().fit(kind(X), Y == 0)
    before = model.decision_function(X) - model.intercept_
    with pytest.raises(ValueError, match="read-only"):
        model.dual_coef_.data[:] = 0
    model.dual_coef_ = 2 * model.dual_coef_
    assert model.decision_function(X) - model.intercept_ == pytest.approx(2 * before)
    sparse, dense = (RFE(SVC(kernel="linear")).fit(rows, Y).ranking_ for rows in (kind(X), X))
    assert sparse.tolist() == dense.tolist()


def test_most_of_scikit_learns_own_tests_pass(in_tmp):
    """The others test its private parts, or a difference that docs/scikit-learn.md gives."""
    modules = [f"sklearn.svm.tests.{name}" for name in ("test_svm", "test_sparse")]
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-p", "our_classes", "--pyargs"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    done = subprocess.run([*command, *modules], capture_output=True, text=True, env=environment)
    failed, passed = map(int, re.findall(r"(\d+) failed, (\d+) passed", done.stdout)[-1])
    assert passed >= 0.75 * (passed + failed), done.stdout
