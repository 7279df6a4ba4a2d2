"""Parses svmlight text. Every block ends in a line feed, which stops every scan."""

from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from maxmargin._backends.cpu.jit import helper, loop
from maxmargin._types import Array, Floats


class Fault(IntEnum):
    NONE = 0
    LABEL = 1
    PAIR = 2
    VALUE = 3
    INDEX_TOO_LARGE = 4
    LABELS = 5


class Parsed(NamedTuple):
    """Room for one block. A number that only Python can round is left as NaN."""

    labels: Floats
    label_positions: Array
    queries: Array  # which start as NO_QUERY
    lines: Array
    ends: Array
    indices: Array
    values: Floats
    hard_positions: Array  # where the values left as NaN start


NO_QUERY, LONG_QUERY = -1, -2

_TAB, _LINE_FEED, _RETURN, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _COLON = b"\t\n\r #+-.0:"
_E, _Q, _I, _D, _COMMA = b"eqid,"
_LOWER_CASE = 32
_MAX_EXPONENT = 250

# Each power of ten as the sum of two floats, good to 106 bits.
_EXACT = [Fraction(10) ** exponent for exponent in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1)]
_POWERS = np.array([float(power) for power in _EXACT])
_POWER_ERRORS = np.array([float(power - Fraction(float(power))) for power in _EXACT])


@helper()
def _halves(value: float) -> tuple[float, float]:
    """Split a float into two whose products are exact (Dekker, 1971)."""
    spread = 134217729.0 * value
    high = spread - (spread - value)
    return high, value - high


@helper()
def _to_float(digits: np.uint64, exponent: int) -> float:
    """Return `digits * 10**exponent`, correctly rounded, or NaN if that is too close to call."""
    if digits < np.uint64(2**53) and -22 <= exponent <= 22:  # Both factors are exact.
        power = _POWERS[_MAX_EXPONENT + abs(exponent)]
        return float(digits) / power if exponent < 0 else float(digits) * power
    if abs(exponent) > _MAX_EXPONENT:
        return np.nan
    value, power = float(digits), _POWERS[_MAX_EXPONENT + exponent]
    value_error = float(np.int64(digits - np.uint64(value)))
    product = value * power
    (a, b), (c, d) = _halves(value), _halves(power)
    error = a * c - product + a * d + b * c + b * d
    error += value * _POWER_ERRORS[_MAX_EXPONENT + exponent] + value_error * power
    doubt = product * 2.0**-90
    return product + error if product + (error - doubt) == product + (error + doubt) else np.nan


@helper()
def _digit(text: Array, at: int) -> int:
    """Return the digit at a position, or something above 9."""
    return np.int64(np.uint8(text[np.uint64(at)] - _ZERO))


@helper()
def _ends_token(char: int) -> bool:
    return char <= _SPACE or char == _HASH


@helper()
def _whole_number(text: Array, at: int) -> tuple[int, int]:
    """Return the digits that start at `at`, capped to avoid overflow, and where they end."""
    value = 0
    while _digit(text, at) <= 9:
        if value < 2**40:
            value = 10 * value + _digit(text, at)
        at += 1
    return value, at


@helper()
def _append_digits(text: Array, at: int, digits: np.uint64) -> tuple[np.uint64, int, bool]:
    """Extend `digits` by those that start at `at`. Return where they end, and if all fitted."""
    fitted = True
    while _digit(text, at) <= 9:
        fitted &= bool(digits < np.uint64(10**18))
        digits = digits * np.uint64(10) + np.uint64(_digit(text, at))
        at += 1
    return digits, at, fitted


@helper()
def _after_sign(text: Array, at: int) -> tuple[int, int]:
    if text[at] == _MINUS:
        return -1, at + 1
    return 1, at + 1 if text[at] == _PLUS else at


