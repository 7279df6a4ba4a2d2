"""An iterate whose gradient is updated, and ranked, on a device."""

from typing import Any

import numpy as np

from maxmargin._backends.cpu.smo import Multipliers
from maxmargin._backends.cuda.gradients import Mirror, Step, Violations, take_steps
from maxmargin._backends.cuda.lockstep import together
from maxmargin._backends.iterates.host import Iterate
from maxmargin._types import Floats, Indices


class DeviceIterate(Iterate):
    """The host's copy stays true. When the host changes it, as a check does, it is sent again."""

    is_shrinkable = False  # A device reads whole kernel rows, and gains nothing by it.
    _mirror: Mirror | None = None
    _violations: Violations | None = None

    def set_scores(self, scores: Floats) -> None:
        super().set_scores(scores)
        self._mirror = self._violations = None

    def adopt(self, members: Indices, own: Multipliers, active: Indices, dtype: Any) -> float:
        self._violations = None
        if members is active:
            self._mirror = None
        elif self._mirror is None:
            assert self._problem.device_cache
            terms = self.dual.points, self.state, self.whole.edges
            self._mirror = Mirror(self._problem.device_cache, *terms)
        return super().adopt(members, own, active, dtype)

    def most_violating(self, group: int, members: Indices, count: int) -> Indices:
        if self._violations is None:
            return super().most_violating(group, members, count)
        return np.concatenate([way[:count] for way in self._violations.ranked[group]])

    def _update_gradient(
        self, active: Indices, changed: Indices, change: Floats, dtype: Any
    ) -> None:
        assert self._mirror
        step = Step(self._mirror, changed, change, self.state.coefs[changed], dtype)
        self._violations = together(take_steps, step, self._threads)
        self.state.gradient[:] = self._violations.gradient

    def _ranges(self, members: Indices) -> list[tuple[float, float, float, int]]:
        return super()._ranges(members) if self._violations is None else self._violations.ranges
