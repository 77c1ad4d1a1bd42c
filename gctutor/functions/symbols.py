"""Operator overloading: numbers and arrays that NumPy code can compute with, and that record what is done to them."""

from collections.abc import Callable
from functools import partial, reduce
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from gctutor.core.inputs import Array
from gctutor.functions.numpy_rules import ON_TRUTHS, PREDICATES, ROUTINES, RULES
from gctutor.functions.program import NotCompilable, TapeProgram
from gctutor.functions.tape import Tape, unchanged

MAX_STEPS = 400_000  # of a user's code: recording them takes a few seconds, and so does differentiating them
_MAX_TABLE = 256  # values in a table that is looked up, each of which costs a comparison at every step
HIDDEN_STATE = "it gives different results for the same arguments: it draws its own random numbers, or keeps a state"
PLAIN_FLOAT = (
    "it turns a value into a plain float, as float(), the math module and most of SciPy do "
    "(NumPy's functions, such as np.sin, can be traced)"
)


class TooLong(NotCompilable):
    def __init__(self) -> None:
        super().__init__(f"it takes more than {MAX_STEPS:,} operations on single numbers, which is the limit")


class Recording(Tape):
    """A tape with a way to answer Python's `if`. Its inputs from `first_column` on are always one of these `rows`."""

    decide: Callable[[int], bool]
    taken: dict[int, bool]  # the conditions that have been decided, on the way through the code that is being followed
    refusal: NotCompilable | None = None  # the last one of an index, which NumPy replaces by an error of its own

    def __init__(self, first_column: int, rows: Array) -> None:
        super().__init__()
        self._first_column, self._rows = first_column, rows
        self._columns: dict[int, Array | None] = {}

    def possible(self, node: int) -> list[float] | None:
        """The values that a step takes on the rows of data that come this way. None if it depends on more than data."""
        column = self._column(node)
        if column is None:
            return None
        come = np.ones(len(column), bool)
        for condition, holds in self.taken.items():
            if (outcomes := self._column(condition)) is not None:
                come &= (outcomes != 0) == holds
        return list(np.unique(column[come]).tolist())

    def _column(self, node: int) -> Array | None:
        if node not in self._columns:
            self._columns[node] = None
            if self._rows.size and all(map(self._is_of_data, self.needed([node]))):
                tape, outputs = self.rewritten([node], unchanged, shift=-self._first_column)
                self._columns[node] = TapeProgram(tape, outputs, self._rows.shape[1])(self._rows, np.empty(0))[:, 0]
        return self._columns[node]

    def _is_of_data(self, node: int) -> bool:
        op, _, value = self.steps[node]
        return op != "parameter" and (op != "input" or value >= self._first_column)

    def node(self, item: Any) -> int:
        if isinstance(item, np.ndarray) and item.size == 1:
            item = item.item()
        if isinstance(item, Symbol):
            if item.tape is not self:
                raise NotCompilable(HIDDEN_STATE)
            return item.node
        if not isinstance(item, Real | np.bool_):
            raise NotCompilable(f"it gives a value of type {type(item).__name__} where a real number is needed")
        return self.number(item)


def _apply(name: str, plain: Callable[..., Any], *items: Any) -> Any:
    """One elementwise operation."""
    tape = next((item.tape for item in items if isinstance(item, Symbol)), None)
    if tape is None:
        return plain(*items)
    if name in ON_TRUTHS and all(map(_is_truth, items)):
        name = ON_TRUTHS[name]
    if name not in RULES:
        return _tabulated(name, plain, *items)
    is_truth = name in PREDICATES or (name == "where" and all(map(_is_truth, items[1:])))
    return Symbol(tape, RULES[name](tape, *map(tape.node, items)), is_truth)


def _tabulated(name: str, plain: Callable[..., Any], *items: Any) -> Any:
    """A function with no rule can still be looked up, if it is of a count in the data, as in gammaln(k + 1)."""
    refusal = f"it calls {name}, which is not among the functions that can be traced"
    item = items[0]
    values = item.tape.possible(item.node) if len(items) == 1 else None
    if values is None:
        raise NotCompilable(refusal)
    if len(values) > _MAX_TABLE:
        raise NotCompilable(f"{refusal} (this call is on data alone, so its result can be given as a column)")
    result = plain(values[0])
    for value in values[1:]:
        result = _where(item == value, plain(value), result)
    return result


def _is_truth(item: Any) -> bool:
    return item.is_truth if isinstance(item, Symbol) else isinstance(item, bool | np.bool_)


def _objects(value: Any) -> Any:
    return np.asarray(value, dtype=object)


