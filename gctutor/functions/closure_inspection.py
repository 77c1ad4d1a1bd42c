"""Closure inspection: what a function reaches besides its arguments, through its globals, cells and attributes.

That finds the libraries that it calls, which are replaced for tracing.
"""

import copy
import functools
import sys
from collections.abc import Callable
from contextlib import suppress
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import scipy.special

from gctutor.functions import numpy_rules
from gctutor.functions.symbols import MAX_STEPS, Symbol, Symbols, wrapped

_LIBRARIES = {"numpy", "scipy", "sympy", "pandas", "numba", "matplotlib", "torch", "jax", "jaxlib"}
_LIBRARIES |= sys.stdlib_module_names - {"__main__"}


def _holding_symbols(make: Callable[..., Any]) -> Callable[..., Any]:
    def made(*args: Any, **options: Any) -> Any:
        array = make(*args, **options)
        fits = array.dtype in (float, object) and array.size <= MAX_STEPS
        return array.astype(object).view(Symbols) if fits else array

    return made


def _converting(convert: Callable[..., Any]) -> Callable[..., Any]:
    def converted(values: Any, dtype: Any = None, **options: Any) -> Any:
        array = convert(values, **options)
        if array.dtype == object:
            return wrapped(array if dtype in (None, float, np.float64) else array.view(Symbols).astype(dtype))
        return convert(values, dtype, **options)

    return converted


class _Routine:
    """A library's function, with another to take its place if it is given symbols, even in a list."""

    def __init__(self, original: Any, on_symbols: Any = None, methods: dict[str, Any] | None = None) -> None:
        self._original, self._on_symbols = original, on_symbols or original
        self._methods = methods or {}

    def __call__(self, *args: Any, **options: Any) -> Any:
        if not any(map(_has_symbols, [*args, *options.values()])):
            return self._original(*args, **options)
        return self._on_symbols(*map(_as_array, args), **{name: _as_array(value) for name, value in options.items()})

    def __getattr__(self, name: str) -> Any:
        """Such as the `reduce` of a ufunc, or the `pdf` of SciPy's normal law."""
        found = getattr(self._original, name)
        is_method = callable(found) and not name.startswith("_")
        return _Routine(found, self._methods.get(name)) if is_method else found


def _has_symbols(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return any(map(_has_symbols, item))
    return isinstance(item, Symbol) or (isinstance(item, np.ndarray) and item.dtype == object)


def _as_array(item: Any) -> Any:
    if isinstance(item, list | tuple) and _has_symbols(item):
        return wrapped(np.array(item, object))
    return np.array(item) if isinstance(item, list) else wrapped(item)


_NORMAL = {"pdf": numpy_rules.normal_pdf, "logpdf": numpy_rules.normal_logpdf, "cdf": numpy_rules.normal_cdf}
_STAND_INS: dict[Any, Callable[..., Any]] = {
    **{make: _holding_symbols(make) for make in (np.zeros, np.ones, np.full, np.eye, np.identity)},
    **{convert: _converting(convert) for convert in (np.array, np.asarray, np.asanyarray)},
    np.empty: _holding_symbols(np.zeros),
    **{
        getattr(scipy.special, name): _Routine(getattr(scipy.special, name), getattr(numpy_rules, name))
        for name in ("logsumexp", "softmax", "log_softmax")
    },
}
_BY_IDENTITY = {id(original): stand_in for original, stand_in in _STAND_INS.items()}


class _Module:
    def __init__(self, module: ModuleType, seen: dict[int, Any]) -> None:
        self._module, self._seen = module, seen

    def __getattr__(self, name: str) -> Any:
        return rebound(getattr(self._module, name), self._seen)


def rebound(item: Any, seen: dict[int, Any]) -> Any:
    """A copy of a user's code in which `np.zeros` and its like make arrays that can hold symbols.

    Neither NumPy nor the original is touched, so other threads see nothing of it.
    """
    if id(item) in _BY_IDENTITY or id(item) in seen:
        return seen[id(item)] if id(item) in seen else _BY_IDENTITY[id(item)]
    if isinstance(item, ModuleType):
        return _Module(item, seen)
    if isinstance(item, np.ufunc):
        return _Routine(item)
    if type(item).__name__ == "norm_gen":  # known by its name, since scipy.stats is slow to load
        return _Routine(item, methods=_NORMAL)
    if isinstance(item, functools.partial):
        return functools.partial(rebound(item.func, seen), *item.args, **item.keywords)
    if isinstance(item, MethodType):
        return MethodType(rebound(item.__func__, seen), rebound(item.__self__, seen))
    if isinstance(item, FunctionType) and _is_users(item):
        return _rebound_function(item, seen)
    if hasattr(item, "__dict__") and not isinstance(item, type) and _is_users(type(item), "gctutor"):
        return _rebound_object(item, seen)
    return item


def _rebound_object(item: Any, seen: dict[int, Any]) -> Any:
    """Python looks for `__call__` in the class, so the copy needs a class of its own."""
    result, kind = copy.copy(item), type(item)
    if result is item:  # as a member of an enumeration is
        return item
    seen[id(item)] = result
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    methods = {
        n: rebound(m, seen) for n, m in members.items() if isinstance(m, FunctionType) and _is_users(m, "gctutor")
    }
    object.__setattr__(result, "__class__", type(kind.__name__, (kind,), {**methods, "__slots__": ()}))
    vars(result).update({name: rebound(value, seen) for name, value in vars(item).items()})
    return result


def _rebound_function(function: FunctionType, seen: dict[int, Any]) -> FunctionType:
    names, cells = dict(function.__globals__), tuple(CellType() for _ in function.__closure__ or ())
    result = seen[id(function)] = FunctionType(function.__code__, names, None, None, cells)
    result.__kwdefaults__ = copy.copy(function.__kwdefaults__)
    result.__defaults__ = tuple(rebound(default, seen) for default in function.__defaults__ or ())
    vars(result).update(vars(function))
    names.update({name: rebound(names[name], seen) for name in _names(function.__code__) if name in names})
    for cell, original in zip(cells, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            cell.cell_contents = rebound(original.cell_contents, seen)
    return result


def is_library(module: str, *others: str) -> bool:
    package = module.partition(".")[0]
    return package in _LIBRARIES or package in others


def _is_users(definition: Any, *other_libraries: str) -> bool:
    return not is_library(str(definition.__module__), *other_libraries)


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]
