"""Test scores beside scikit-learn's, with both sides at their defaults."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse
from sklearn import svm
from sklearn.feature_extraction.text import TfidfVectorizer

import maxmargin
from benchmarks import datasets, tables
from benchmarks.cases import Case
from benchmarks.timing import timed

_CAP = 60  # seconds, for scikit-learn's fit
_LEVEL = 0.005
_SPLIT = "a9a w8a ijcnn1 svmguide1 letter_scale satimage dna pendigits shuttle sector"
_WHOLE = "heart_scale skin_nonskin kddcup99_10pct thyroid mammography leukemia72 colon_alon"
_NUMBERS = "cpusmall kin8nm kin40k protein"
_TABLES = {  # each one's target
    "adult.data.xz": -1, "bank.csv": "y", "bank-full.csv.xz": "y", "titanic.csv": "Survived",
    "penguins.csv": "species", "howell1.csv": "male", "covtype_sample.csv.xz": -1,
    "kddcup99_10pct.csv.xz": -1,
}  # fmt: skip
_TABLES_OF_NUMBERS = {"abalone.csv.xz": "rings", "california_housing.csv.xz": "median_house_value"}


def _fifths(X, y) -> tuple:
    """Every fifth row is a test row."""
    is_test = np.arange(len(y)) % 5 == 4
    return X[~is_test], y[~is_test], X[is_test], y[is_test]


def _table(name: str, target: str | int) -> tuple:
    frame = maxmargin.read_table(datasets.path(name))
    y = frame[:, target]
    X = maxmargin.TableEncoder().fit_transform(frame.drop(y.name))
    return _fifths(X.toarray() if scipy.sparse.issparse(X) else X, y.to_numpy())


def _letters() -> tuple:
    pixels, labels, _ = datasets.ocr_letters()
    return _fifths(np.concatenate(pixels).astype(float), np.concatenate(labels))


def _cases(files: str, tables: dict) -> list[Case]:
    return [
        *(Case(name, lambda n=name: _fifths(*datasets.svmlight(n))) for name in files.split()),
        *(Case(name.removesuffix(".xz"), partial(_table, name, y)) for name, y in tables.items()),
    ]


CLASSES = [
    *(Case(name, partial(datasets.split, name)) for name in _SPLIT.split()),
    *_cases(_WHOLE, _TABLES),
    *(
        Case(name, lambda n=name: _fifths(*datasets.vectorised(n, TfidfVectorizer())))
        for name in ("20newsgroups", "imdb")
    ),
    Case("ocr_letters", _letters),
]
NUMBERS = _cases(_NUMBERS, _TABLES_OF_NUMBERS)


def _scores(name: str, X, y, X_test, y_test) -> list[float] | None:
    """Return scikit-learn's and ours, unless it takes too long."""
    if scipy.sparse.issparse(X) and X.shape[1] <= 200:  # scikit-learn is quicker on dense rows.
        X, X_test = X.toarray(), X_test.toarray()
    seed, found = {"random_state": 0} if "Linear" in name else {}, []
    for library, cap in ((svm, _CAP), (maxmargin, np.inf)):
        fit = partial(getattr(library, name)(**seed).fit, X, y)
        if (run := timed(fit, lambda model: model.score(X_test, y_test), cap)).was_capped:
            return None
        found.append(run.result)
    return found


def run(chosen: Callable, cap: float) -> None:
    leads = []
    for cases, names in ((CLASSES, ("LinearSVC", "SVC")), (NUMBERS, ("LinearSVR", "SVR", "NuSVR"))):
        tables.header("scikit-learn's score, and ours", *names)
        for case in chosen(cases):
            found = [_scores(name, *case.load()) for name in names]
            leads += [ours - theirs for theirs, ours in filter(None, found)]
            cells = (
                "{:z.3f}, {:z.3f}".format(*pair) if pair else f"over {_CAP} s" for pair in found
            )
            tables.row(case.name, *cells)
    ahead, behind = (int(np.sum(sign * np.array(leads) > _LEVEL)) for sign in (1, -1))
    print(
        f"\nOf {len(leads)} fits, ours leads by over {_LEVEL} in {ahead}, and trails in {behind}."
    )
