"""Arrays that hold, in place of each value, a number that stands for the calculation which made it.

Run some NumPy code on these, and two entries get the same number only if they are worked out in the same way from the
same inputs, but for a chance collision of 64-bit hashes. They have no values, so the code cannot branch on them, and
one run of it speaks for every input. Whatever is not known here raises `Unfollowed`, so nothing passes unseen.

References
----------
Gulwani and Necula (2004), Global value numbering using random interpretation, POPL.
"""

from __future__ import annotations

import inspect
import math
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from gctutor.core.inputs import StandIn, Words

_ODD = np.uint64(0x9E3779B97F4A7C15)  # any odd number with well-mixed bits would do; this is 2⁶⁴ over the golden ratio

# NumPy's functions, by which entries of the arguments an entry of the result depends on. Ufuncs are entry by entry.
_ENTRY_BY_ENTRY = "clip where round around nan_to_num isclose sinc real"
_REDUCING = "sum mean prod max min amax amin std var median ptp norm vector_norm any all argmax argmin count_nonzero"
_ALONG_AN_AXIS = "cumsum cumprod sort argsort"
_MATRIX_BY_MATRIX = "cholesky inv"
_SUMS_OF_PRODUCTS = "dot einsum inner outer tensordot matmul vecdot matvec vecmat"
_MOVING = (
    "copy reshape ravel transpose swapaxes moveaxis squeeze expand_dims broadcast_to atleast_1d atleast_2d repeat tile "
    "roll flip diagonal stack concatenate hstack vstack column_stack"
)
_RESULT_TYPES = {"any": bool, "all": bool, "isclose": bool, "argmax": int, "argmin": int, "argsort": int}


class Unfollowed(BaseException):
    """The message completes "it ...". It is no `Exception`, which the user's code might catch."""


class Numbered(NDArrayOperatorsMixin, StandIn):
    def __init__(self, numbers: Any, dtype: Any = float) -> None:
        self.numbers: Words = np.asarray(numbers, np.uint64)
        self.dtype = np.dtype(dtype)  # of the values that it stands for
        self.shape, self.ndim, self.size = self.numbers.shape, self.numbers.ndim, self.numbers.size

    @classmethod
    def leaves(cls, source: Any, rows: Any, shape: tuple[int, ...], dtype: Any = float) -> Numbered:
        """Of shape (len(rows), *shape), with a number of its own for each source, row and place."""
        return cls(_spread(_hashed(repr(source), _numbers(rows)), shape), dtype)

    def through(self, method: Callable[..., Any], dim: int) -> Numbered:
        points = self.numbers[..., None] if dim == 1 and self.shape[-1:] != (1,) else self.numbers
        each_point = _hashed(method.__name__, _folded(points, -1))
        return Numbered(_spread(each_point, np.shape(method(np.ones(dim)))))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *parts: Any, out: Any = None, **options: Any) -> Any:
        if method == "reduce":
            result = _reduced(ufunc.__name__, parts[0], {"axis": 0} | options)
        elif method != "__call__" or options or ufunc.nout != 1:
            raise Unfollowed(f"uses np.{ufunc.__name__} with options")
        elif ufunc.signature:
            result = _applied(ufunc, parts, {})
        else:
            example = ufunc(*(np.ones((), _dtype(part)) for part in parts))
            result = Numbered(_hashed(ufunc.__name__, *map(_numbers, parts)), example.dtype)
        if out is None:
            return result
        out[0][...] = result
        return out[0]

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _applied(function, arguments, options)

    def __getattr__(self, name: str) -> Any:
        """An array's methods are NumPy's functions of the same names, but for `sort`, which works in place."""
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "sort" or not callable(getattr(np, name, None)):
            raise Unfollowed(f"uses .{name}")
        return partial(getattr(np, name), self)

    @property
    def T(self) -> Numbered:
        return Numbered(self.numbers.T, self.dtype)

    def reshape(self, *shape: Any) -> Numbered:
        return Numbered(self.numbers.reshape(*shape), self.dtype)

    def flatten(self) -> Numbered:
        return Numbered(self.numbers.flatten(), self.dtype)

    def astype(self, dtype: Any, copy: bool = True) -> Numbered:
        return Numbered(_hashed(np.dtype(dtype).name, self.numbers), dtype)

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Numbered]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Numbered:
        key = key if isinstance(key, tuple) else (key,)
        if _starts_with_mask(key):
            return Numbered(_masked(self.numbers, key)[1], self.dtype)
        if any(isinstance(index, Numbered) for index in key):
            return Numbered(_gathered(self.numbers, key), self.dtype)
        return Numbered(self.numbers[key], self.dtype)

    def __setitem__(self, key: Any, value: Any) -> None:
        key = key if isinstance(key, tuple) else (key,)
        if _starts_with_mask(key):
            place, chosen = _masked(self.numbers, key)
            self.numbers[place] = _hashed("put", chosen, _numbers(value)).reshape(self.numbers[place].shape)
        elif len(key) == self.ndim and isinstance(key[-1], Numbered) and key[-1].dtype != bool:
            lines = self.numbers[key[:-1]]  # any entry of which may be the one that is set
            if key[-1].shape != lines.shape[:-1] or any(isinstance(index, slice) for index in key[:-1]):
                raise Unfollowed("sets entries at places that vary")
            self.numbers[key[:-1]] = _hashed(
                "scatter", lines, _hashed("entry", key[-1].numbers, _numbers(value))[..., None]
            )
        else:
            self.numbers[key] = _numbers(value)

    def __repr__(self) -> str:
        return f"Numbered({zlib.crc32(self.numbers.tobytes())})"

    def __bool__(self) -> NoReturn:
        raise Unfollowed("branches on a value, with if, min or max (np.where, np.minimum and np.maximum do not)")

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise Unfollowed("hands its values to code that is not NumPy's arithmetic")

    __float__ = __int__ = __index__ = __array__


