"""Calls a user's own Python function, on one point at a time or on a batch of them, and explains its failures."""

import inspect
import math
import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gctutor.core.display import coordinates, listing
from gctutor.core.errors import GCTutorError
from gctutor.core.inputs import Array
from gctutor.functions.data import Column

_NAMES = ("The function", "The gradient", "The Hessian")  # by the order of the derivative
_MAX_SHOWN_DIM = 6  # above it, a message does not spell out a point
_TENSORS = "\nConvert each argument with torch.from_numpy, as the manual's page on PyTorch and JAX does."

# JAX compiles anew for each size of batch, which takes as long as a thousand calls, and a census would ask for hundreds
# of sizes. So a batch is filled up to one of these.
_BATCH_SIZES = (64, 512, 4096)
_BATCH_NUMBERS = 4_000_000  # that go in and come out of one call, unless even the least batch has more: 32 MB
_ONE_BATCH_AT_A_TIME = threading.RLock()  # PyTorch's functional_call puts its weights into a module that threads share

# Nanoseconds, measured on small models: for one point in a call of its own, and for each point and number of a batch.
_CALL, _BATCHED_POINT, _BATCHED_NUMBER = 10_000, 200, 20


class UserCode:
    """`function(x, **row, **params)`, which is passed only the names that it takes.

    It gives the value (order 0), the gradient (1) or the Hessian (2). If it is `batched`, the point, each column and
    the result have one more axis in front.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        order: int,
        dim: int,
        params: tuple[str, ...] = (),
        columns: Mapping[str, Column] | None = None,
        *,
        batched: bool = False,
        what: str = "",
    ) -> None:
        self.what, self.name = what or _NAMES[order], getattr(function, "__name__", "")
        if not callable(function):
            raise GCTutorError(f"{self.what} must be a function, not a {type(function).__name__}.")
        self.function, self.dim, self.params, self.batched = function, dim, params, batched
        columns = columns or {}
        self._names = [*columns, *params]
        self._taken = _names_taken(function, self.what, self._names)
        self._columns = {name: column for name, column in columns.items() if name in self._taken}
        self._exact: set[str] = set()  # the columns that it is given as integers or Booleans, and not as floats

        self.shapes = [(dim,), *(column.shape for column in columns.values()), *[()] * len(params)]
        ends = np.cumsum([math.prod(shape) for shape in self.shapes]).tolist()
        self._places = {name: slice(ends[i], ends[i + 1]) for i, name in enumerate(columns)}
        self.inputs, self.outputs = ends[len(columns)], dim**order
        self._result_shape = (dim,) * order
        most = max(_BATCH_NUMBERS / (self.inputs + self.outputs), _BATCH_SIZES[0])
        self._sizes = [size for size in _BATCH_SIZES if size <= most]

    @property
    def cost(self) -> float:
        """Roughly the nanoseconds for one point."""
        return _BATCHED_POINT + _BATCHED_NUMBER * (self.inputs + self.outputs) if self.batched else _CALL

    def traceable(self) -> Callable[..., Any]:
        """As a function of one point, with one argument for each of `shapes`."""
        function, taken = self.function, {name: self._names.index(name) for name in self._taken}
        truths = [name for name in self._exact if self._columns[name].exact is bool]
        columns, batched = list(self._columns), self.batched

        def of_one_point(x: Any, *others: Any) -> Any:
            named = {name: others[i] for name, i in taken.items()}
            named |= {name: named[name] != 0 for name in truths}
            if batched:
                x = x[None]
                named |= {name: np.expand_dims(named[name], 0) for name in columns}
            return function(x, **named)

        return of_one_point

    def __call__(self, points: Array, constants: Array) -> Array:
        """At each row of `points`: a point, then a row of data. Outside its domain, a function is not a number."""
        if self.batched and 0 < len(points) <= self._sizes[-1]:
            with _ONE_BATCH_AT_A_TIME:
                return self._result(points, constants)
        results = np.empty((len(points), self.outputs))
        if self.batched:
            for first in range(0, len(points), self._sizes[-1]):
                some = slice(first, first + self._sizes[-1])
                results[some] = self(points[some], constants)
            return results
        for i, point in enumerate(points):
            try:
                results[i] = self._result(point, constants)
            except GCTutorError as error:
                if not isinstance(error.__cause__, ArithmeticError | ValueError):
                    raise
                results[i] = np.nan  # math.exp and math.log raise where NumPy gives inf or nan
        return results

    def _result(self, flat: Array, constants: Array) -> Array:
        """Of one call. `flat` has shape (inputs,), or (n, inputs) for a batch."""
        front = (next(size for size in self._sizes if size >= len(flat)),) if self.batched else ()
        named = {name: value for name, value in zip(self.params, constants, strict=False) if name in self._taken}
        for name, (shape, exact) in self._columns.items():
            entries = _copied(flat[..., self._places[name]], front, exact if name in self._exact else float)
            named[name] = entries.reshape(front + shape)[()]
        x = _copied(flat[..., : self.dim], front, float)
        try:
            result = self.function(x, **named)
            array = np.asarray(result.detach() if hasattr(result, "detach") else result)  # as PyTorch demands
        except Exception as error:
            given = f"a NumPy array of shape {x.shape}"
            where = f"on {len(x)} points, given as {given}" if front else f"at {self.place(flat)}, given as {given}"
            advice = _TENSORS if "Tensor" in str(error) else ""
            raise GCTutorError(f"{self.what} itself fails {where}: {type(error).__name__}: {error}{advice}") from error
        fits = array.shape[: len(front)] == front and array.size == math.prod(front) * self.outputs
        if array.dtype.kind not in "fiub" or not fits:
            found = f"an array of shape {array.shape}" if array.dtype.kind in "fiub" else f"{result!r:.80}"
            raise GCTutorError(f"{self.what} must return {self._wanted(x)}, but it returns {found}.")
        return np.array(array.reshape(-1, self.outputs)[: len(flat)], float) if front else array.ravel()

    def _wanted(self, x: Array) -> str:
        if self.batched:
            return f"shape {(len(x), *self._result_shape)} for points of shape {x.shape}, since batched=True"
        return "one real number" if self.outputs == 1 else f"{self.outputs} real numbers"

    def place(self, flat: Array) -> str:
        return coordinates(flat[: self.dim]) if self.dim <= _MAX_SHOWN_DIM else "a point of the box"

    def require_working(self, points: Array, constants: Array) -> None:
        """Raise unless it runs at these points. This also settles which columns it is given as integers or Booleans.

        Those are the ones that it cannot take as floats. Floats are safer for any other, since integers overflow in
        silence, have no negative powers, and do not mix with floats in PyTorch.
        """
        whole = [name for name, column in self._columns.items() if column.exact is not float]
        failures = []
        for chosen in dict.fromkeys([(), tuple(whole), *((name,) for name in whole)]):
            self._exact = set(chosen)
            if failure := self._failure(points, constants):
                failures.append(failure)
                continue
            for name in chosen:
                self._exact.remove(name)
                if self._failure(points, constants):
                    self._exact.add(name)
            return
        raise failures[bool(whole)]  # with every whole column as what it is

    def _failure(self, points: Array, constants: Array) -> GCTutorError | None:
        try:
            with np.errstate(all="ignore"):
                if self.batched:
                    self(points, constants)
                else:
                    for point in points:
                        self._result(point, constants)
        except GCTutorError as error:
            return error
        return None


def _copied(entries: Array, front: tuple[int, ...], kind: type) -> Array:
    """A copy, which the function may overwrite. A batch is filled up by repeating its last row."""
    if not front:
        return entries.astype(kind)
    batch: Array = np.empty((*front, entries.shape[1]), kind)
    batch[: len(entries)], batch[len(entries) :] = entries, entries[-1]
    return batch


def _names_taken(function: Callable[..., Any], what: str, names: list[str]) -> list[str]:
    try:
        first, *others = inspect.signature(function).parameters.values()
    except ValueError:  # it has no signature, or no argument; calling it will tell which
        return []
    if first.name in names and first.kind is first.POSITIONAL_OR_KEYWORD:
        raise GCTutorError(
            f"{what}'s first argument is the point, so it cannot be called {first.name}, like a parameter or a column "
            f"of data. Call it something else, as in loss(w, {', '.join(names[:4])})."
        )
    named = [other for other in others if other.kind in (other.POSITIONAL_OR_KEYWORD, other.KEYWORD_ONLY)]
    if missing := [other.name for other in named if other.default is other.empty and other.name not in names]:
        known = f" (there are {listing(names)})" if names else ""
        raise GCTutorError(
            f"{what} takes {listing(missing)}, but no parameter or column of data has such a name{known}. "
            f"The whole point comes as the first argument, with coordinates {first.name}[0], {first.name}[1], ..."
        )
    if any(other.kind is other.VAR_KEYWORD for other in others):
        return names
    return [other.name for other in named if other.name in names]
