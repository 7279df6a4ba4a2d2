"""Names for the kinds of array that pass between modules."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.uint32]
"""Unsigned, because Numba tests every signed index for wrap-around, which stops vectorising."""

Data: TypeAlias = Any
"""Whatever a user may pass as X or y: an array, a sparse matrix, a data frame or a list."""

PathLike: TypeAlias = str | os.PathLike[str]
