"""Tensors in and out. Those on the estimator's device stay there."""

import numpy as np
import pytest
from sklearn.base import clone

from maxmargin import SGDSVC, SVC, SVR, LinearSVC, LinearSVR, NuSVC, OneClassSVM, PathSearchCV
from tests.samples import measured

X, NUMBERS = measured(300, 40)
CLASSES = np.digitize(NUMBERS, [-0.5, 0.5])


@pytest.fixture
def tensor(torch, device):
    return lambda values, **options: torch.tensor(
        values, device=device.removeprefix("torch:"), **options
    )


@pytest.fixture
def fetched(torch, monkeypatch):
    """List the rows that go to the host. No other way off the device is open."""
    from maxmargin._backends.cuda.resident import Resident

    def on_host(rows, original=Resident.on_host):
        fetched.append(len(rows))
        return original(rows)

    def from_dlpack(values, original=np.from_dlpack, **options):
        assert values.ndim == 1
        return original(values, **options)

    fetched = []
    monkeypatch.setattr(Resident, "on_host", on_host)
    monkeypatch.setattr(np, "from_dlpack", from_dlpack)
    monkeypatch.delattr(torch.Tensor, "__array__")
    return fetched


@pytest.mark.parametrize(
    "model",
    [LinearSVC(), LinearSVC(probability=True), LinearSVR(), NuSVC(kernel="linear"), SVC(), SVR(),
     OneClassSVM()],
    ids=repr,
)  # fmt: skip
def test_only_the_support_vectors_leave_the_device(model, device, tensor, fetched, torch):
    y = NUMBERS if "SVR" in repr(model) else CLASSES
    theirs, rows = clone(model).set_params(tol=1e-7).fit(X, y), tensor(X, requires_grad=True)
    ours = clone(model).set_params(device=device).fit(rows, tensor(y), tensor(np.ones(len(y))))
    assert ours.objective_ == pytest.approx(theirs.objective_, rel=2e-4)
    for name in "predict", "decision_function", "predict_proba", "score_samples":
        if hasattr(ours, name):
            answers = getattr(ours, name)(rows)
            assert (type(answers), answers.device) == (torch.Tensor, rows.device)
            assert answers.cpu().numpy() == pytest.approx(getattr(ours, name)(X), abs=1e-9)
    if hasattr(ours, "score"):
        assert ours.score(rows, tensor(y)) == pytest.approx(ours.score(X, y))
    vectors = getattr(ours, "support_vectors_", np.empty(0))
    assert type(vectors) is type(ours.dual_coef_) is np.ndarray
    assert sum(size for size in fetched if size > 1) == len(vectors)


@pytest.mark.filterwarnings("ignore:The best")
@pytest.mark.parametrize("kind", [LinearSVC, SVC])
def test_a_search_leaves_them_there_too(kind, device, tensor, fetched):
    theirs = PathSearchCV(kind(), Cs=[0.01, 1], cv=2).fit(X, CLASSES > 0)
    ours = (
        clone(theirs).set_params(estimator=kind(device=device)).fit(tensor(X), tensor(CLASSES > 0))
    )
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=0.01)
    assert max(fetched, default=0) < (len(X) if kind is SVC else 2)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "int8"])
@pytest.mark.parametrize("model", [LinearSVC(C=0.01), SVC(), SGDSVC(C=0.01, tol=0.01)], ids=repr)
def test_narrow_types_are_computed_in_more(model, name, device, tensor, torch):
    rows = tensor(3 * X).to(getattr(torch, name))
    theirs = clone(model).fit(rows.double().cpu().numpy(), CLASSES)
    ours = clone(model).set_params(**{"device": device} if hasattr(model, "device") else {})
    assert ours.fit(rows, CLASSES).objective_ == pytest.approx(theirs.objective_, rel=2 * model.tol)


def test_on_the_cpu_answers_are_numpys(torch):
    rows = torch.tensor(X, dtype=torch.bfloat16, requires_grad=True)
    assert type(SVC().fit(rows, torch.tensor(CLASSES)).predict(rows)) is np.ndarray


def test_text_labels_are_numpys(device, tensor):
    names = np.array(["low", "middle", "high"])[CLASSES]
    assert set(SVC(device=device).fit(tensor(X), names).predict(tensor(X))) == set(names)


def test_another_librarys_array_comes_back_in_kind(torch):
    jax = pytest.importorskip("jax")
    rows = jax.numpy.asarray(X)
    model = LinearSVC(device="torch:cpu").fit(rows, jax.numpy.asarray(CLASSES))
    assert isinstance(scores := model.decision_function(rows), jax.Array)
    assert np.asarray(scores) == pytest.approx(model.decision_function(X), abs=1e-4)


@pytest.mark.parametrize("kind", [LinearSVC, SVC])
def test_a_bad_value_or_shape_is_named(kind, device, tensor):
    spoilt, model = X.copy(), kind(device=device).fit(tensor(X), CLASSES)
    spoilt[211, 7] = np.nan
    for use in model.predict, lambda rows: model.fit(rows, CLASSES):
        with pytest.raises(ValueError, match="NaN at row 211, column 7"):
            use(tensor(spoilt))
        with pytest.raises(ValueError, match="Expected 2D array"):
            use(tensor(X[0]))
    with pytest.raises(ValueError, match=r"X has 3 features, but .* is expecting 40"):
        model.predict(tensor(X[:, :3]))


@pytest.mark.filterwarnings("ignore:The best")
def test_a_precomputed_kernel_goes_to_the_host(device, tensor):
    search, K = PathSearchCV(SVC(kernel="precomputed", device=device), Cs=[1], cv=2), X @ X.T
    assert clone(search).fit(tensor(K), CLASSES).best_score_ == search.fit(K, CLASSES).best_score_
