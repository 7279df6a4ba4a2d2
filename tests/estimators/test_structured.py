import pickle
from itertools import product

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from benchmarks import datasets
from maxmargin import LinearSVC, StructuredSVM, save
from maxmargin._backends.cpu.chain import STRIP
from maxmargin.structures import Chain, Multiclass
from tests import oracles
from tests.samples import seeds


class ListedChain:
    """A chain of three labels written from the definitions, which decodes by trying everything."""

    def joint_features(self, x, y):
        emissions, transitions = np.zeros((x.shape[1] + 1, 3)), np.zeros((3, 3))
        for k, label in enumerate(y):
            emissions[:, label] += [*x[k], 1]
            transitions[y[k - 1], label] += k > 0
        return np.append(emissions, transitions)

    def task_loss(self, y_true, y):
        return sum(a != b for a, b in zip(y_true, y, strict=True))

    def outputs(self, x):
        return [list(y) for y in product(range(3), repeat=len(x))]

    def decode(self, x, weights):
        return max(self.outputs(x), key=lambda y: weights @ self.joint_features(x, y))

    def loss_augmented_decode(self, x, y_true, weights):
        return max(
            self.outputs(x),
            key=lambda y: weights @ self.joint_features(x, y) + self.task_loss(y_true, y),
        )


def chains(seed):
    rng = np.random.default_rng(seed)
    X = [
        rng.normal(size=(n, 2)) * (rng.random((n, 2)) < 0.3 + seed % 2) for n in (3, 0, 1, 4, 2, 3)
    ]
    return X, [[0, 1, 2], *(rng.integers(3, size=len(x)).tolist() for x in X[1:])]


def listed_optimum(structure, X, y, C, outputs):
    rows = [(i, other) for i, x in enumerate(X) for other in outputs(x)]
    margins = np.array(
        [structure.joint_features(X[i], y[i]) - structure.joint_features(X[i], o) for i, o in rows]
    )
    wanted = np.array([structure.task_loss(y[i], o) for i, o in rows])
    slacks = np.eye(len(X))[[i for i, _ in rows]]
    return oracles.slack_optimum(
        np.ones(margins.shape[1]), margins, wanted, slacks, np.full(len(X), C)
    )


@given(seed=seeds)
def test_both_decoders_equal_brute_force(seed):
    (X, y), listed = chains(seed), ListedChain()
    chain = StructuredSVM(tol=0.9).fit(X, y).structure_
    weights = np.random.default_rng(seed).normal(size=18)
    for x, truth in zip(X, y, strict=True):
        assert chain.joint_features(x, truth) == pytest.approx(listed.joint_features(x, truth))

        def value(labels, augmented, x=x, truth=truth):
            return weights @ listed.joint_features(x, labels) + augmented * listed.task_loss(
                truth, labels
            )

        assert value(chain.decode(x, weights), 0) == pytest.approx(
            value(listed.decode(x, weights), 0)
        )
        found, best = (side.loss_augmented_decode(x, truth, weights) for side in (chain, listed))
        assert value(found, 1) == pytest.approx(value(best, 1))


@pytest.mark.parametrize("n_labels", [2, STRIP - 1, STRIP, STRIP + 1, 2 * STRIP + 5])
def test_decoding_equals_brute_force_for_any_number_of_labels(n_labels):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_labels, 2, 4)), np.arange(2 * n_labels).reshape(-1, 2) % n_labels
    chain = StructuredSVM(tol=0.9).fit(list(X), y.tolist()).structure_
    weights = rng.normal(size=(5 + n_labels, n_labels))
    for x, truth in zip(X, y, strict=True):
        first, second = x @ weights[:4] + weights[4] + (np.arange(n_labels) != truth[:, None])
        best = divmod((first[:, None] + weights[5:] + second).argmax(), n_labels)
        assert tuple(chain.loss_augmented_decode(x, truth.tolist(), weights.ravel())) == best


@given(seed=seeds)
def test_the_optimum_equals_clarabels(seed):
    (X, y), listed, C = chains(seed), ListedChain(), [0.1, 1.0][seed % 2]
    model = StructuredSVM(C=C, tol=1e-5).fit(X, y)
    oracles.assert_gap_bounds_the_distance(model, listed_optimum(listed, X, y, C, listed.outputs))
    assert model.objective_ == pytest.approx(
        model.coef_ @ model.coef_ / 2 + C * model.hinge_loss(X, y).sum()
    )


def test_a_users_structure_reaches_the_same_optimum_but_cannot_be_saved(tmp_path):
    (X, y), listed = chains(1), ListedChain()
    model = StructuredSVM(listed, C=0.2, tol=1e-3).fit(X, y)
    oracles.assert_gap_bounds_the_distance(model, listed_optimum(listed, X, y, 0.2, listed.outputs))
    assert model.score(X, y) == np.mean(np.concatenate(model.predict(X)) == np.concatenate(y))
    with pytest.raises(TypeError, match=r"ListedChain.*pickle"):
        save(model, tmp_path / "m")


