"""The instruction set that loops are compiled for, and the stored code that can run here."""

from numba import config
from numba.core.codegen import get_host_cpu_features

_V3 = "cx16 sahf popcnt sse3 sse4.1 sse4.2 ssse3 avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
# The psABI's levels, which a package's code is compiled for, with the features that each needs.
LEVELS = {
    "x86-64-v4": f"{_V3} avx512f avx512bw avx512cd avx512dq avx512vl",
    "x86-64-v3": _V3,
}


def features_of(level: str) -> str:
    """Spell them as `NUMBA_CPU_FEATURES` takes them."""
    return ",".join(f"+{name}" for name in LEVELS[level].split())


FEATURES: str = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Python lays arrays out by this width, so code of another gives garbage. It is in the store's key.
VECTOR_BYTES = 512 if "+avx512f" in FEATURES else 256
LEVEL = next(
    (own for own in LEVELS if set(features_of(own).split(",")) <= set(FEATURES.split(","))), None
)
