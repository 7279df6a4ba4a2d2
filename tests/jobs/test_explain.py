"""Each column's part in a score."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import simpson

from maxmargin import SVC, SVR, LinearSVC, explain, train
from tests.jobs.tables import buyers, customers, readings
from tests.samples import noisy, seeds, weighted_problem


def scores_of(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize(
    ("table", "options"),
    [
        (buyers(), {"target": "buys"}),
        (buyers(), {"target": "buys", "min_recall": 0.99}),
        (customers(), {"target": "spend"}),
        (readings().drop("state"), {"task": "anomaly", "scale": False}),
    ],
)
def test_the_parts_add_up_to_the_score(table, options, kernel):
    if kernel != "rbf" and "task" in options:
        options = options | {"nu": 0.5}
    model = train(table, kernel=kernel, **options)
    parts = explain(model, table)
    assert parts.columns == [
        *(c for c in table.columns if c != options.get("target")),
        "(baseline)",
    ]
    expected = scores_of(model, table)
    assert parts.sum_horizontal().to_numpy() == pytest.approx(
        expected, abs=1e-9 * np.abs(expected).max()
    )


def test_a_linear_models_parts_are_its_terms():
    X, y = noisy(100, 3)
    model = LinearSVC().fit(X, y)
    expected = np.column_stack([X * model.coef_, np.full(100, model.intercept_)])
    assert np.array_equal(explain(model, X).to_numpy(), expected)


def test_a_kernel_model_recovers_each_term_of_a_known_sum():
    a, b, c = np.random.default_rng(0).uniform(-2, 2, size=(3, 1500))
    table = pl.DataFrame({"a": a, "b": b, "c": c, "y": a**2 + np.sin(2 * b)})
    model = train(table, target="y", kernel="rbf", C=100, epsilon=0.005)
    parts = explain(model, table)
    terms = {"a": a**2 - a.mean() ** 2, "b": np.sin(2 * b) - np.sin(2 * b.mean()), "c": 0 * c}
    for name, term in terms.items():
        assert np.abs(parts[name].to_numpy() - term).mean() < 0.02


@given(seeds, st.sampled_from(["rbf", "poly", "sigmoid"]), st.booleans())
def test_a_kernel_models_parts_are_its_integrated_gradients(seed, kernel, is_sparse):
    X, y, _ = weighted_problem(seed)
    X /= np.abs(X).max() or 1
    layout = scipy.sparse.csr_array if is_sparse else np.array
    model = SVR(kernel=kernel, gamma=0.7, coef0=0.3).fit(layout(X), y)
    reference, shares = X[model.support_].mean(axis=0), np.linspace(0, 1, 65)
    line = reference + shares[:, None] * (X[0] - reference)
    slopes = [
        (model.predict(line + step) - model.predict(line - step)) / 2e-5
        for step in 1e-5 * np.eye(X.shape[1])
    ]
    expected = simpson(slopes, x=shares) * (X[0] - reference)
    assert explain(model, layout(X[:1])).row(0)[:-1] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("model", [LinearSVC(), SVC(multi_class="ovr")])
def test_of_many_classes_the_predicted_ones_score_is_explained(model):
    X, y, _ = weighted_problem(3, n_classes=4)
    totals = explain(model.fit(X, y), X).sum_horizontal().to_numpy()
    assert totals == pytest.approx(model.decision_function(X).max(axis=1))


def test_under_one_vs_one_the_lead_over_the_nearest_rival_is_explained():
    X, y, _ = weighted_problem(3, n_classes=3)
    model = SVC(decision_function_shape="ovo").fit(X, y)
    ab, ac, bc = model.decision_function(X).T
    leads = np.array([np.minimum(ab, ac), np.minimum(-ab, bc), np.minimum(-ac, -bc)])
    expected = leads[model.predict(X), np.arange(len(X))]
    assert explain(model, X).sum_horizontal().to_numpy() == pytest.approx(expected)


def test_a_kernel_of_the_users_own_is_refused():
    X, y = noisy(30, 2)
    with pytest.raises(ValueError, match="built-in kernel"):
        explain(SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T)