def test_a_decoder_that_is_not_exact_voids_the_proof():
    class Careless(ListedChain):
        def loss_augmented_decode(self, x, y_true, weights):
            return [(label + 1) % 3 for label in self.decode(x, weights)]

    with pytest.warns(ConvergenceWarning) as caught:
        model = StructuredSVM(Careless(), C=10, max_iter=30).fit(*chains(1))
    assert "not exact" in str(caught[-1].message)
    assert np.isnan(model.duality_gap_)
    assert not model.converged_


def test_multiclass_is_crammer_singer_and_heeds_costs():
    X, y = (part[::5] for part in load_iris(return_X_y=True))
    plain = StructuredSVM(Multiclass(), C=0.1, tol=1e-5).fit(X, y)
    joint = LinearSVC(C=0.1, multi_class="crammer_singer", fit_intercept=False, tol=1e-9).fit(X, y)
    assert plain.objective_ == pytest.approx(joint.objective_, rel=1e-5)
    model = StructuredSVM(Multiclass([[0, 1, 1], [1, 0, 9], [1, 0.1, 0]]), C=0.1, tol=1e-5).fit(
        X, y
    )
    oracles.assert_gap_bounds_the_distance(
        model, listed_optimum(model.structure_, X, y, 0.1, lambda _: range(3))
    )
    assert (model.predict(X) == 1).sum() > (plain.predict(X) == 1).sum()


def test_every_form_of_features_gives_one_model():
    rng = np.random.default_rng(0)
    arrays = [np.eye(4)[[0, 1, 2, 3]], *(np.eye(4)[rng.integers(4, size=n)] for n in (3, 0, 5, 2))]
    y = [[("tag", int(row.argmax()) % 3) for row in x] for x in arrays]
    forms = [
        arrays,
        [scipy.sparse.csr_array(x) for x in arrays],
        [[[f"f{row.argmax()}"] for row in x] for x in arrays],
        [[{"f": str(row.argmax()), "off": False} for row in x] for x in arrays],
    ]
    models = [StructuredSVM(tol=1e-6).fit(X, y) for X in forms]
    for model, X in zip(models, forms, strict=True):
        assert model.predict(X) == y
        assert model.transitions_ == pytest.approx(models[0].transitions_, abs=1e-2)
    assert models[2].predict([[["f1", "unseen"]], []]) == [[("tag", 1)], []]
    assert models[2].score([[["f1"], ["f2"]]], [[("tag", 1), "unseen"]]) == 0.5


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[["a"], ["b"]]], [["x", "y", "x"]], "Sequence 0 has 2 items, but 3 labels"),
        ([[["a"], ["b"]]], [["x", "y"], ["x"]], "X has 1 examples, but y has 2"),
        ([["the", "cat"]], [["x", "y"]], "needs its features"),
        ([np.ones((1, 2)), np.ones((1, 3))], [[0], [1]], "Sequence 1 has shape"),
        ([np.full((2, 2), np.nan)], [[0, 1]], "NaN"),
        ([[]], [[]], "two different labels"),
        (np.ones((2, 2)), [0, 1], "Multiclass"),
    ],
)
def test_bad_input_is_explained(X, y, message):
    with pytest.raises(ValueError, match=message):
        StructuredSVM().fit(X, y)


def test_clone_pickle_and_grid_search():
    X, y = (2 * side for side in chains(1))
    search = GridSearchCV(StructuredSVM(Chain()), {"C": [0.01, 1]}, cv=2).fit(X, y)
    assert pickle.loads(pickle.dumps(search)).predict(X) == search.predict(X)


@pytest.mark.parametrize(("train_on_one_fold", "wanted"), [(True, 0.785), (False, 0.86)])
def test_ocr_letters(train_on_one_fold, wanted):
    words, letters, folds = datasets.ocr_letters()
    is_train = (folds == 1) == train_on_one_fold
    train, test = (
        [[side[k] for k in np.flatnonzero(mask)] for side in (words, letters)]
        for mask in (is_train, ~is_train)
    )
    assert StructuredSVM(C=0.1).fit(*train).score(*test) >= wanted


def test_multiclass_notices_columns_in_another_order():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = StructuredSVM(Multiclass(), C=0.01).fit(X, y)
    with pytest.raises(ValueError, match="in their order"):
        model.predict(X.iloc[:, ::-1])


def test_a_list_of_numbers_is_a_vector_of_features():
    rows, y = np.random.default_rng(0).normal(size=(6, 3, 2)), [["a", "b", "a"]] * 6
    named = StructuredSVM(tol=1e-6).fit([[{"e": item} for item in x] for x in rows.tolist()], y)
    assert named.structure_.feature_names_.tolist() == ["e[0]", "e[1]"]
    assert named.objective_ == pytest.approx(StructuredSVM(tol=1e-6).fit(rows, y).objective_)


def test_a_model_that_knows_numbers_as_names_goes_on_reading_them_so():
    model = StructuredSVM(C=10).fit([[{"e": ["1"]}], [{"e": ["2"]}]], [["a"], ["b"]])
    assert model.predict([[{"e": [1]}], [{"e": [2]}]]) == [["a"], ["b"]]


def test_a_text_is_not_taken_for_a_sequence_of_labels():
    with pytest.raises(ValueError, match="'NN' in place of a list of labels"):
        StructuredSVM().fit([[["a"], ["b"]], [["c"], ["d"]]], ["NN", "VB"])
