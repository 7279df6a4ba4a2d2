"""Fast support vector machines that prove how close they are to the optimum."""

import typing as _typing
from importlib import import_module as _import_module

if _typing.TYPE_CHECKING:
    from maxmargin import errors, losses, plot, structures, svm
    from maxmargin._data.conll import read_conll
    from maxmargin._data.encoder import TableEncoder
    from maxmargin._data.svmlight import read_svmlight
    from maxmargin._data.table import read_table
    from maxmargin._estimators.classification import SVC, LinearSVC, NuSVC
    from maxmargin._estimators.l1_bound import l1_min_c
    from maxmargin._estimators.outlier import OneClassSVM
    from maxmargin._estimators.ranking import RankSVM
    from maxmargin._estimators.regression import SVR, LinearSVR, NuSVR
    from maxmargin._estimators.sgd import SGDSVC
    from maxmargin._estimators.structured import StructuredSVM
    from maxmargin._formats import export, load, save
    from maxmargin._jobs.api import evaluate, explain, train
    from maxmargin._search.search import PathSearchCV
    from maxmargin.errors import NotSeparableError

__version__ = "0.1.0"

__all__ = [
    "SGDSVC",
    "SVC",
    "SVR",
    "LinearSVC",
    "LinearSVR",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "PathSearchCV",
    "RankSVM",
    "StructuredSVM",
    "TableEncoder",
    "errors",
    "evaluate",
    "explain",
    "export",
    "l1_min_c",
    "load",
    "losses",
    "plot",
    "read_conll",
    "read_svmlight",
    "read_table",
    "save",
    "structures",
    "svm",
    "train",
]

# Names load on first use, so that `maxmargin --help` imports neither Numba nor scikit-learn.
_HOMES = {
    "LinearSVC": "_estimators.classification",
    "LinearSVR": "_estimators.regression",
    "SVR": "_estimators.regression",
    "NuSVR": "_estimators.regression",
    "NuSVC": "_estimators.classification",
    "OneClassSVM": "_estimators.outlier",
    "RankSVM": "_estimators.ranking",
    "NotSeparableError": "errors",
    "SGDSVC": "_estimators.sgd",
    "SVC": "_estimators.classification",
    "PathSearchCV": "_search.search",
    "TableEncoder": "_data.encoder",
    "read_table": "_data.table",
    "StructuredSVM": "_estimators.structured",
    "l1_min_c": "_estimators.l1_bound",
    "export": "_formats",
    "load": "_formats",
    "read_svmlight": "_data.svmlight",
    "save": "_formats",
    "read_conll": "_data.conll",
    "train": "_jobs.api",
    "evaluate": "_jobs.api",
    "explain": "_jobs.api",
}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(_import_module(f"maxmargin.{_HOMES[name]}"), name)
    if name in __all__:
        return _import_module(f"maxmargin.{name}")
    raise AttributeError(f"module 'maxmargin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
