"""RankSVM."""

import math
from typing import Any, ClassVar, Self

import numpy as np

from maxmargin._estimators.attributes import Fitted
from maxmargin._estimators.glossary import documented, takes
from maxmargin._estimators.hinge import hinge_box
from maxmargin._estimators.machine import SupportVectorMachine
from maxmargin._estimators.parameters import POSITIVE, check_parameters
from maxmargin._fitting.linear import LinearOptions, LinearTraining
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.ranking import Grades, RankingPlan
from maxmargin._public import public
from maxmargin._threads import Threads
from maxmargin._types import Data


@public()
@documented(
    C=("float", "The weight of each pair's loss. SVMrank's is this times the number of queries."),
    margin=("float", "The lead that a better row needs for the pair's loss to be 0."),
    random_state=(
        "int or generator",
        "Seeds the order in which coordinate descent visits listed pairs.",
    ),
    coef_=("array of shape (n_features,)", "The weights."),
    intercept_=("array of shape (1,)", "Always 0, since it would change no order."),
    dual_coef_=("array", "For each of those rows, the signed sum of its pairs' multipliers."),
)
class RankSVM(SupportVectorMachine):
    """A linear model that puts the rows of each query in order, with a proof.

    It minimises `1/2 |w|^2 + C * sum(loss(w.(x_i - x_j)))` over the pairs in one query with
    `y_i > y_j`. Each pair counts once, at the product of its rows' weights.
    """

    _y_type = Grades
    # With scikit-learn's metadata routing, a ranker always wants its queries.
    __metadata_request__fit: ClassVar = {"qid": True}
    __metadata_request__score: ClassVar = {"qid": True}

    coef_ = Fitted("scorer.coef", is_one_row=True)

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "hinge",
        margin: float = 1.0,
        tol: float = 1e-4,
        warm_start: bool = False,
        max_iter: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.C = C
        self.loss = loss
        self.margin = margin
        self.tol = tol
        self.warm_start = warm_start
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @takes(
        y=("array of shape (n_rows,)", "The grades. A higher one should come first."),
        qid=("array of shape (n_rows,)", "Each row's query, in any order. None is one for all."),
    )
    def fit(self, X: Data, y: Data, qid: Data = None, sample_weight: Data = None) -> Self:
        """Fit the model."""
        return self._fit(X, y, sample_weight, qid=qid)

    def score(self, X: Data, y: Data, qid: Data = None, sample_weight: Data = None) -> float:
        """Return the share of the pairs, by weight, that are in order. A tie counts as half."""
        scores = np.asarray(self.predict(X))
        if qid is None and self.__model__.head.has_queries:
            raise ValueError(
                "This model was fitted on queries, so score needs their qid too. For a Pipeline or "
                "scikit-learn's searches, call sklearn.set_config(enable_metadata_routing=True). "
                "If all these rows are one query, give them all the same qid."
            )
        pairs = Grades.of(y, sample_weight, len(scores), qid).required_pairs()
        return pairs.accuracy(scores[pairs.rows])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def __validate__(self) -> None:
        check_parameters(self, {"C": POSITIVE})

    def _plan(self, tally: int) -> RankingPlan:
        C, margin = float(self.C), float(self.margin)
        return RankingPlan(C=C, margin=margin, box=hinge_box(self), n_queries=tally)

    def _training(self, X: Data, column: Any, plan: Plan, threads: Threads) -> LinearTraining:
        return LinearTraining(X, plan, plan.targets(column), LinearOptions(math.inf), threads)
