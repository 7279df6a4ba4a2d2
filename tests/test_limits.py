"""Past a limit comes a refusal that says how to raise it. Below one, arrays stay in proportion."""

import bz2
import gzip
import io
import lzma
import pickle
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn.metrics.pairwise import pairwise_kernels

import maxmargin
from maxmargin import SGDSVC, SVC, LinearSVC, StructuredSVM, _limits, read_svmlight, read_table
from maxmargin._data.conll import read_conll
from maxmargin._data.dialect import Dialect
from maxmargin._data.schema import Schema
from maxmargin._data.table import read_blocks
from maxmargin._estimators import machine
from maxmargin._fitting import inputs
from maxmargin._fitting import kernel as kernel_fitting
from maxmargin.structures import Multiclass
from tests.samples import noisy

READERS = [
    read_svmlight,
    read_table,
    read_conll,
    lambda path: list(read_blocks(path, Dialect(), Schema())),
]
LIMITS = [value for value in vars(_limits).values() if isinstance(value, _limits.Limit)]


@pytest.mark.parametrize("limit", LIMITS, ids=lambda limit: limit.variable)
def test_the_docs_state_each_limit(limit):
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text()
    (row,) = [line for line in page.splitlines() if f"`{limit.variable}`" in line]
    assert f"{limit.default:,}" in row


@pytest.mark.parametrize(
    ("model", "n_classes", "variable"),
    [
        (LinearSVC(), 50_000, "MAXMARGIN_MAX_CLASSES"),
        (SGDSVC(), 50_000, "MAXMARGIN_MAX_CLASSES"),
        (SVC(), 2001, "MAXMARGIN_MAX_PAIRED_CLASSES"),
        (LinearSVC(multi_class="crammer_singer"), 2001, "MAXMARGIN_MAX_PAIRED_CLASSES"),
        (StructuredSVM(Multiclass()), 2001, "MAXMARGIN_MAX_PAIRED_CLASSES"),
    ],
    ids=str,
)
def test_too_many_classes(model, n_classes, variable):
    with pytest.raises(ValueError, match=f"y holds {n_classes:,} .*limit of .*{variable}"):
        model.fit(np.ones((n_classes, 1)), np.arange(n_classes))


def test_a_limit_can_be_moved(monkeypatch):
    X, y = noisy(30, 2)[0], np.arange(30) % 5
    monkeypatch.setenv("MAXMARGIN_MAX_CLASSES", "5")
    assert len(LinearSVC().fit(X, y).classes_) == 5
    for value, message in [("4", "beyond the limit of 4 classes"), ("x", "must be a whole number")]:
        monkeypatch.setenv("MAXMARGIN_MAX_CLASSES", value)
        with pytest.raises(ValueError, match=message):
            LinearSVC().fit(X, y)


def hashed(n_rows, width=130_000_000):
    columns = np.append(np.arange(n_rows - 1) % 3, width - 1)
    parts = np.arange(1.0, n_rows + 1), columns, np.arange(n_rows + 1)
    return scipy.sparse.csr_array(parts, (n_rows, width))


@pytest.mark.parametrize("model", [LinearSVC(), SGDSVC()], ids=str)
def test_too_many_weights(model):
    with pytest.raises(ValueError, match=r"20 outputs of 130,000,000 .*MAXMARGIN_MAX_WEIGHTS"):
        model.fit(hashed(20), np.arange(20))


@pytest.mark.parametrize(
    ("model", "n_features", "cause"),
    [
        (LinearSVC(), 2**20, "weights for 1,000 outputs of 1,048,576 features would need 7.8 GiB"),
        (SGDSVC(), 2**10, "weights for 1,000 outputs of 1,024 features"),
        (SVC(), 5, "999 coefficients for each of 2,000 rows"),
        (StructuredSVM(Multiclass()), 2**10, "weights for 1,000 labels and 1,024 features"),
    ],
)
def test_a_model_too_large_for_the_memory_is_refused(model, n_features, cause, monkeypatch):
    monkeypatch.setattr(_limits, "memory_bytes", lambda: 2**24)
    X = scipy.sparse.eye_array(2000, n_features, format="csr")
    with pytest.raises(ValueError, match=cause):
        model.fit(X, np.arange(2000) % 1000)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_kernel_reads_only_the_columns_that_hold_values(kernel, tmp_path):
    X = hashed(4, 2**31 - 2)
    model = SVC(kernel=kernel, gamma=0.1).fit(X, [0, 1, 0, 1])
    maxmargin.save(model, tmp_path / "m")
    new = scipy.sparse.csr_array(([1.0, 2, 3], ([0, 0, 1], [1, 77, 2**31 - 3])), (2, X.shape[1]))
    rows, vectors = (
        np.array(
            [[row.data[row.indices == j].sum() for j in (0, 1, 2, 77, 2**31 - 3)] for row in side]
        )
        for side in map(scipy.sparse.csr_matrix, (new, model.support_vectors_))
    )
    values = pairwise_kernels(rows, vectors, kernel, filter_params=True, gamma=0.1, coef0=0)
    expected = values @ model.dual_coef_[0] + model.intercept_
    assert maxmargin.load(tmp_path / "m").decision_function(new) == pytest.approx(expected)


