"""Refuses code that remembers something between calls, or draws random numbers of its own.

All the runs share one rule, one goal, one schedule and one oracle, so they would share that memory too. What the code
assigns is read from its bytecode, before it is ever called. Whatever else it can reach is compared before and after
every stretch of steps. A tally that it writes and never reads is harmless, and is let be.
"""

import io
import random
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any

import numpy as np

from gctutor.core.errors import GCTutorError
from gctutor.core.own_code.reach import CONTAINERS, GENERATORS, Reach, summary


class Watch:
    """`what` names the code. The two cures say where its memory belongs, and where its random numbers do.

    Without a cure for memory, it may keep some.
    """

    def __init__(self, code: Any, what: str, memory_cure: str | None, random_cure: str) -> None:
        self.reach = Reach(code)
        self._what, self._memory_cure, self._random_cure = what, memory_cure, random_cure
        for name in self._remembered():
            self._refuse_memory(name)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Raise if the calls that are made inside change anything that the code can reach."""
        held, states = holdings(self.reach), generator_states(self.reach)
        yield
        for before, after in zip_longest(held, holdings(self.reach)):
            if before != after:
                self._refuse_memory((after or before)[0])
        for (name, before), (_, after) in zip(states, generator_states(self.reach), strict=True):
            if before != after:
                raise GCTutorError(
                    f"{self._what} draws from {name}, which the runs share and the seed does not govern. "
                    f"{self._random_cure}"
                )

    def _remembered(self) -> list[str]:
        usage, places = self.reach.usage, self.reach.places
        variables = {name for name in usage.assigned if not name.startswith(".")}
        attributes = usage.assigned_on_self | (usage.assigned & {name for name, _ in places})
        containers = usage.changed & {name for name, item in places if isinstance(item, CONTAINERS)}
        iterators = {name for name, item in places if isinstance(item, Iterator) and not isinstance(item, io.IOBase)}
        return sorted((variables | attributes | containers | iterators) & usage.read)

    def _refuse_memory(self, name: str) -> None:
        if self._memory_cure is not None:
            place = f"the attribute `{name[1:]}`" if name.startswith(".") else f"the variable `{name}`"
            raise GCTutorError(
                f"{self._what} changes {place}, which outlives the call, so all the runs would share it. "
                f"{self._memory_cure} What never changes can be worked out beforehand, as in __init__."
            )


def holdings(reach: Reach) -> list[tuple[str, bytes]]:
    """A summary of each thing that the code can reach now, by name."""
    return [(name, summary(item)) for name, item in reach.walk()]


def generator_states(reach: Reach) -> list[tuple[str, Any]]:
    """Of every random generator that the code can reach, and of the global ones if it names a way to them."""
    places = reach.places
    generators = [(f"the generator `{name.lstrip('.')}`", item) for name, item in places if _is_generator(item)]
    if reach.usage.read & {".random", ".rvs"} or any(item is np.random for _, item in places):
        generators.insert(0, ("NumPy's global generator", np.random.random.__self__))  # type: ignore[attr-defined]
    if any(item is random for _, item in places):
        generators.insert(0, ("the module random", random.random.__self__))  # type: ignore[attr-defined]
    return [(name, _position(generator)) for name, generator in generators]


def _is_generator(item: Any) -> bool:
    return isinstance(item, GENERATORS) and not isinstance(item, random.SystemRandom)  # which has no state


def _position(generator: Any) -> Any:
    """Where it is in its stream."""
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return _comparable(generator.get_state(legacy=False))
    return _comparable(getattr(generator, "bit_generator", generator).state)


def _comparable(state: Any) -> Any:
    return [_comparable(part) for part in state.values()] if isinstance(state, dict) else summary(state)
