"""The estimators' parameters and attributes, each described once, as numpydoc entries."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from functools import cache
from typing import TypeVar

from maxmargin._kernels.formula import KERNELS

Class = TypeVar("Class", bound=type)
Method = TypeVar("Method", bound=Callable[..., object])
Entry = tuple[str, str]  # the type, and the meaning

_PARAMETERS: dict[str, Entry] = {
    "C": ("float", "The weight of the loss. `math.inf` is the hard margin."),
    "loss": ('{"hinge", "squared_hinge", "smooth_hinge"}', "What a shortfall costs."),
    "margin": ("float", "The score that a row needs for its loss to be 0."),
    "smoothing": ("float", "The width of a smooth loss's quadratic part. None is the loss's own."),
    "epsilon": ("float", "Errors up to this size, in y's units, cost nothing."),
    "quantile": (
        "float",
        "The loss is multiplied by `2 * quantile` where y is above the score, and elsewhere by "
        "`2 * (1 - quantile)`. So at 0.9, about nine rows in ten lie below the model.",
    ),
    "fit_intercept": ("bool", "False holds `b` at 0."),
    "intercept_scaling": (
        "float",
        "None leaves `b` free. A number `s` penalises `b / s` as a weight, as LIBLINEAR does.",
    ),
    "penalty": (
        '{"l2", "l1", "elasticnet"}',
        "The first is `1/2 |w|^2`. In its place, the second is `|w|_1`, and the third a mixture. "
        "Those two leave many weights at exactly 0.",
    ),
    "l1_ratio": ("float", "The elastic net is `l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|^2`."),
    "class_weight": (
        'dict or "balanced"',
        "A factor on the weights of each class's rows. A class with no weight is never predicted.",
    ),
    "multi_class": ('{"ovo", "ovr"}', "A model for each pair of classes, or for each class."),
    "probability": (
        "bool",
        "Add `predict_proba`, calibrated on up to five folds' held-out scores.",
    ),
    "class_prior": (
        '{"weighted", "observed"}',
        "The first keeps the class weights in the probabilities, so that the top one is the "
        "prediction's. The second takes them out, to tell how often each class really occurs.",
    ),
    "decision_function_shape": ('{"ovr", "ovo"}', "A score for each class, or for each pair."),
    "break_ties": ("bool", "False gives tied votes to the first class, not to the higher score."),
    "kernel": (
        "str or callable",
        f"One of {', '.join(KERNELS)} and precomputed. "
        "A callable `kernel(A, B)` may compare rows of any kind: texts, images or NaN.",
    ),
    "gamma": (
        'float, array, "scale" or "auto"',
        "As in `exp(-gamma * |x - z|^2)`. The words mean `1 / (n_features * X.var())` and "
        "`1 / n_features`. For laplacian and chi2, the first is one over the rows' mean distance "
        "from their mean. rbf and laplacian also take a value for each feature. "
        "A kernel ignores the parameters that it lacks.",
    ),
    "degree": ("int", "As in `(gamma * x.z + coef0) ** degree`."),
    "coef0": ("float", "As in that, and in `tanh(gamma * x.z + coef0)`."),
    "max_support": (
        "int",
        "The most support vectors, for all classes together. They are chosen greedily, and the "
        "model is the proven optimum among those on them. Its time grows in line with the rows.",
    ),
    "cache_size": (
        'float or "auto"',
        "Megabytes for kernel rows. By default, a quarter of the memory on offer and at most 2000, "
        "or on a GPU, where it bounds a batch, half of what is free.",
    ),
    "solver": ('{"auto", "newton", "coordinate"}', "It changes the time taken, never the problem."),
    "shrinking": ("bool", "A hint with no effect, for calls written for scikit-learn."),
    "dual": ('bool or "auto"', "A hint with no effect, for calls written for scikit-learn."),
    "tol": ("float", "The relative duality gap to prove."),
    "warm_start": ("bool", "Start from the last fit."),
    "max_iter": (
        "int",
        "The most Newton steps, epochs or working sets for each subproblem. None and -1 are the "
        "solver's own limit.",
    ),
    "max_time": ("float", "The most seconds for the whole fit."),
    "n_jobs": (
        "int",
        "Threads. None is every usable core, within the limits of joblib and `OMP_NUM_THREADS`.",
    ),
    "device": (
        "str",
        '"cpu", a GPU such as "cuda" or "cuda:1", or "auto" for a GPU if there is one. It changes '
        "the time taken, never the problem or the proof. A GPU needs the extra `[gpu]`.",
    ),
    "random_state": ("int or generator", "The same seed and `n_jobs` give the same bits."),
    "verbose": ("bool", "Show progress on stderr."),
}

_ATTRIBUTES: dict[str, Entry] = {
    "classes_": ("array", "Sorted. Of two, a positive score means the second."),
    "coef_": (
        "array or sparse matrix",
        "The weights, in scikit-learn's shape. Of kernels, only the linear has any. They are "
        "sparse after `sparsify`, or where `support_vectors_` is.",
    ),
    "intercept_": ("array", "The `b` of each subproblem."),
    "threshold_": (
        "float",
        "For two classes, what is taken off each score: 0, unless you assign to it or a job asks "
        "for a recall or a precision. Probabilities and the proof stay as they were.",
    ),
    "offset_": ("array of shape (1,)", "The score of the boundary. Assign to it to move that."),
    "epsilon_": ("float", "Half the width of the tube that was found."),
    "gamma_": ("float or array", "The value of `gamma` that was used."),
    "structure_": ("object", "The structure, with what a built-in one has learnt of the data."),
    "margin_width_": (
        "float or array",
        "`2 * margin / norm(w)`. For many classes, one for each subproblem or pair of classes.",
    ),
    "objective_": ("float", "The model's objective, summed over subproblems."),
    "duality_gap_": ("float", "No model's objective is lower by more than this share."),
    "converged_": ("bool", "Whether that gap met `tol`."),
    "support_": ("array", "The rows of X whose multipliers are not 0."),
    "support_vectors_": ("array or sparse matrix", "A copy of those rows."),
    "dual_coef_": (
        "array, or sparse matrix where `support_vectors_` is",
        "Their signed multipliers: the dual point behind the gap.",
    ),
    "n_support_": ("array", "How many there are: in a classifier, of each class."),
    "n_iter_": ("int or array", "The iterations taken, in the units of `max_iter`."),
    "solver_": (
        "tuple of str",
        "The algorithms that ran, in order. It is for reading and for bug reports, and its words "
        "may change.",
    ),
    "history_": ("record array", "Each check's `seconds`, `primal`, `dual` and `subproblem`."),
}

_DATA: dict[str, Entry] = {
    "X": (
        "array, sparse matrix or data frame of shape (n_rows, n_features)",
        "The rows. C-ordered arrays of floats are read in place.",
    ),
    "sample_weight": ("array of shape (n_rows,)", "Rows of weight 0 are left out."),
}


def documented(**own: Entry) -> Callable[[Class], Class]:
    """Add the parameters and attributes to an estimator's docstring. Its `own` entries win."""

    def decorate(kind: Class) -> Class:
        attributes = [name for name in _ATTRIBUTES if hasattr(kind, name)]
        kind.__doc__ = _with_parameters(kind, _PARAMETERS | own) + _section(
            "Attributes", {name: own.get(name, _ATTRIBUTES[name]) for name in attributes}
        )
        return kind

    return decorate


def takes(**own: Entry) -> Callable[[Method], Method]:
    """Add the parameters to the docstring of a method that takes training data."""

    def decorate(method: Method) -> Method:
        method.__doc__ = _with_parameters(method, _DATA | own)
        return method

    return decorate


def _with_parameters(function: Callable[..., object], entries: Mapping[str, Entry]) -> str:
    described = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name != "self":
            kind, meaning = entries[name]
            default = repr(parameter.default).replace("'", '"')
            is_required = parameter.default is parameter.empty
            described[name] = (kind if is_required else f"{kind}, default={default}"), meaning
    return inspect.cleandoc(function.__doc__ or "") + _section("Parameters", described)


@cache
def _wrapped(text: str) -> str:
    return textwrap.indent(textwrap.fill(text, 92), "    ")


def _section(title: str, entries: Mapping[str, Entry]) -> str:
    lines = [f"{name} : {kind}\n{_wrapped(meaning)}" for name, (kind, meaning) in entries.items()]
    return "\n".join(["", "", title, "-" * len(title), *lines])
