"""Which multipliers' gradients are kept up to date (Joachims, 1999). A check unshrinks them all."""

import numpy as np

from maxmargin._backends.iterates.host import Iterate
from maxmargin._types import Indices

# A multiplier is shrunk if a bound holds it by more than this times the KKT violation.
_THRESHOLD = 0.45
# After a check, the violation may rise again, so the threshold is this times the violation.
_THRESHOLD_AFTER_CHECK = 2.0
# Rows beyond the margin by this many score units seldom come to matter.
_FAR = 0.2


class ActiveSet:
    def __init__(self, iterate: Iterate) -> None:
        self._iterate = iterate
        self._everyone: Indices = np.arange(len(iterate.dual), dtype=np.uint32)
        self.members = self._everyone

    @property
    def is_shrunk(self) -> bool:
        return len(self.members) < len(self._everyone)

    def unshrink(self) -> None:
        self.members = self._everyone

    def shrink(self, violation: float) -> None:
        self._shrink(_THRESHOLD * violation)

    def shrink_again(self, violation: float, score_unit: float) -> None:
        """After a check that failed narrowly, leave out what is still clearly settled."""
        if violation < _FAR * score_unit:
            self._shrink(_THRESHOLD_AFTER_CHECK * violation)

    def shrink_for_warm_start(self, score_unit: float) -> None:
        if not (iterate := self._iterate).is_shrinkable:
            return
        shortfalls = iterate.dual.signs * iterate.excess(self._everyone)
        self.members = self._everyone[
            (iterate.state.coefs != 0) | (shortfalls > -_FAR * score_unit)
        ]

    def _shrink(self, threshold: float) -> None:
        if not self._iterate.is_shrinkable:
            return
        state, members = self._iterate.state, self.members
        excess, coefs = self._iterate.excess(members), state.coefs[members]
        is_held = (coefs == state.lower[members]) & (excess < -threshold)
        is_held |= (coefs == state.upper[members]) & (excess > threshold)
        if is_held.any():
            self.members = members[~is_held]