@helper()
def _number(text: Array, start: int) -> tuple[float, int]:
    """Return the number at `start` and where it ends, which is -1 if it is no number."""
    sign, first = _after_sign(text, start)
    digits, at, fitted = _append_digits(text, first, np.uint64(0))
    has_digits, exponent = at > first, 0
    if text[at] == _POINT:
        first = at + 1
        digits, at, fraction_fitted = _append_digits(text, first, digits)
        has_digits = has_digits or at > first
        exponent = first - at
        fitted = fitted & fraction_fitted
    if text[at] | _LOWER_CASE == _E:
        exponent_sign, first = _after_sign(text, at + 1)
        written, at = _whole_number(text, first)
        has_digits, exponent = has_digits and at > first, exponent + exponent_sign * written
    if not has_digits or not _ends_token(text[at]):
        return 0.0, -1
    return (sign * _to_float(digits, exponent) if fitted else np.nan), at


@helper()
def _after_labels(text: Array, start: int) -> int:
    """Return where a list of labels ends. Spaces may follow its commas."""
    end = at = start
    while True:
        while not _ends_token(text[at]) and text[at] != _COLON:
            at += 1
        if text[at] == _COLON:
            return end
        end = at
        if text[at - 1] != _COMMA or text[at] != _SPACE:
            return end
        while text[at] == _SPACE:
            at += 1


@loop()
def count_marks(text: Array) -> tuple[int, int]:
    """Count line feeds and colons, which bound the numbers of rows and of values."""
    n_lines = n_colons = 0
    for at in range(len(text)):
        n_lines += text[at] == _LINE_FEED
        n_colons += text[at] == _COLON
    return n_lines, n_colons


@loop()
def parse(
    text: Array, max_index: int, is_multilabel: bool, out: Parsed
) -> tuple[int, int, int, int]:
    """Return a fault, the position of its token, and the numbers of rows and of values.

    A list of labels is only found, and not read. It may be left out.
    """
    at = line = n_rows = n_values = n_hard = 0
    in_row = False
    while at < len(text):
        start, char = at, text[at]
        if char == _SPACE or char == _TAB or char == _RETURN:  # noqa: SIM109
            at += 1
        elif char == _HASH:
            while text[at] != _LINE_FEED:
                at += 1
        elif char == _LINE_FEED:
            if in_row:
                out.ends[n_rows] = n_values
                n_rows += 1
            at, line, in_row = at + 1, line + 1, False
        elif is_multilabel and not in_row:
            out.labels[n_rows], out.label_positions[n_rows], out.lines[n_rows] = 0.0, start, line
            at, in_row = _after_labels(text, at), True
        elif in_row and char == _Q and text[at + 1] == _I and text[at + 2] == _D:
            at += 4
            if text[at - 1] != _COLON or _digit(text, at) > 9:
                return Fault.PAIR.value, start, n_rows, n_values
            query, at, fitted = _append_digits(text, at, np.uint64(0))
            out.queries[n_rows] = np.int64(query) if fitted and np.int64(query) >= 0 else LONG_QUERY
        else:
            index = 0
            if in_row:
                index, at = _whole_number(text, at)
                if at == start or text[at] != _COLON:
                    return Fault.PAIR.value, start, n_rows, n_values
                if index > max_index:
                    return Fault.INDEX_TOO_LARGE.value, start, n_rows, n_values
                at += 1
                while text[at] == _SPACE:  # Fortran pads its numbers.
                    at += 1
            number, end = _number(text, at)
            if end < 0:
                return Fault.VALUE.value if in_row else Fault.LABEL.value, start, n_rows, n_values
            if in_row:
                out.indices[n_values], out.values[n_values] = index, number
                n_values += 1
                if number != number:
                    out.hard_positions[n_hard] = at
                    n_hard += 1
            else:
                out.labels[n_rows], out.label_positions[n_rows] = number, start
                out.lines[n_rows] = line
            at, in_row = end, True
    return Fault.NONE.value, at, n_rows, n_values
