"""Checks on the numbers and arrays that users pass in."""

import math
import reprlib
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gctutor.errors import GCTutorError

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


def finite(value: Any, what: str) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and abs(value) < (1e300 if isinstance(value, int) else math.inf)):
        raise GCTutorError(f"{what} must be a finite number, not {reprlib.repr(value)}.")
    return float(value)


def positive(value: Any, what: str) -> float:
    number = finite(value, what)
    if number <= 0:
        raise GCTutorError(f"{what} must be positive, not {number:g}.")
    return number


def count(value: Any, what: str, most: int, least: int = 1) -> int:
    number = finite(value, what)
    if number != int(number) or not least <= number <= most:
        raise GCTutorError(f"{what} must be a whole number from {least:,} to {most:,}, not {number:g}.")
    return int(number)


def array(value: Any, what: str) -> Array:
    try:
        return np.asarray(value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise GCTutorError(f"{what} must be an array of numbers, not {reprlib.repr(value)}.") from None


def vectors(value: Any, dim: int, what: str) -> Array:
    """An array of shape (..., dim). In one dimension the last axis may be left out."""
    result = array(value, what)
    if dim == 1 and result.shape[-1:] != (1,):
        result = result[..., None]
    if result.shape[-1:] != (dim,):
        raise GCTutorError(
            f"{what} has shape {result.shape}, but the landscape has dimension {dim}: "
            f"the last axis must have length {dim}."
        )
    return result


def frozen(values: NDArray[Any]) -> NDArray[Any]:
    """A read-only copy, for an array that an immutable object hands out."""
    result = np.array(values)
    result.flags.writeable = False
    return result
