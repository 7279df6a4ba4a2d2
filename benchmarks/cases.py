"""The problems of each suite, with their optima from other solvers."""

from collections.abc import Callable
from dataclasses import dataclass

from sklearn.datasets import load_breast_cancer

from benchmarks import datasets


@dataclass(frozen=True)
class Case:
    name: str
    load: Callable[[], tuple | list]  # X and y, and perhaps the same for testing
    C: float = 1.0
    optimum: float | None = None
    gamma: float | str | None = None
    accuracy: float | None = None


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
