import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from maxmargin import SVC
from maxmargin._kernels import Kernel
from maxmargin._kernels.builtin import Builtin
from maxmargin._kernels.formula import KERNELS, Formula
from maxmargin._matrix import Matrix
from maxmargin._threads import Threads
from tests.kernel_oracles import kernel_matrix, rows_for
from tests.samples import seeds

BUILT_IN = [name for name in KERNELS if name != "linear"]


@pytest.mark.parametrize("name", BUILT_IN)
@given(
    seed=seeds,
    n_features=st.sampled_from([1, 7, 60, 200, 5000]),
    n_columns=st.sampled_from([1, 31, 64, 129, 600]),
    is_sparse=st.booleans(),
    are_bits=st.booleans(),
)
def test_every_route_gives_the_textbook_values(
    name, seed, n_features, n_columns, is_sparse, are_bits
):
    rng, X = np.random.default_rng(seed), rows_for(name, 40, n_features, seed)[0]
    X = (X != 0).astype(float) if are_bits else X
    formula = Kernel(name, rng.uniform(0.1, 3) / n_features, seed % 6, 0.5).formula
    matrix = Matrix.of(scipy.sparse.csr_array(X) if is_sparse else X, dense_from=np.inf)
    kernel, weights = Builtin(formula, matrix, matrix), rng.normal(size=n_columns)
    rows, columns = (rng.integers(40, size=n, dtype=np.uint32) for n in (700, n_columns))
    expected = kernel_matrix(name, X, X, formula.gamma, formula.degree, 0.5)[rows][:, columns]
    largest = kernel.norms(np.arange(40)).max() ** 2
    assert np.abs(expected).max() <= largest * (1 + 1e-12)
    assert (
        np.abs(kernel.block(rows[:3], columns[:9], np.longdouble) - expected[:3, :9]).max()
        < 1e-13 * largest
    )
    errors = {np.float64: 1e-13 * largest, np.float32: kernel.float32_error}
    for dtype, error in errors.items():
        if error < np.inf:
            assert np.abs(kernel.block(rows, columns, dtype) - expected).max() <= error
            product = kernel.product(rows, columns, weights, dtype, Threads())
            assert np.abs(product - expected @ weights).max() <= error * np.abs(weights).sum()


@given(seed=seeds, n_features=st.sampled_from([2, 60]), distance=st.sampled_from([11, 30, 90]))
def test_a_few_far_points_keep_float32_on_offer_within_its_bound(seed, n_features, distance):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, n_features)) / np.sqrt(n_features)
    X[:5, 0] += distance
    X[5:10, 0] += 7
    matrix, everyone = Matrix.of(X), np.arange(200, dtype=np.uint32)
    kernel, coefs = Builtin(Formula("rbf", 1.0, 0, 0.0), matrix, matrix), rng.normal(size=200)
    expected = np.exp(-cdist(X, X, "sqeuclidean"))
    errors = np.abs(kernel.block(everyone, everyone, np.float32) - expected)
    assert errors.max() <= kernel.float32_error < 1e-2
    product = kernel.product(everyone, everyone, coefs, np.float32, Threads())
    assert product == pytest.approx(expected @ coefs, abs=1e-3)


@pytest.mark.parametrize("name", BUILT_IN)
@given(
    seed=seeds,
    n_classes=st.sampled_from([2, 5]),
    offset=st.sampled_from([0, 1e6]),
    trained=st.sampled_from([np.array, scipy.sparse.csr_array]),
    asked=st.sampled_from([np.array, np.float32, scipy.sparse.csr_array]),
)
def test_a_row_scores_the_same_alone_as_among_many(name, seed, n_classes, offset, trained, asked):
    rng = np.random.default_rng(seed)
    X = np.round(8 * rng.normal(size=(2000, 8))) / 8 * (rng.random((2000, 8)) < 0.5)
    X = X if KERNELS[name].takes_negatives else abs(X)
    X[:, 0] += offset * Formula(name).is_radial
    model = SVC(kernel=name, gamma=0.1, coef0=0.5, decision_function_shape="ovo")
    model.fit(trained(X[:60]), np.arange(60) % n_classes)
    together = model.decision_function(asked(X))[-2:]
    assert model.decision_function(asked(X[-2:])) == pytest.approx(together, rel=1e-9, abs=1e-9)


def test_vectors_that_are_changed_in_place_take_effect():
    X = np.random.default_rng(0).normal(size=(30, 2))
    model = SVC().fit(X, np.arange(30) % 3)
    before = model.decision_function(X[:1])
    model.support_vectors_[...] += 5
    assert model.decision_function(X[:1] + 5) == pytest.approx(before)


def test_counts_that_do_not_fit_the_vectors_are_refused():
    model = SVC().fit(np.eye(3), [0, 1, 2])
    model.n_support_ = np.array([1, 1, 9])
    with pytest.raises(ValueError, match="don't fit together"):
        model.predict(np.eye(3))
