"""An estimator as plain data. Reading one takes neither scikit-learn nor Numba."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Stored:
    """Any estimator among its parameters or its state is `Stored` too."""

    kind: str
    parameters: dict[str, Any]
    state: dict[str, Any]

    def __str__(self) -> str:
        given = (f"{name}={value}" for name, value in self.parameters.items() if value is not None)
        return f"{self.kind}({', '.join(given)})"

    def steps(self) -> list["Stored"]:
        """Return what rows pass through, from inside any search and pipeline."""
        if "best_estimator_" in self.state:
            return self.state["best_estimator_"].steps()
        if self.kind == "Pipeline":
            parts = self.own_steps()
            return [
                s for part in parts for s in (part.steps() if isinstance(part, Stored) else [part])
            ]
        return [self]

    def own_steps(self) -> list[Any]:
        """Return a pipeline's steps, but for those that are switched off."""
        return [step for _, step in self.parameters["steps"] if step not in (None, "passthrough")]
