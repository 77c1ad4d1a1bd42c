"""The data set of a landscape that is a mean of losses."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gctutor.core import inputs
from gctutor.core.display import listing
from gctutor.core.errors import GCTutorError
from gctutor.core.inputs import Array

MAX_ROWS, MAX_WIDTH = 100_000, 1000  # the width is the count of numbers in a row
MAX_NUMBERS = 25_000_000  # 200 MB, which is held twice: by column and by row

_PROBES = 64  # rows, evenly chosen, on which a check may try thousands of points
_EXTREMES = 8  # columns whose least and greatest rows are tried too


class Column(NamedTuple):
    """Every column is held as floats. This says what else a function may take it for."""

    shape: tuple[int, ...]  # of one row's entry
    exact: type = float  # or bool if it was given as Booleans, or else int if its numbers are whole


def read_data(data: Any) -> tuple[dict[str, Array], dict[str, str]]:
    """The columns of finite numbers, and what is wrong with each other one, which matters only if a loss uses it.

    Anything with `items` will do, a data frame too.
    """
    if data is None:
        return {}, {}
    if not hasattr(data, "items") or len(items := list(data.items())) > MAX_WIDTH:
        raise GCTutorError(f"data must map up to {MAX_WIDTH:,} names to columns, as in {{'u': [0.5, -1, 2]}}.")
    columns: dict[str, Array] = {}
    faults: dict[str, str] = {}
    for name, values in ((str(name), values) for name, values in items):
        try:
            if name in columns or name in faults:
                raise GCTutorError(f"Two columns are called {name}.")
            columns[name] = _column(name, values)
        except GCTutorError as error:
            columns.pop(name, None)
            faults[name] = str(error)
    _require_table(columns)
    return {name: inputs.frozen(column) for name, column in columns.items()}, faults


def _column(name: str, values: Any) -> Array:
    if getattr(getattr(values, "dtype", None), "kind", "") in ("c", "m", "M"):
        raise GCTutorError(f"The column {name} must hold real numbers, not {values.dtype}.")
    if hasattr(values, "isna") and (missing := np.asarray(values.isna())).any():
        values = np.where(missing, np.nan, 0)  # a data frame's own mark for a gap is no number
    column = inputs.array(values, f"The column {name}")
    if column.ndim == 0 or column.size == 0:
        raise GCTutorError(f"The column {name} must be a list of 1 to {MAX_ROWS:,} numbers.")
    whole = np.isfinite(column).reshape(len(column), -1).all(axis=1)
    if not whole.all():
        raise GCTutorError(f"The column {name} has a missing or infinite value in row {whole.argmin()}.")
    return column


def _require_table(columns: Mapping[str, Array]) -> None:
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise GCTutorError(f"The columns differ in length: {listing(f'{k} has {n:,}' for k, n in lengths.items())}.")
    rows, numbers = max(lengths.values(), default=0), sum(column.size for column in columns.values())
    if rows > MAX_ROWS:
        raise GCTutorError(f"The data has {rows:,} rows; the limit is {MAX_ROWS:,}.")
    if numbers > min(MAX_NUMBERS, MAX_WIDTH * rows):
        raise GCTutorError(
            f"The data has {rows:,} rows of {numbers // rows:,} numbers; "
            f"the limit is {MAX_WIDTH:,} in a row and {MAX_NUMBERS:,} in all."
        )


def described(columns: Mapping[str, Array], data: Any) -> dict[str, Column]:
    """Of the columns that were read from this data."""
    given = {str(name): values for name, values in data.items()} if columns else {}

    def exact(name: str) -> type:
        if not np.array_equal(columns[name], np.rint(columns[name])):
            return float
        return bool if isinstance(np.asarray(given[name]).flat[0], bool | np.bool_) else int

    return {name: Column(column.shape[1:], exact(name)) for name, column in columns.items()}


def as_rows(columns: Mapping[str, Array]) -> Array:
    """One row for each sample, with its entries of each column in turn. With no data, one empty row."""
    return np.hstack([c.reshape(len(c), -1) for c in columns.values()]) if columns else np.empty((1, 0))


def probe_rows(rows: Array) -> Array:
    """A few rows that stand for all in a check that tries many points."""
    if len(rows) <= 2 * _PROBES:
        return rows
    first = rows[:, :_EXTREMES]
    extremes = [first.argmin(axis=0), first.argmax(axis=0), np.abs(first).argmin(axis=0)]
    return rows[np.unique(np.concatenate([np.linspace(0, len(rows) - 1, _PROBES, dtype=int), *extremes]))]