def test_gamma_counts_the_empty_columns():
    X = hashed(4, 50)
    assert SVC().fit(X, [0, 1, 0, 1]).gamma_ == pytest.approx(1 / (50 * X.toarray().var()))


@pytest.mark.parametrize("read", READERS)
def test_a_line_that_never_ends(read, tmp_path, monkeypatch):
    monkeypatch.setenv("MAXMARGIN_MAX_LINE_BYTES", "100000")
    (path := tmp_path / "long.gz").write_bytes(gzip.compress(b"1 1:1\n1" + b" 1:1" * 10**5))
    with pytest.raises(ValueError, match=r"long.gz.*from byte 6 .*100,000 .*_MAX_LINE_BYTES"):
        read(path)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("read", READERS)
def test_a_file_that_unpacks_too_far(read, compress, tmp_path, monkeypatch):
    monkeypatch.setattr(_limits, "FREELY_UNPACKED_BYTES", 1000)
    (path := tmp_path / "packed").write_bytes(compress(b"1 1:1\n" * 50_000))
    with pytest.raises(ValueError, match=r"packed.*unpack to 300,000.*MAXMARGIN_MAX_UNPACKING"):
        read(path)


def test_so_may_a_workbook_or_parquet(tmp_path, monkeypatch):
    monkeypatch.setattr(_limits, "FREELY_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(book := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", bytes(10**6))
    (tmp_path / "a.xlsx").write_bytes(book.getvalue())
    pl.DataFrame({"a": np.zeros(10**6, bool)}).write_parquet(
        tmp_path / "a.parquet", row_group_size=10**6
    )
    for name in ("a.xlsx", "a.parquet"):
        with pytest.raises(ValueError, match=f"{name}.*MAXMARGIN_MAX_UNPACKING"):
            read_table(tmp_path / name)


def test_many_pairs_keep_only_their_own_coefficients(tmp_path, monkeypatch):
    X, y = noisy(400, 3)[0], np.arange(400) % 40
    model = LinearSVC(multi_class="ovo", warm_start=True).fit(X, y)
    assert len(pickle.dumps(model)) < model.dual_coef_.nbytes / 5
    assert model.dual_coef_ @ X[model.support_] == pytest.approx(model.coef_, abs=0.05)
    maxmargin.save(model, tmp_path / "m")
    assert np.array_equal(maxmargin.load(tmp_path / "m").dual_coef_, model.dual_coef_)
    scores, objective = model.decision_function(X), model.objective_
    monkeypatch.setattr(machine, "_OUTPUTS_AT_A_TIME", 780 * 7)
    assert model.decision_function(X) == pytest.approx(scores)
    with pytest.raises(ValueError, match="NaN at row 300"):
        model.predict(np.where(np.arange(400)[:, None] == 300, np.nan, X))
    assert model.set_params(max_iter=1).fit(X, y).objective_ <= objective * (1 + 1e-9)


@pytest.mark.parametrize("dtype", [np.uint8, bool, np.int16])
def test_small_integers_are_not_widened_and_give_the_same_model(dtype, monkeypatch):
    X, y = noisy(300, 60)
    X = (np.abs(X) * 60 * (X > 0)).astype(dtype)
    monkeypatch.setattr(inputs, "_LARGE_FROM", 1)
    checked = inputs.check_features(LinearSVC(), X, reset=True)
    assert checked.dtype == np.float32 if dtype is np.int16 else np.shares_memory(checked, X)
    for model in (
        LinearSVC(C=0.01, tol=1e-8),
        SVC(tol=1e-8),
        SVC(kernel=lambda A, B: A @ B.T / 1e4),
    ):
        expected = model.fit(X.astype(float), y).decision_function(X.astype(float))
        assert model.fit(X, y).decision_function(X) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/", {"memory.max": "123000000"}),
        ("0::/jobs/7", {"jobs/7/memory.max": "max", "jobs/memory.max": "123000000"}),
        ("3:cpu:/\n4:memory:/docker/a", {"memory/memory.limit_in_bytes": "123000000"}),
    ],
)
def test_the_memory_on_offer_is_the_containers(own, files, tmp_path, monkeypatch):
    for name, text in {**files, "own": own}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(kernel_fitting, "memory_bytes", _limits.memory_bytes.__wrapped__)
    monkeypatch.setattr(_limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(_limits, "_OWN_CGROUPS", tmp_path / "own")
    assert kernel_fitting.cache_megabytes("auto") == 123e6 / 2**20 / 4
