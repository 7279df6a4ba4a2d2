"""The metrics of a search."""

import inspect
from collections.abc import Mapping
from typing import Any

from sklearn.metrics import check_scoring, get_scorer

from maxmargin._caller import silenced, warn
from maxmargin._estimators.pipelines import final_step, with_final_step
from maxmargin._search.folds import Fold, Rows
from maxmargin._types import Data

Scores = dict[str, float]
ONLY = "score"  # the name of a search's only metric


class AnswerScorer:
    """A scorer that asks only for a model's answers, so that it can skip the model's pipeline."""


class Scoring:
    """Whatever GridSearchCV takes as `scoring`."""

    def __init__(self, estimator: Any, scoring: Any) -> None:
        svm = final_step(estimator)
        self._is_several = isinstance(scoring, list | tuple | set | dict)
        check_scoring(svm, scoring)
        if self._is_several:
            named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
        else:
            named = {ONLY: scoring}
        self.scorers = {name: check_scoring(svm, own) for name, own in named.items()}
        self._is_own = {name for name, own in named.items() if own is None}
        kinds = str | AnswerScorer | type(get_scorer("accuracy")) | None
        self._skips_pipeline = all(isinstance(own, kinds) for own in named.values())

    @property
    def public(self) -> Any:
        """As GridSearchCV's `scorer_`."""
        return self.scorers if self._is_several else self.scorers[ONLY]

    def on_fold(self, svm: Any, fold: Fold) -> Scores:
        rows = fold.held_out
        if self._skips_pipeline:
            return self.on_rows(svm, Rows(fold.held_out_features, rows.y, rows.options))
        with silenced():
            return self.on_rows(with_final_step(fold.pipeline, svm), rows)

    def on_rows(self, model: Any, rows: Rows) -> Scores:
        scores: Scores = {}
        for name, scorer in self.scorers.items():
            options = rows.options.get(name, {})
            found = scorer(model, rows.X, rows.y, **options)
            scores |= found if isinstance(found, Mapping) else {name: found}
        return {name: float(score) for name, score in scores.items()}

    def weighted(self, weights: Data) -> dict[str, dict[str, Any]]:
        """Return each scorer's options, for rows that may have weights."""
        options = {}
        for name, scorer in self.scorers.items() if weights is not None else ():
            # scikit-learn's wrapper takes weights, whether or not its function does.
            taken = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters.values()
            if any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in taken):
                options[name] = {"sample_weight": weights}
            else:
                warn(f"The scorer {scorer} takes no sample_weight, so all rows count alike in it.")
        return options

    def with_queries(
        self, options: dict[str, dict[str, Any]], qid: Data
    ) -> dict[str, dict[str, Any]]:
        """Add a ranker's queries to each scorer's options."""
        options = dict(options)
        for name, scorer in self.scorers.items() if qid is not None else ():
            if name in self._is_own or "qid" in inspect.signature(scorer).parameters:
                options[name] = options.get(name, {}) | {"qid": qid}
            else:
                warn(f"The scorer {scorer} takes no qid, so it scores all rows as one query.")
        return options
