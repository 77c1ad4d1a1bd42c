"""Checks on the numbers and arrays that users pass in."""

import math
import os
import reprlib
from collections.abc import Callable
from functools import wraps
from numbers import Real
from types import MethodType
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from gctutor.core.errors import GCTutorError

Array: TypeAlias = NDArray[Any]  # of floats
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Words: TypeAlias = NDArray[np.uint64]
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None
_Kind = TypeVar("_Kind")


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


def magnitude(value: Any, what: str) -> float:
    """A positive number that can be squared and inverted."""
    if not 1e-100 <= positive(value, what) <= 1e100:
        raise GCTutorError(f"{what} must lie between 1e-100 and 1e100, not {value:g}.")
    return float(value)


def count(value: Any, what: str, most: int, least: int = 1) -> int:
    number = finite(value, what)
    if number != int(number) or not least <= number <= most:
        raise GCTutorError(f"{what} must be a whole number from {least:,} to {most:,}, not {number:g}.")
    return int(number)


def instance(value: Any, kind: type[_Kind], expected: str) -> _Kind:
    """`expected` says what is wanted and where to get one, as in "a run, as from gc.trajectory(...)"."""
    if not isinstance(value, kind):
        raise GCTutorError(f"Expected {expected}, not a {type(value).__name__}.")
    return value


def items(value: Any, what: str) -> list[Any]:
    if isinstance(value, str) or not np.iterable(value):
        raise GCTutorError(f"{what} must be a list, not {reprlib.repr(value)}.")
    return list(value)


def path(value: Any) -> str:
    """Python's `open` would take a number for a file that is already open."""
    if not isinstance(value, str | bytes | os.PathLike) or "\0" in os.fsdecode(value):
        raise GCTutorError(f"The path must be the name of a file, as text or a Path, not {reprlib.repr(value)}.")
    return os.fsdecode(value)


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


class StandIn:
    """It takes the place of an array of points, to find out what some code does with them."""

    def through(self, method: Callable[..., Any], dim: int) -> Any:
        """What stands for the results of a method that treats each point by itself."""
        raise NotImplementedError


_Method = TypeVar("_Method", bound=Callable[..., Any])


def pointwise(method: _Method) -> _Method:
    """Marks a method of a landscape or an oracle whose result for one point does not depend on the other points."""

    @wraps(method)
    def marked(self: Any, x: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(x, StandIn):
            return x.through(MethodType(method, self), getattr(self, "landscape", self).dim)
        return method(self, x, *arguments, **options)

    return cast(_Method, marked)


def frozen(values: NDArray[Any]) -> NDArray[Any]:
    """A read-only copy, for an array that an immutable object hands out."""
    result = np.array(values)
    result.flags.writeable = False
    return result


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise GCTutorError(f"rng must be a whole number from 0 up, or a NumPy Generator, not {rng!r}.") from None


def streams(rng: Seed, runs: int) -> Words:
    """The state of a random stream for each run. Asking for more runs leaves the earlier ones as they were."""
    return generator(rng).integers(2**64, size=(runs, 4), dtype=np.uint64)
