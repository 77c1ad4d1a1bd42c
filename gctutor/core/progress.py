"""Waiting for long work: the bar that it shows, and waits that Ctrl-C can interrupt.

The bar is in a terminal or under a notebook's cell. Setting TQDM_DISABLE switches it off. On Windows a wait with no
timeout ignores Ctrl-C (python/cpython#125541), so futures are waited for in short spells.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from tqdm import tqdm

_is_hidden = ContextVar("is_hidden", default=False)

Result = TypeVar("Result")

_SPELL = 0.2  # seconds: the longest that Ctrl-C goes unheard, short enough to feel immediate


@contextmanager
def progress_bar(total: int, unit: str = "runs") -> Iterator[tqdm]:
    """It appears only once the work has taken a second and a half."""
    with _bar(total=total, unit=f" {unit}", unit_scale=unit != "runs", delay=1.5) as bar:
        yield bar


@contextmanager
def notice(text: str) -> Iterator[Callable[[], object]]:
    """Says what a wait of unknown length is for, from a second on. Call what it yields to move its clock."""
    with _bar(total=1, desc=text, bar_format="{desc} ({elapsed})", delay=1) as bar:
        yield lambda: bar.update(0)


@contextmanager
def no_progress() -> Iterator[None]:
    """For work on this thread that belongs to no cell, such as a widget's."""
    token = _is_hidden.set(True)
    try:
        yield
    finally:
        _is_hidden.reset(token)


def _bar(**options: Any) -> tqdm:
    options |= {"leave": False, "miniters": 0}
    if os.environ.get("TQDM_DISABLE") or _is_hidden.get():  # tqdm itself reads its switch only when it is imported
        return tqdm(disable=True, **options)
    if _is_in_kernel():
        return tqdm(disable=False, file=_LineUnderCell(), position=0, ncols=90, ascii=False, **options)
    return tqdm(disable=None, **options)  # None: only if the output is a terminal


def _is_in_kernel() -> bool:
    """IPython is slow to import, and a kernel has already done so. Another thread may be halfway through it."""
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_ipython is not None and hasattr(get_ipython(), "kernel")


class _LineUnderCell:
    """A file for tqdm. tqdm's own notebook bar is a widget, which a saved notebook would reopen as an error."""

    def __init__(self) -> None:
        self._output: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display  # slow to import, and only a kernel gets here

        content = {"text/plain": text.strip()} if text.strip() else {}
        if self._output:
            self._output.update(content, raw=True)
        elif content:
            self._output = display(content, raw=True, display_id=True)

    def flush(self) -> None:
        pass


def as_completed(futures: Iterable[Future[Result]]) -> Iterator[Future[Result]]:
    """Each future as it finishes, like `concurrent.futures.as_completed`."""
    pending = set(futures)
    while pending:
        done, pending = wait(pending, _SPELL, FIRST_COMPLETED)
        yield from done


def result_of(future: Future[Result], meanwhile: Callable[[], object] = lambda: None) -> Result:
    """`future.result()`, calling `meanwhile` after each spell. Any executor's future will do, such as Dask's."""
    while not future.done():
        try:
            future.exception(_SPELL)
        except TimeoutError:
            meanwhile()
    return future.result()
