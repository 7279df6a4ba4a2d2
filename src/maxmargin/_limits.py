"""The sizes past which input is refused, and the memory on offer. docs/limits.md lists them."""

import math
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@dataclass(frozen=True)
class Limit:
    variable: str  # of the environment, which overrides the default
    default: int
    unit: str

    @property
    def value(self) -> int:
        if not (text := os.environ.get(self.variable)):
            return self.default
        if not text.isdecimal():
            raise ValueError(f"{self.variable} must be a whole number, not {text!r}.")
        return int(text)

    def refusal(self, fact: str, mend: str) -> str:
        return (
            f"{fact}, which is beyond the limit of {self.value:,} {self.unit}. {mend}, "
            f"or raise the limit with the environment variable {self.variable}."
        )

    def require(self, size: int, fact: str, mend: str) -> None:
        """`fact` has a field for the size."""
        if size > self.value:
            raise ValueError(self.refusal(fact.format(f"{size:,}"), mend))


CLASSES = Limit("MAXMARGIN_MAX_CLASSES", 30_000, "classes")
PAIRED_CLASSES = Limit("MAXMARGIN_MAX_PAIRED_CLASSES", 2_000, "for a model that pairs them")
WEIGHTS = Limit("MAXMARGIN_MAX_WEIGHTS", 2**31, "weights")
LINE_BYTES = Limit("MAXMARGIN_MAX_LINE_BYTES", 2**26, "bytes")
UNPACKING = Limit("MAXMARGIN_MAX_UNPACKING", 300, "times the packed size")
# Any file may unpack to this much more.
FREELY_UNPACKED_BYTES = 2**26


def require_memory(n_numbers: int, what: str, mend: str) -> None:
    """Refuse, before any training, a model whose float64 numbers this process can't hold."""
    if 8 * n_numbers <= memory_bytes():
        with suppress(MemoryError):
            np.empty(n_numbers)  # Address space may be short too. No page is touched.
            return
    raise ValueError(
        f"{what} would need {8 * n_numbers / 2**30:,.1f} GiB, which is more memory than this "
        f"process can have. {mend}, or use a machine with more memory."
    )


@cache
def memory_bytes() -> float:
    """Return the least of the machine's memory, its container's, and this process's own limit."""
    if sys.platform == "win32":
        return math.inf
    import resource

    own = resource.getrlimit(resource.RLIMIT_AS)[0]
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(machine, _cgroup_bytes(), math.inf if own == resource.RLIM_INFINITY else own)


def _cgroup_bytes() -> float:
    """A limit may be set on this process's group, or on any above it."""
    groups, least = [Path()], math.inf
    with suppress(OSError):
        groups += [Path(line.partition(":/")[2]) for line in _OWN_CGROUPS.read_text().splitlines()]
    for folder in {folder for group in groups for folder in (group, *group.parents)}:
        for file in (folder / "memory.max", "memory" / folder / "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # It is absent, or says "max".
                least = min(least, int((_CGROUPS / file).read_text()))
    return least
