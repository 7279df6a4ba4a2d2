"""StructuredSVM."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from maxmargin._caller import warn
from maxmargin._estimators.attributes import Fitted
from maxmargin._estimators.base import CertifiedEstimator, require_fitted
from maxmargin._estimators.glossary import documented, takes
from maxmargin._estimators.parameters import NONE, POSITIVE, Rule, check_parameters
from maxmargin._fitting.verdict import proof_of, warn_unless_converged
from maxmargin._model import StructuredModel
from maxmargin._public import public
from maxmargin._solvers.iteration import iterate
from maxmargin._solvers.solution import Solution
from maxmargin._solvers.solutions import Solutions
from maxmargin._solvers.structured.chain_blocks import ChainBlocks
from maxmargin._solvers.structured.frank_wolfe import Blocks, FrankWolfe
from maxmargin._solvers.structured.python_blocks import PythonBlocks
from maxmargin._terminal import Progress
from maxmargin._threads import Threads
from maxmargin._types import Array, Data, Floats
from maxmargin.structures import Chain, Structure
from maxmargin.structures._builtin import Builtin
from maxmargin.structures._codecs import require_same_lengths

_METHODS = "joint_features, task_loss, decode and loss_augmented_decode"
_RULES = {
    "C": POSITIVE,
    "structure": NONE
    | Rule(
        f"an object with {_METHODS}", lambda v: isinstance(v, Structure) and not isinstance(v, type)
    ),
}


@public()
@documented(
    structure=("object", "`structures.Chain()`, which None means, `Multiclass()`, or your own."),
    C=("float", "The weight of the loss."),
    max_iter=("int", "The most epochs. Each decodes every example about twice."),
    coef_=("array", "The weights, as one vector."),
)
class StructuredSVM(CertifiedEstimator):
    """An SVM whose outputs have parts, such as a tag for each word of a sentence.

    It minimises `1/2 |w|^2 + C * sum(hinge_loss(X, y))`.
    """

    coef_ = Fitted("coef")
    structure_ = Fitted("structure")

    def __init__(
        self,
        structure: Structure | None = None,
        *,
        C: float = 1.0,
        tol: float = 1e-2,
        max_iter: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.structure = structure
        self.C = C
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @takes(
        X=("sequence", "The inputs, as the structure takes them."),
        y=("sequence", "Their true outputs."),
    )
    def fit(self, X: Data, y: Data) -> Self:
        """Fit the model."""
        self.__validate__()
        run, C = self._run(), float(self.C)
        structure: Any = Chain() if self.structure is None else self.structure
        with Threads(self.n_jobs) as threads, Progress(bool(self.verbose), 1, self.tol) as progress:
            if _is_compiled(structure):
                structure = clone(structure)
                blocks: Blocks = ChainBlocks(structure.__codec__.learn(X, y), C, threads)
            else:
                blocks = PythonBlocks(structure, *_paired(X, y), C, threads)
            solver = FrankWolfe(blocks, C, run.seed)
            outcome = iterate(solver, run.budget, threads, progress.watcher(0, "frank_wolfe"))
        found = Solutions.of(
            [replace(Solution.constant(0.0, outcome.bounds, None), outcome=outcome)], "frank_wolfe"
        )
        proof, example = proof_of(found), getattr(blocks, "first_miss", None)
        if example is not None:
            proof = replace(proof, gap=math.nan, converged=False)
        self._adopt(StructuredModel(structure, solver.weights.ravel(), proof))
        warn_unless_converged(found, self.tol)
        if example is not None:
            warn(
                f"loss_augmented_decode is not exact: for example {example}, it missed a better "
                "output, which makes that example's gap negative. The model is kept, but nothing "
                "is proven, so duality_gap_ is NaN.",
                ConvergenceWarning,
            )
        return self

    def predict(self, X: Data) -> Any:
        """Return the best output for each input."""
        require_fitted(self)
        structure = self.structure_
        if not _is_compiled(structure):
            return [structure.decode(x, self.coef_) for x in _examples(X)]
        encoded = structure.__codec__.encode(X)
        with Threads(self.n_jobs) as threads:
            codes, _ = encoded.decode(self.coef_, False, threads)
        return structure.__codec__.outputs(encoded, codes)

    def hinge_loss(self, X: Data, y: Data) -> Floats:
        """Return `max over y' of task_loss(y, y') + score(y') - score(y)` for each example."""
        require_fitted(self)
        if not _is_compiled(self.structure_):
            return PythonBlocks(self.structure_, *_paired(X, y), 1.0, Threads()).hinges(self.coef_)
        with Threads(self.n_jobs) as threads:
            return self.structure_.__codec__.encode(X, y).decode(self.coef_, True, threads)[1]

    def score(self, X: Data, y: Data) -> float:
        """Return the share of items that are labelled right. A label never seen counts as wrong."""
        predicted, structure = self.predict(X), self.structure_
        if isinstance(structure, Builtin):
            truths, answers = map(structure.__codec__.as_sequences, (y, predicted))
        else:
            truths, answers = (
                [np.ravel(np.asarray(output, dtype=object)) for output in side]
                for side in (_examples(y), predicted)
            )
        require_same_lengths([len(answer) for answer in answers], truths)
        matches = [
            a == b for pair in zip(truths, answers, strict=True) for a, b in zip(*pair, strict=True)
        ]
        if not matches:
            raise ValueError("There are no items to score.")
        return float(np.mean(matches))

    @property
    def classes_(self) -> Array:
        """For a built-in structure, the labels."""
        return np.fromiter(self.structure_.labels_, object)

    @property
    def n_features_in_(self) -> int:
        """For a built-in structure, the number of features of an item."""
        return self.structure_.n_features_

    @property
    def transitions_(self) -> dict[tuple[Any, Any], float]:
        """For a chain, the weight of each `(label, next label)`."""
        if not isinstance(self.structure_, Chain):
            raise AttributeError("Only a Chain has transitions.")
        labels = self.structure_.labels_
        pairs = ((first, second) for first in labels for second in labels)
        return dict(zip(pairs, self.coef_[-(len(labels) ** 2) :].tolist(), strict=True))

    def __validate__(self) -> None:
        check_parameters(self, _RULES)


def _is_compiled(structure: Any) -> bool:
    """Compiled code would pass over the methods that a subclass overrides."""
    if not isinstance(structure, Builtin):
        return False
    for method in ("joint_features", "task_loss", "decode", "loss_augmented_decode"):
        if getattr(type(structure), method) is not getattr(Builtin, method):
            raise ValueError(
                f"A built-in structure's {method} can't be overridden. "
                f"Write a class with {_METHODS}."
            )
    return True


def _examples(data: Data) -> Sequence[Any]:
    if scipy.sparse.issparse(data):
        return list(data.tocsr())
    return list(data.to_numpy() if hasattr(data, "to_numpy") else data)


def _paired(X: Data, y: Data) -> tuple[Sequence[Any], Sequence[Any]]:
    inputs, outputs = _examples(X), _examples(y)
    if not 0 < len(inputs) == len(outputs):
        raise ValueError(
            f"X has {len(inputs)} examples and y has {len(outputs)}. They need the same number, "
            "above 0."
        )
    return inputs, outputs