class Table(np.ndarray):
    """An ordinary array, in which `Numbered` indices can look things up."""

    def __getitem__(self, key: Any) -> Any:
        if any(isinstance(index, Numbered) for index in (key if isinstance(key, tuple) else (key,))):
            return numbered(self)[key]
        return super().__getitem__(key)


def numbered(values: Any) -> Numbered:
    return Numbered(_numbers(values), _dtype(values))


def _making(make: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, **options: numbered(make(*arguments, **options))


def _tabling(make: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, **options: make(*arguments, **options).view(Table)


def _converting(convert: Callable[..., Any]) -> Callable[..., Any]:
    def converted(values: Any, dtype: Any = None, **options: Any) -> Any:
        if not _holds_numbered(values):
            return convert(values, dtype, **options).view(Table)
        result = Numbered(convert(_numbers(values)), _dtype(values))
        return result if dtype is None or np.dtype(dtype) == result.dtype else result.astype(dtype)

    return converted


# NumPy does not hand these over to an array's own class, so they have to be replaced in the code that calls them.
CONVERTERS = {
    **{convert: _converting(convert) for convert in (np.array, np.asarray, np.asanyarray)},
    **{make: _tabling(make) for make in (np.eye, np.identity)},
}
MAKERS = {**{make: _making(make) for make in (np.zeros, np.ones, np.full)}, np.empty: _making(np.zeros)}


def _applied(function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    name = function.__name__
    first, *others = arguments
    if options.get("out") is not None:
        raise Unfollowed(f"uses np.{name} with out=")
    if name in ("shape", "ndim", "size"):
        return function(first.numbers, *others, **options)
    if name in ("zeros_like", "ones_like", "empty_like", "full_like"):
        make = np.zeros_like if name == "empty_like" else function
        return numbered(make(np.zeros(first.shape, first.dtype), *others, **options))
    if name in _MOVING.split():
        is_joining = isinstance(first, list | tuple)
        numbers = [_numbers(part) for part in first] if is_joining else first.numbers
        return Numbered(function(numbers, *others, **options), _dtype(first))
    if name in _ENTRY_BY_ENTRY.split() and (name != "where" or others):
        parts = [_numbers(part) for part in (*arguments, *options.values()) if part is not None]
        return Numbered(_hashed(name, *parts), _RESULT_TYPES.get(name, np.result_type(*map(_dtype, arguments))))
    if name == "interp" and not _holds_numbered([*others, *options.values()]):
        return Numbered(_hashed(repr([name, others, options]), first.numbers))
    if name in _SUMS_OF_PRODUCTS.split():
        operands = arguments if name == "einsum" else arguments[:2]
        factors = [part if isinstance(part, str) else _numbers(part) for part in operands]
        return Numbered(_hashed(name, function(*factors, *arguments[len(factors) :], **options)))
    if name in _MATRIX_BY_MATRIX.split():
        return Numbered(_spread(_hashed(name, _folded(first.numbers, (-2, -1))), first.shape[-2:]))
    if name in (*_REDUCING.split(), *_ALONG_AN_AXIS.split(), "take_along_axis"):
        bound = inspect.signature(function).bind(*arguments, **options)
        named = dict(list(bound.arguments.items())[1:])
        return _reduced(name, first, named) if name in _REDUCING.split() else _along_axis(name, first, named)
    raise Unfollowed(f"uses np.{name}")


def _reduced(name: str, array: Any, options: dict[str, Any]) -> Numbered:
    axis, keepdims = options.pop("axis", None), options.pop("keepdims", False)
    return Numbered(
        _hashed(f"{name}{options}", _folded(_numbers(array), axis, keepdims)), _RESULT_TYPES.get(name, float)
    )


def _along_axis(name: str, array: Any, options: dict[str, Any]) -> Numbered:
    """Each entry of the result may depend on all those in its line."""
    if options.get("axis") is None:
        raise Unfollowed(f"uses np.{name} without axis=")
    lines = _folded(_numbers(array), options["axis"], keepdims=True)
    entries = _numbers(options.get("indices", array))
    return Numbered(_hashed(name, lines, entries), _RESULT_TYPES.get(name, float))


def _starts_with_mask(key: tuple[Any, ...]) -> bool:
    return bool(key) and isinstance(key[0], Numbered) and key[0].dtype == bool


def _masked(numbers: Words, key: tuple[Any, ...]) -> tuple[tuple[Any, ...], Words]:
    """The key with every entry let through the mask, and those entries, each marked as depending on it."""
    mask, *rest = key
    place = (*[slice(None)] * mask.ndim, *rest)
    entries = numbers[place]
    entries = entries.reshape(mask.size, *entries.shape[mask.ndim :])
    return place, _hashed("mask", entries, mask.numbers.reshape(-1, *[1] * (entries.ndim - 1)))


def _gathered(numbers: Words, key: tuple[Any, ...]) -> Words:
    """An entry that is looked up depends on the index, and on all the entries that the index might pick."""
    axes = tuple(axis for axis, index in enumerate(key) if isinstance(index, Numbered))
    is_array = [not (isinstance(index, slice) or index is None or index is ...) for index in key]
    if not all(is_array[: axes[-1]]) or any(key[axis].dtype == bool for axis in axes):
        raise Unfollowed("looks values up along a later axis")
    firsts = [np.zeros(index.shape, int) if isinstance(index, Numbered) else index for index in key]
    found = _folded(numbers, axes, keepdims=True)[tuple(firsts)]
    leading = max(np.ndim(index) for index, counts in zip(firsts, is_array, strict=True) if counts)
    trailing = (..., *[None] * (found.ndim - leading))
    return _hashed("gather", found, *(key[axis].numbers[trailing] for axis in axes))


def _holds_numbered(values: Any) -> bool:
    return isinstance(values, Numbered) or (isinstance(values, list | tuple) and any(map(_holds_numbered, values)))


def _dtype(values: Any) -> np.dtype[Any]:
    if isinstance(values, list | tuple) and _holds_numbered(values):
        return np.result_type(*map(_dtype, values))
    return values.dtype if isinstance(values, Numbered) else np.asarray(0.0 if values is None else values).dtype


def _numbers(values: Any) -> Words:
    """A constant's number is a hash of its bits."""
    if isinstance(values, Numbered):
        return values.numbers
    if _holds_numbered(values):
        return np.array([_numbers(part) for part in values])
    return _hashed("constant", np.array(values, float).view(np.uint64))


def _hashed(operation: str, *parts: Words) -> Words:
    """Entry by entry, with broadcasting."""
    result: Any = np.uint64(zlib.crc32(operation.encode()))
    for part in parts:
        result = result * _ODD + part
        result = (result ^ (result >> np.uint64(32))) * _ODD
        result = result ^ (result >> np.uint64(29))
    return np.asarray(result)


def _folded(numbers: Words, axis: Any, keepdims: bool = False) -> Words:
    """One number for all those along some axes."""
    return np.asarray(_hashed("fold", numbers).sum(axis=axis, keepdims=keepdims))


def _spread(numbers: Words, shape: tuple[int, ...]) -> Words:
    """For each number, an array of this shape in which every entry depends on it."""
    places = np.arange(math.prod(shape), dtype=np.uint64).reshape(shape)
    return _hashed("spread", numbers.reshape(*numbers.shape, *[1] * len(shape)), places)
