"""A classifier that is optimal and of no use says so."""

import warnings

import numpy as np
import pytest

from maxmargin import SVC, LinearSVC, PathSearchCV, errors


def rare(noise, n_rows=1000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    wish = X[:, 0] + noise * rng.normal(size=n_rows)
    return X, np.where(wish > np.quantile(wish, 0.9), "yes", "no")


@pytest.mark.parametrize("kind", [LinearSVC, SVC])
def test_a_constant_model_warns_and_the_mend_works(kind):
    X, y = rare(noise=2)
    with pytest.warns(UserWarning, match="answers \"no\" for all.*`class_weight='balanced'`"):
        model = kind(C=0.1).fit(X, y)
    assert set(model.predict(X)) == {"no"}
    with warnings.catch_warnings(action="error"):
        kind(C=0.1, class_weight="balanced").fit(X, y)


def test_the_rows_that_are_found_are_counted_right():
    X, y = rare(noise=0.8)
    with pytest.warns(UserWarning, match="finds only") as seen:
        model = LinearSVC(loss="hinge").fit(X, y)
    n_found = np.sum(model.predict(X)[y == "yes"] == "yes")
    assert f'finds only {n_found} of 100 "yes"' in str(seen[0].message)


def test_a_rare_class_that_is_found_gives_no_warning():
    with warnings.catch_warnings(action="error"):
        LinearSVC(loss="hinge").fit(*rare(noise=0))


def test_a_search_warns_only_of_the_model_that_it_keeps():
    with pytest.warns(UserWarning, match="answers|edge") as seen:
        PathSearchCV(LinearSVC(loss="hinge"), Cs=[0.01, 0.1], n_jobs=2).fit(*rare(noise=2))
    assert sum("answers" in str(warning.message) for warning in seen) == 1


def test_the_warning_can_be_filtered_by_its_public_class():
    with pytest.warns(errors.NeglectWarning):
        LinearSVC(loss="hinge").fit(*rare(noise=2))
    own = [kind for kind in vars(errors).values() if isinstance(kind, type)]
    assert {kind.__name__ for kind in own if issubclass(kind, Warning)} <= set(errors.__all__)
