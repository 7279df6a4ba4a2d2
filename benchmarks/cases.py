"""The problems of each suite, with their optima from other solvers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import scale

from benchmarks import datasets


@dataclass(frozen=True)
class Case:
    name: str
    load: Callable[[], tuple | list]  # X and y, and perhaps the same for testing
    C: float = 1.0
    optimum: float | None = None
    gamma: float | str | None = None
    accuracy: float | None = None
    kernel: str = "rbf"


def _file(name: str, dense: bool = False) -> Callable[[], list]:
    return lambda: datasets.svmlight(name, dense=dense)


def _against_rest(load: Callable[[], tuple | list], label: int) -> Callable[[], tuple]:
    def relabelled() -> tuple:
        X, y = load()
        return X, y == label

    return relabelled


LINEAR = [
    Case("breast cancer, raw", lambda: load_breast_cancer(return_X_y=True), 1, 48.875726),
    Case("svmguide1, raw", _file("svmguide1.train", dense=True), 1, 376.376527),
    Case("shuttle", _against_rest(_file("shuttle.train", dense=True), 1), 1, 3835.065557),
    Case("skin_nonskin", _file("skin_nonskin", dense=True), 1, 52238.970831),
    Case("ijcnn1", _file("ijcnn1.train", dense=True), 1, 8590.159909),
    Case("ijcnn1, C=100", _file("ijcnn1.train", dense=True), 100, 853925.992058),
    Case("a9a", _file("a9a.train"), 1, 11433.387237),
    Case("w8a", _file("w8a.train"), 1, 1486.820595),
    Case("kddcup99_10pct", _file("kddcup99_10pct"), 1, 4290.98657),
    Case("Fashion-MNIST", _against_rest(datasets.fashion_mnist, 6), 1, 10046.1740),
    Case("imdb", datasets.imdb, 1, 5050.165),
    Case("million rows", datasets.gaussian, 1, 367703.82),
]


def _split(name: str, dense: bool = True) -> Callable[[], list]:
    return lambda: datasets.split(name, dense=dense)


# Crammer-Singer, with no intercept.
MULTICLASS = [
    Case("dna", _split("dna", dense=False), 1, 50.6696),
    Case("letter_scale", _split("letter_scale"), 1, 9736.792),
    Case("pendigits", _split("pendigits"), 1, 822.400),
    Case("satimage", _split("satimage"), 1, 1816.884),
    Case("sector", _split("sector", dense=False), 1, None),
]
WESTON_WATKINS_OPTIMA = {
    "dna": 51.2864,
    "letter_scale": 30671.84,
    "pendigits": 1127.904,
    "satimage": 2670.394,
}


def _fashion(n_rows: int) -> Callable[[], tuple]:
    def load() -> tuple:
        X, y = datasets.fashion_mnist()
        return X[:n_rows].copy(), y[:n_rows], *datasets.fashion_mnist("t10k")

    return load


KERNEL = [
    Case("a9a", _split("a9a"), 8, 81728.645, 1 / 32, 0.8511),
    Case("ijcnn1", _split("ijcnn1"), 32, 33139.96, 2, 0.9870),
    Case("w8a", _split("w8a"), 16, 15885.89, 1 / 32, 0.9910),
    Case("letter_scale", _split("letter_scale"), 16, None, 4, 0.9796),
    Case("Fashion-MNIST, 20,000", _fashion(20_000), 10, None, "scale", 0.8797),
]
ALL_FASHION = Case("Fashion-MNIST, 60,000", _fashion(60_000), 10, None, "scale")
COVTYPE = Case("covtype", datasets.covtype, 32, None, 32)


def _first(n_rows: int, load: Callable, is_sought: Callable) -> Callable[[], tuple]:
    """Two classes, with each column's least value at 0."""

    def first() -> tuple:
        X, y = (side[:n_rows] for side in load()[:2])
        return X - X.min(axis=0), is_sought(y)

    return first