def wrapped(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype == object:
        return value.view(Symbols) if value.ndim else value.item()
    return type(value)(map(wrapped, value)) if type(value) in (list, tuple) else value


def _elementwise(name: str, plain: Callable[..., Any], count: int) -> Any:
    return np.frompyfunc(partial(_apply, name, plain), count, 1)


def _sum(items: Any) -> Any:
    tape = next((item.tape for item in items if isinstance(item, Symbol)), None)
    return np.sum(list(items)) if tape is None else Symbol(tape, tape.total([tape.node(item) for item in items]))


def _reduce(ufunc: Any, array: Any, axis: Any = 0, keepdims: bool = False, **options: Any) -> Any:
    if options.get("where", True) is not True:
        raise NotCompilable(f"it gives where= to a reduction by {ufunc.__name__}")
    axes = normalize_axis_tuple(range(array.ndim) if axis is None else axis, array.ndim)
    moved = np.moveaxis(array, axes, range(-len(axes), 0))
    result = np.empty(moved.shape[: array.ndim - len(axes)], object)
    start = [options["initial"]] if isinstance(options.get("initial"), Real | Symbol) else []
    for index in np.ndindex(result.shape):
        items = [*start, *moved[(*index, ...)].flat] or [ufunc.identity]
        result[index] = _sum(items) if ufunc is np.add else reduce(partial(_apply, ufunc.__name__, ufunc), items)
    return np.expand_dims(result, axes) if keepdims else result


def _inner(a: Any, b: Any) -> Any:
    """Zeros of a constant matrix cost nothing."""
    pairs = [pair for pair in zip(a, b, strict=True) if all(isinstance(p, Symbol) or p != 0 for p in pair)]
    return _sum([p * 1.0 * q if _is_truth(p) else p * q for p, q in pairs])


def _matmul(a: Any, b: Any) -> Any:
    shape = np.shape(np.zeros(np.shape(a)) @ np.zeros(np.shape(b)))  # and NumPy's own error if they do not fit
    if np.prod(shape) * np.shape(a)[-1] > MAX_STEPS:
        raise TooLong
    a, b = np.atleast_2d(_objects(a)), _objects(b) if np.ndim(b) > 1 else _objects(b)[:, None]
    a, b = np.broadcast_arrays(a[..., None, :], b.swapaxes(-1, -2)[..., None, :, :])
    result = np.empty(a.shape[:-1], object)
    for index in np.ndindex(result.shape):
        result[index] = _inner(a[index], b[index])
    return result.reshape(shape)


def _array_ufunc(_self: Any, ufunc: Any, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
    if ufunc is np.matmul:
        result = _matmul(*inputs)
    elif method == "reduce":
        result = _reduce(ufunc, _objects(inputs[0]), **options)
    elif method in ("__call__", "outer", "accumulate") and ufunc.nout == 1:
        options.pop("dtype", None)
        where = options.pop("where", True)
        result = getattr(_elementwise(ufunc.__name__, ufunc, ufunc.nin), method)(*map(_objects, inputs), **options)
        if where is not True:
            result = _where(where, result, out[0])
    else:
        raise NotCompilable(f"it calls {ufunc.__name__}.{method}, which cannot be traced")
    if out is None:
        return wrapped(result)
    out[0][...] = result
    return out[0]


def _where(condition: Any, yes: Any, no: Any) -> Any:
    return wrapped(_elementwise("where", lambda c, a, b: a if c else b, 3)(*map(_objects, (condition, yes, no))))


def _array_function(_self: Any, function: Any, _types: Any, args: Any, options: Any, /) -> Any:
    if function is np.where and len(args) == 3:
        return _where(*args)
    if function is np.dot and all(np.ndim(arg) in (1, 2) for arg in args) and not options:
        return wrapped(_matmul(*args))
    args = tuple(_objects(arg).view(Symbols) if isinstance(arg, Symbol) else arg for arg in args)
    if options.get("dtype") in (float, np.float64):
        options = {**options, "dtype": None}
    if function.__module__ == "numpy.linalg" and any(map(_is_constant, args)):  # it refuses an np.eye of objects
        return function(*(np.array(arg, float) if _is_constant(arg) else arg for arg in args), **options)
    if function in ROUTINES:
        return wrapped(ROUTINES[function](*args, **options))
    return wrapped(np.ndarray.__array_function__(np.empty(0), function, (np.ndarray,), args, options))


class Symbols(np.ndarray):
    """An array of `Symbol`s and plain numbers. NumPy does the indexing and the reshaping."""

    __array_ufunc__ = _array_ufunc
    __array_function__: Any = _array_function

    def __getitem__(self, index: Any) -> Any:
        """An index that comes from data selects among the entries that it may mean, and so needs no `if`."""
        if isinstance(index, list) and any(isinstance(entry, Symbol) for entry in index):
            index = _objects(index).view(Symbols)
        if isinstance(index, Symbols) and not _is_mask(index):
            return wrapped(_objects([self[entry] for entry in index]))
        parts = index if isinstance(index, tuple) else (index,)
        for at, part in enumerate(parts):
            if isinstance(part, Symbol):
                *others, last = part.whole_values()
                result = self[(*parts[:at], last, *parts[at + 1 :])]
                for value in others:
                    result = _where(part == value, self[(*parts[:at], value, *parts[at + 1 :])], result)
                return result
        return super().__getitem__(_decided(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        if _is_mask(index) and index.shape == self.shape and np.ndim(value) == 0:
            index, value = ..., _where(index, value, self)
        super().__setitem__(
            _decided(index), value.item() if isinstance(value, np.ndarray) and value.ndim == 0 else value
        )

    def astype(self, dtype: Any, *_args: Any, **_options: Any) -> Any:
        if np.dtype(dtype).kind == "b":
            return self != 0
        if np.dtype(dtype) not in (float, object) and np.dtype(dtype).kind != "i":
            raise NotCompilable(f"it converts an array to {np.dtype(dtype)}")
        return np.trunc(self * 1.0) if np.dtype(dtype).kind == "i" else self * 1.0

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return np.dot(self, other)


def _is_constant(item: Any) -> bool:
    return isinstance(item, Symbols) and not any(isinstance(entry, Symbol) for entry in item.flat)


def _is_mask(index: Any) -> bool:
    return isinstance(index, Symbols) and all(map(_is_truth, index.flat))


def _decided(index: Any) -> Any:
    """An index without symbols. Each entry of a mask is an `if`."""
    if isinstance(index, tuple):
        return tuple(map(_decided, index))
    if isinstance(index, Symbols):
        return np.array([*map(bool if _is_mask(index) else int, index.flat)]).reshape(index.shape)
    return index


def _operator(ufunc: Any, reflected: bool = False) -> Callable[..., Any]:
    """Arithmetic between single numbers, without the detour through arrays."""

    def method(self: "Symbol", other: Any) -> Any:
        items = (other, self) if reflected else (self, other)
        return _apply(ufunc.__name__, ufunc, *items) if isinstance(other, Symbol | float | int) else ufunc(*items)

    return method


class Symbol(NDArrayOperatorsMixin):
    """One number on a tape."""

    __slots__ = ("is_truth", "node", "tape")
    __array_ufunc__ = _array_ufunc
    __array_function__ = _array_function
    shape, ndim, size = (), 0, 1

    def __init__(self, tape: Recording, node: int, is_truth: bool = False) -> None:
        if node > MAX_STEPS:
            raise TooLong
        self.tape, self.node, self.is_truth = tape, node, is_truth

    # A number never changes, so `a += b` makes a new one.
    __add__ = __iadd__ = __radd__ = _operator(np.add)
    __mul__ = __imul__ = __rmul__ = _operator(np.multiply)
    __sub__ = __isub__ = _operator(np.subtract)
    __truediv__ = __itruediv__ = _operator(np.divide)
    __pow__ = __ipow__ = _operator(np.power)
    __imod__, __ifloordiv__ = _operator(np.remainder), _operator(np.floor_divide)
    __iand__, __ior__ = _operator(np.bitwise_and), _operator(np.bitwise_or)

    def __bool__(self) -> bool:
        return self.tape.decide(self.node)

    def __float__(self) -> float:
        raise NotCompilable(PLAIN_FLOAT)

    def whole_values(self) -> list[int]:
        """Those that it may have as an index or a count, in rising order."""
        values = self.tape.possible(self.node)
        if values is None:
            raise NotCompilable(
                "it uses a value that varies, and is not from the data alone, as an index or a count, or gives it to "
                "int() (`a @ (np.arange(len(a)) == i)` picks out a[i], and can be traced)"
            )
        if fractions := [value for value in values if not value.is_integer()]:
            raise NotCompilable(f"it uses a number from the data as an index, and on some row that is {fractions[0]:g}")
        return [int(value) for value in values]

    def __index__(self) -> int:
        """Each possible value is one way through the code. They are told apart by bisection."""
        try:
            values = self.whole_values()
            while len(values) > 1:
                half = len(values) // 2
                values = values[:half] if self < values[half] else values[half:]
        except NotCompilable as refusal:
            self.tape.refusal = refusal
            raise
        return values[0]

    def __int__(self) -> int:
        return int(np.trunc(self).__index__())

    def __hash__(self) -> int:
        """So that a label can be looked up in a dict."""
        return hash(self.__index__())

    def __round__(self, decimals: int = 0) -> Any:
        return np.round(self, decimals)

    def __deepcopy__(self, _memo: Any) -> "Symbol":
        return self

    def __getattr__(self, name: str) -> Any:
        """NumPy's scalars have the methods of arrays, and a plain array of objects finds `exp` as a method."""
        if name.startswith("_") or name == "dtype":
            raise AttributeError(name)
        if isinstance(getattr(np, name, None), np.ufunc):
            return partial(getattr(np, name), self)
        found = getattr(_objects(self).view(Symbols), name)
        return (lambda *args, **options: wrapped(found(*args, **options))) if callable(found) else wrapped(found)

    def __format__(self, _spec: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return "<a traced number>"
