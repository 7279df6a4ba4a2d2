"""Changing the import keeps a program running, and its model as good."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectFromModel
from sklearn.preprocessing import scale

from benchmarks import datasets
from maxmargin import SGDSVC, SVC, LinearSVC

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
