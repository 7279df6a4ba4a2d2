"""Maps the state in format version 1, which was each estimator's attributes, to today's."""

from typing import Any

from maxmargin._kernels import Kernel
from maxmargin._model import DescentState, Model, Proof, StructuredModel
from maxmargin._model.heads import TopScore, Votes
from maxmargin._model.scorers import KernelScorer, LinearScorer, Scorer
from maxmargin._model.support import Support, SupportCounts

State = dict[str, Any]


def migrate(kind: str, parameters: State, old: State) -> State:
    """Return an object's state. What is not understood stays, for the reader to refuse."""
    old = dict(old)
    new: State = {}
    source = dict(old.pop("_source", {}))
    origin = source.pop("origin", None)
    if source:
        new["source"] = source
    if "_columns" in old:
        new["columns"] = old.pop("_columns")
    if "objective_" in old and kind == "StructuredSVM":
        new["model"] = StructuredModel(old.pop("structure_"), old.pop("coef_"), _proof(old))
    elif "objective_" in old:
        new["model"] = _classifier(kind, parameters, old, origin)
    return old | new


def _proof(old: State) -> Proof:
    return Proof(*map(old.pop, ("objective_", "duality_gap_", "converged_", "n_iter_", "history_")))


def _classifier(kind: str, parameters: State, old: State, origin: str | None) -> Model:
    classes = old.pop("classes_")
    is_pairwise = bool(old.pop("_pairwise")) and len(classes) > 2
    head = (Votes if is_pairwise else TopScore)(
        classes=classes,
        margin=float(parameters["margin"]),
        margin_width=old.pop("margin_width_"),
        class_weight=old.pop("class_weight_", None),
        sharpness=old.pop("_sharpness", None),
        ranks=old.pop("_ranks", None),
    )
    scorer = _kernel_scorer(parameters, old, is_pairwise) if kind == "SVC" else _linear_scorer(old)
    descent = None
    if kind == "SGDSVC":
        descent = DescentState(
            *map(old.pop, ("_live", "_seen", "_iterates", "_averages", "_clocks"))
        )
    return Model(scorer, head, _proof(old), origin, descent)


def _linear_scorer(old: State) -> LinearScorer:
    support: Support | SupportCounts | None = None
    if "support_" in old:
        rows, dual_coef = old.pop("support_"), old.pop("dual_coef_")
        support = Support(counts=old.pop("n_support_"), rows=rows, dual_coef=dual_coef)
    elif "n_support_" in old:
        support = SupportCounts(old.pop("n_support_"))
    return LinearScorer(old.pop("coef_"), old.pop("intercept_"), support)


def _kernel_scorer(parameters: State, old: State, is_pairwise: bool) -> Scorer:
    support = Support(
        counts=old.pop("n_support_"),
        rows=old.pop("support_"),
        dual_coef=old.pop("dual_coef_"),
        is_packed=is_pairwise,
        vectors=old.pop("support_vectors_"),
        training_shape=old.pop("shape_fit_", None),
    )
    gamma, coef = old.pop("_gamma"), old.pop("_coef", None)  # Another kernel's is an earlier fit's.
    if parameters["kernel"] == "linear":
        return LinearScorer(coef, old.pop("intercept_"), support)
    kernel = Kernel(parameters["kernel"], gamma, parameters["degree"], float(parameters["coef0"]))
    return KernelScorer(kernel, old.pop("intercept_"), support)
