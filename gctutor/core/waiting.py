"""Waits for futures in a way that Ctrl-C can interrupt.

On Windows a wait with no timeout ignores Ctrl-C (python/cpython#125541), so these wait in short spells.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TypeVar

Result = TypeVar("Result")

_SPELL = 0.2  # seconds: the longest that Ctrl-C goes unheard, short enough to feel immediate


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