def _fields(kernel: str) -> list[Case]:
    letters = partial(_first, load=_split("letter_scale"), is_sought=lambda y: y < 14)
    return [
        Case("letter_scale", letters(3000), kernel=kernel),
        Case("letter_scale", letters(15_000), kernel=kernel),
        Case("a9a", _first(8000, _split("a9a"), np.sign), kernel=kernel),
        Case("Fashion-MNIST", _first(3000, datasets.fashion_mnist, lambda y: y < 5), kernel=kernel),
    ]


FIELDS = [
    *(case for kernel in ("laplacian", "chi2", "intersection") for case in _fields(kernel)),
    *(
        Case(f"fingerprints, {p:.0%} set", partial(datasets.fingerprints, n, p), kernel="tanimoto")
        for n, p in ((3000, 0.03), (20_000, 0.03), (20_000, 0.3))
    ),
]


def noisy(n_rows: int) -> Case:
    return Case(f"noisy({n_rows:,})", partial(datasets.noisy, n_rows), 1, None, 1 / 18)


def _genes(name: str) -> Callable[[], tuple]:
    def load() -> tuple:
        X, y = datasets.svmlight(name, dense=True)
        return scale(X), y

    return load


SPARSE = [
    Case("leukemia72", _genes("leukemia72"), 0.1),
    Case("colon_alon", _genes("colon_alon"), 0.1),
    Case("a9a", _file("a9a.train"), 0.01),
    Case("w8a", _file("w8a.train"), 1),
    Case("imdb", datasets.imdb, 1),
]
# Clarabel's, with a free intercept: for L1 with the hinge and its square, and for the elastic net.
SPARSE_OPTIMA = {
    "leukemia72": (1.875502, 1.612917, 0.974774),
    "colon_alon": (3.041007, 2.747124, 2.127663),
    "a9a": (125.7200, 145.80443, 123.50841),
    "w8a": (1508.5327, 2249.4437, 1500.3399),
}
BIBTEX = Case("bibtex", datasets.bibtex, 0.1)


@dataclass(frozen=True)
class FamilyCase:
    name: str
    load: Callable[[], tuple | list]
    estimator: str  # its name, here and in scikit-learn
    optimum: tuple[float, float]  # Clarabel's, twice, or the two objectives of LIBSVM's solution
    parameters: dict = field(default_factory=dict)


def _scaled(load: Callable[[], tuple | list]) -> Callable[[], tuple]:
    def load_scaled() -> tuple:
        X, y = load()
        return scale(X), y

    return load_scaled


def _linear_svr(name: str, load: Callable, epsilon: float, optimum: float) -> FamilyCase:
    return FamilyCase(name, load, "LinearSVR", (optimum, optimum), {"epsilon": epsilon})


def _rbf(estimator: str, name: str, optimum: tuple[float, float], **parameters) -> FamilyCase:
    load = datasets.california if name == "california" else _file(name, dense=True)
    load = load if estimator == "NuSVC" else _scaled(load)
    return FamilyCase(f"{estimator}, {name.split('.')[0]}", load, estimator, optimum, parameters)


