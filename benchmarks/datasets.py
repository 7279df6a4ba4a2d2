"""The public data behind the benchmarks and the real-data tests. See docs/benchmarks.md."""

import gzip
import lzma
import os
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.datasets import load_svmlight_files
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer

FASHION_FOLDER = Path("/usr/share/datasets/fashion-mnist")


class MissingData(Exception):
    """A data set is not on this machine."""


def path(name: str) -> Path:
    folder = os.environ.get("MAXMARGIN_DATA")
    if not folder:
        raise MissingData("MAXMARGIN_DATA does not name a folder of data sets")
    if not (Path(folder) / name).exists():
        raise MissingData(f"{name} is not in MAXMARGIN_DATA")
    return (Path(folder) / name).resolve()


def svmlight(*names: str, dense: bool = False, multilabel: bool = False) -> list:
    """Return X and y for each file, read by scikit-learn so that no peer depends on our reader."""
    files = [lzma.open(path(f"{name}.svm.xz")) for name in names]  # noqa: SIM115
    loaded = load_svmlight_files(files, zero_based=False, multilabel=multilabel)
    for file in files:
        file.close()
    for X in loaded[::2]:
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    if dense:
        loaded[::2] = [X.toarray() for X in loaded[::2]]
    return loaded


def split(name: str, dense: bool = False) -> list:
    """Return X and y for training, then for testing."""
    return svmlight(f"{name}.train", f"{name}.test", dense=dense)


def bibtex() -> list:
    """Return X and the 0/1 labels for training, then for testing."""
    loaded = svmlight("bibtex.train", "bibtex.test", multilabel=True)
    loaded[1::2] = map(MultiLabelBinarizer(classes=np.arange(159)).fit_transform, loaded[1::2])
    return loaded


def covtype(n_training: int = 150_000) -> tuple:
    """Class 2 against the rest, with each column scaled to [0, 1]. The later rows are the test."""
    table = np.loadtxt(path("covtype_sample.csv.xz"), delimiter=",", skiprows=1)
    X, y = table[:, :-1], table[:, -1] == 2
    X = (X - X.min(axis=0)) / np.maximum(np.ptp(X, axis=0), 1)
    return X[:n_training], y[:n_training], X[n_training:], y[n_training:]


def fashion_mnist(part: str = "train") -> tuple[np.ndarray, np.ndarray]:
    if not FASHION_FOLDER.exists():
        raise MissingData("Debian's package dataset-fashion-mnist is not installed")
    images = gzip.decompress((FASHION_FOLDER / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION_FOLDER / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    X = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784) / 255
    return X, np.frombuffer(labels, np.uint8, offset=8).astype(int)


def texts(name: str) -> tuple[tuple[str, ...], np.ndarray]:
    with lzma.open(path(f"{name}.train.tsv.xz"), "rt", encoding="utf-8", newline="\n") as file:
        labels, found = zip(*(line.split("\t", 1) for line in file), strict=True)
    return found, np.array(labels)


def vectorised(name: str, vectoriser, step: int = 1) -> tuple:
    found, labels = texts(name)
    X = vectoriser.fit_transform(found[::step]).astype(float)
    X.sort_indices()
    return X, labels[::step]


def imdb() -> tuple:
    return vectorised("imdb", TfidfVectorizer(ngram_range=(1, 2), min_df=2))


def embeddings(n_rows: int, n_features: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of length 1 with a falling spectrum and a common offset, as encoders give."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_features)) + 0.25 * rng.normal(size=(n_classes, n_features))[y]
    X = X / np.sqrt(np.arange(1, n_features + 1)) + 0.15 * rng.normal(size=n_features)
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


def with_category(n_levels: int) -> tuple:
    """Return 5,000 rows of four unscaled numbers, beside a random category as one-hot columns."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 4))
    y = X[:, 0] + 0.5 * rng.normal(size=5000) > 0
    category = scipy.sparse.eye_array(n_levels, format="csr")[rng.integers(n_levels, size=5000)]
    return scipy.sparse.hstack([X * [1, 10, 100, 1000], category], format="csr"), y


def noise(n_rows: int, n_features: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    return np.random.default_rng(0).normal(size=(n_rows, n_features)), np.arange(n_rows) % n_classes


def gaussian(n_rows: int = 1_000_000) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 50))
    return X, X @ rng.normal(size=50) / 7 + 0.5 * rng.normal(size=n_rows) > 0.3


def noisy(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """About half of its rows are support vectors, as in the physics sets SUSY and HIGGS."""
    X = (rng := np.random.default_rng(0)).normal(size=(n_rows, 18))
    return X, np.sign(X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + rng.normal(size=n_rows))


def fingerprints(n_rows: int, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Made-up molecules of 2,048 bits: each is a scaffold's bits, with some swapped for others.

    As in real ones, a few bits are common and most are rare.
    """
    rng = np.random.default_rng(0)
    density = rng.beta(0.5, 0.5 / share - 0.5, 2048)
    scaffolds = (rng.random((200, 2048)) < density)[rng.integers(200, size=n_rows)]
    is_swapped, others = (rng.random(scaffolds.shape, np.float32) < p for p in (0.4, density))
    X = np.where(is_swapped, others, scaffolds).view(np.uint8)
    activity = X @ rng.normal(size=2048).astype(np.float32)
    return X, activity + activity.std() * rng.normal(size=n_rows) / 3 > np.median(activity)


def ocr_letters() -> tuple[list, list, np.ndarray]:
    """Return each word's pixels, its letters, and its fold."""
    with np.load(path("ocr_letters.npz")) as file:
        cuts = np.cumsum(file["word_lengths"])[:-1]
        return np.split(file["pixels"], cuts), np.split(file["labels"], cuts), file["folds"]


def conll2000(part: str) -> list[list[list[str]]]:
    text = lzma.decompress(path(f"conll2000.{part}.txt.xz").read_bytes()).decode()
    return [[line.split() for line in block.splitlines()] for block in text.strip().split("\n\n")]


def california() -> tuple[np.ndarray, np.ndarray]:
    """Return the numeric columns, without the rows that have gaps, and prices in $100,000s."""
    with lzma.open(path("california_housing.csv.xz")) as file:
        table = np.genfromtxt(file, delimiter=",", skip_header=1, usecols=range(9))
    table = table[~np.isnan(table).any(axis=1)]
    return np.ascontiguousarray(table[:, :8]), table[:, 8] / 100_000
