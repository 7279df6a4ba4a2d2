"""Fitted attributes as views of an estimator's model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._arrays import as_dense


class Fitted:
    """Shows one part of the model, such as `scorer.intercept`. Assigning replaces that part.

    Before a fit, what is assigned is only kept, where a warm start can find it.
    """

    def __init__(
        self, path: str, *, may_be_none: bool = False, is_one_row: bool = False,
        form: Callable[[Any, Any], Any] = lambda value, model: value, absent: str = "",
    ) -> None:  # fmt: skip
        """`is_one_row` shows a matrix of one row as a vector, and `form` as dense or sparse.

        `absent` says why it is missing.
        """
        self._path, self._may_be_none = path.split("."), may_be_none
        self._is_one_row, self._form = is_one_row, form
        self._read, self._absent = attrgetter(path), absent

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        if self._name in vars(estimator):
            return vars(estimator)[self._name]
        if not self._is_held_by(estimator):
            kind = type(estimator).__name__
            raise AttributeError(self._absent or f"{kind!r} object has no attribute {self._name!r}")
        value = self._form(self._read(estimator.__model__), estimator.__model__)
        return value[0] if self._is_one_row else value

    def __set__(self, estimator: Any, value: Any) -> None:
        if self._is_held_by(estimator):
            value = as_dense(value) if self._is_one_row or self._form is like_vectors else value
            value = np.atleast_2d(value) if self._is_one_row else value
            estimator.__model__ = _replaced(estimator.__model__, self._path, value)
        else:
            vars(estimator)[self._name] = value

    def __delete__(self, estimator: Any) -> None:
        if self._is_held_by(estimator):
            self.__set__(estimator, None)
        else:
            del vars(estimator)[self._name]

    def _is_held_by(self, estimator: Any) -> bool:
        try:
            return self._read(estimator.__model__) is not None or self._may_be_none
        except AttributeError:
            return False


@cache
def fitted_names(kind: Any) -> set[str]:
    return {name for name in dir(kind) if isinstance(getattr(kind, name, None), Fitted)}


def in_full(value: Any, _: Any) -> Any:
    return as_dense(value)


def like_vectors(value: Any, model: Any) -> Any:
    """As in scikit-learn, a built-in kernel's coefficients are sparse if its rows were."""
    vectors: Any = getattr(model.scorer.support, "vectors", None)
    kernel = getattr(model.scorer, "kernel", None)
    if not scipy.sparse.issparse(vectors) or (kernel and callable(kernel.function)):
        return value
    shown = type(vectors)(value, copy=True)
    shown.data.flags.writeable = False  # A change to this copy would be lost.
    return shown


def _replaced(value: Any, path: Sequence[str], part: Any) -> Any:
    if not path:
        return part
    return replace(value, **{path[0]: _replaced(getattr(value, path[0]), path[1:], part)})