LINEAR_REGRESSION = [
    _linear_svr("cpusmall, raw", _file("cpusmall", dense=True), 1, 26730.396),
    _linear_svr("california, raw", datasets.california, 0.1, 8244.2745),
    _linear_svr("kin40k", _file("kin40k", dense=True), 0.1, 28043.460),
    _linear_svr("protein", _file("protein", dense=True), 0.1, 20602.04),
]
KERNEL_FAMILY = [
    _rbf("SVR", "kin8nm", (282.808, 282.926), C=1, gamma=1 / 8, epsilon=0.02),
    _rbf("SVR", "cpusmall", (864038, 864047), C=100, gamma=1 / 12, epsilon=1),
    _rbf("SVR", "california", (44842.95, 44845.66), C=10, gamma=0.5, epsilon=0.1),
    _rbf("SVR", "kin40k", (2770.22, 2772.47), C=4, gamma=0.25, epsilon=0.1),
    _rbf("NuSVR", "cpusmall", (1269691.8, 1269693.7), nu=0.5, C=100, gamma=1 / 12),
    _rbf("NuSVC", "ijcnn1.train", (-95.7264, -95.7254), nu=0.05, gamma=2),
    _rbf("OneClassSVM", "thyroid", (-665.153, -665.150), nu=0.05, gamma=1 / 6),
    _rbf("OneClassSVM", "mammography", (-9745.47, -9745.15), nu=0.05, gamma=1 / 6),
    _rbf("OneClassSVM", "shuttle.train", (-1568222.79, -1568222.79), nu=0.1, gamma=1 / 9),
]


def _kin8nm() -> tuple:
    """Every fifth row is for testing."""
    X, y = _scaled(_file("kin8nm", dense=True))()
    is_test = np.arange(len(y)) % 5 == 4
    return X[~is_test], y[~is_test], X[is_test], y[is_test]


SMALL = [*KERNEL[:2], KERNEL[3], Case("kin8nm", _kin8nm, gamma=1 / 8)]


def _bundled(load: Callable) -> Callable[[], tuple]:
    return partial(load, return_X_y=True)


def _words(name: str) -> Callable[[], tuple]:
    return lambda: datasets.vectorised(name, TfidfVectorizer())


def _odd_newsgroups() -> tuple:
    X, y = datasets.vectorised("20newsgroups", TfidfVectorizer(), step=4)
    return X, np.unique(y, return_inverse=True)[1] % 2


def embeddings(*shape: int) -> Case:
    name = "embeddings, {:,} x {}, {} classes".format(*shape)
    return Case(name, partial(datasets.embeddings, *shape))


_LEUKEMIA = _scaled(_file("leukemia72", dense=True))

# The fits that people run every day, with every parameter at its default.
EVERYDAY_LINEAR = [
    Case("iris", _bundled(load_iris)),
    Case("breast cancer, raw", _bundled(load_breast_cancer)),
    Case("digits", _bundled(load_digits)),
    Case("ijcnn1, dense", _file("ijcnn1.train", dense=True)),
    Case("a9a, CSR", _file("a9a.train")),
    Case("w8a, CSR", _file("w8a.train")),
    Case("skin_nonskin", _file("skin_nonskin", dense=True)),
    Case("letter_scale", _file("letter_scale.train", dense=True)),
    Case("leukemia72, scaled", _LEUKEMIA),
    Case("20newsgroups", _words("20newsgroups")),
    Case("imdb", _words("imdb")),
    embeddings(10_000, 768, 20),
]
EVERYDAY_KERNEL = [
    Case("iris", _bundled(load_iris)),
    Case("breast cancer, scaled", _scaled(_bundled(load_breast_cancer))),
    Case("digits", _bundled(load_digits)),
    Case("linear, noise, 80 x 33", partial(datasets.noise, 80, 33, 2), kernel="linear"),
    Case(
        "linear, noise, 200 x 500, 8 classes", partial(datasets.noise, 200, 500, 8), kernel="linear"
    ),
    Case("linear, leukemia72, scaled", _LEUKEMIA, kernel="linear"),
    embeddings(400, 384, 20),
    embeddings(2000, 20, 100),
    Case("20newsgroups, a quarter, odd against even", _odd_newsgroups),
]
# Each pair differs in a way that should not change the time by much.
NEIGHBOURS = [
    Case("a category of 2,000 levels", partial(datasets.with_category, 2000)),
    Case("a category of 3,000 levels", partial(datasets.with_category, 3000)),
    Case("imdb, raw counts", lambda: datasets.vectorised("imdb", CountVectorizer())),
    Case("imdb, tf-idf", _words("imdb")),
]
