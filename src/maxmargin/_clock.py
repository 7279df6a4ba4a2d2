"""The clock of every time limit. It stands still while code compiles.

A first fit compiles for longer than many limits, and would otherwise end before it had begun.
"""

import math
import time

# The seconds that have been left out, and the reading at which the clock stands, if it does.
_state = 0.0, math.inf


def now() -> float:
    left_out, stopped_at = _state
    return min(time.perf_counter() - left_out, stopped_at)


def stop() -> None:
    global _state
    _state = _state[0], now()


def resume() -> None:
    global _state
    _state = time.perf_counter() - now(), math.inf
