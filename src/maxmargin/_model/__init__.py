"""A fitted model as a value, which files, exporters, plots and commands read.

A scorer turns rows into *outputs*: one, or one for each class, or one for each pair of classes.
A head turns outputs into answers. The proof says how near the optimum the model is.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin._model.heads import Head
from maxmargin._model.scorers import Scorer
from maxmargin._types import Array, Floats

HISTORY = np.dtype([("seconds", "f8"), ("primal", "f8"), ("dual", "f8"), ("subproblem", "i8")])


@dataclass(frozen=True)
class Proof:
    objective: float  # summed over subproblems
    gap: float  # the largest
    converged: bool | None
    n_iter: int | Array  # the most, or each subproblem's
    history: Array
    solver: tuple[str, ...] = ()  # the stages that ran, in order

    @classmethod
    def unknown(cls) -> "Proof":
        return cls(np.nan, np.nan, None, 0, np.empty(0, HISTORY))


@dataclass(frozen=True)
class DescentState:
    """What gradient descent needs to go on. The last three arrays have a row a subproblem."""

    live: Array  # the codes of the classes that have any weight
    seen: Floats  # the number of rows that have counted, their weight, and their squared norms
    iterates: Floats
    averages: Floats
    clocks: Floats  # the averages' total weight, and the number of rows visited


@dataclass(frozen=True)
class Model:
    scorer: Scorer
    head: Head
    proof: Proof
    origin: str | None = None  # the other program that trained it, if one did
    descent: DescentState | None = None


@dataclass(frozen=True)
class StructuredModel:
    """Its structure both scores and answers, by decoding."""

    structure: Any
    coef: Floats
    proof: Proof
