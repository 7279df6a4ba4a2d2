"""Where a search sends its weights, groups and other metadata."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from maxmargin._estimators.pipelines import final_prefix, final_step
from maxmargin._estimators.ranking import RankSVM
from maxmargin._search.scoring import Scoring
from maxmargin._types import Data, Floats


class Routes(NamedTuple):
    fit: dict[str, Any]
    score: dict[str, dict[str, Any]]  # by metric
    split: dict[str, Any]
    qid: Data = None


def router_of(search: Any) -> Any:
    router = MetadataRouter(owner=type(search).__name__)
    router.add(estimator=search.estimator, method_mapping=_from_fit("fit"))
    router.add(splitter=search.cv, method_mapping=_from_fit("split"))
    for name, scorer in Scoring(search.estimator, search.scoring).scorers.items():
        mapping = _from_fit("score").add(caller="score", callee="score")
        router.add(**{f"scorer {name}": scorer}, method_mapping=mapping)
    return router


def route(
    search: Any, scoring: Scoring, weights: Floats | None, groups: Data, params: dict[str, Any]
) -> Routes:
    """A ranker's queries go to its fits and its scores, however the rest is routed."""
    prefix, params = final_prefix(search.estimator), dict(params)
    qid = params.pop("qid", params.pop(f"{prefix}qid", None))
    fit, score, split, _ = _route(search, scoring, weights, groups, params)
    if qid is None:
        return Routes(fit, score, split)
    if not isinstance(svm := final_step(search.estimator), RankSVM):
        raise ValueError(
            f"qid is for RankSVM, not {type(svm).__name__}. For whole groups, pass groups."
        )
    name = "qid" if get_config()["enable_metadata_routing"] else f"{prefix}qid"
    qid = np.asarray(qid)
    return Routes(fit | {name: qid}, scoring.with_queries(score, qid), split, qid)


def _route(
    search: Any, scoring: Scoring, weights: Floats | None, groups: Data, params: dict[str, Any]
) -> Routes:
    prefix = final_prefix(search.estimator)
    if get_config()["enable_metadata_routing"]:
        named = {"sample_weight": weights, "groups": groups}
        given = params | {name: value for name, value in named.items() if value is not None}
        try:
            routed = process_routing(search, "fit", **given)
        except UnsetMetadataPassedError:
            if params or prefix:  # A bare SVM needs no telling.
                raise
        else:
            score = {name: dict(routed[f"scorer {name}"]["score"]) for name in scoring.scorers}
            return Routes(dict(routed["estimator"]["fit"]), score, routed["splitter"]["split"])
    own = {} if weights is None else {f"{prefix}sample_weight": weights}
    return Routes(params | own, scoring.weighted(weights), {"groups": groups})


def _from_fit(callee: str) -> Any:
    return MethodMapping().add(caller="fit", callee=callee)
