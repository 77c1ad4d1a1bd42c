"""The loop in NumPy, for when the function, the noise, the rule or the goal does not compile.

A user's own `sample(x, rng)` is called for many runs at once wherever that gives each run what it would get alone.
Each run's random numbers depend on its own stream alone. They come from Philox, a counter-based generator, which is
keyed by the run and can jump to any step, so there is no state to carry.

References
----------
Salmon, Moraes, Dror and Shaw (2011), Parallel random numbers: as easy as 1, 2, 3, SC '11.
"""

import math
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import Any

import numpy as np

from gctutor.core import inputs
from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import spread
from gctutor.core.inputs import Array, Indices, Mask, Words
from gctutor.engine.goals import StoppingCondition
from gctutor.engine.rules import UpdateRule
from gctutor.engine.state import RUNNING, Record, Runs, Stretch, raise_if_stopped
from gctutor.oracles.base import Oracle, is_reshuffled
from gctutor.oracles.draw import gradients
from gctutor.oracles.noise import Noise

Draw = Callable[[Array, Indices, int], Array]  # G at some points, given the runs that they belong to and the step

_AGREEMENT = 1e-9  # relative; a sum over data is rounded differently for different numbers of points

_AT_ONCE = 4096  # runs: enough to hide the cost of calling NumPy, and few enough for their random numbers to fit


@dataclass(frozen=True, eq=False)
class Sampler:
    oracle: Oracle
    one_by_one: str  # why each run needs a call of its own, if it does
    shared: bool = False  # whether the runs may share a generator, which is quicker if they take few steps each

    @classmethod
    def of(cls, oracle: Oracle) -> "Sampler":
        if is_reshuffled(oracle):
            raise GCTutorError(
                f"{type(oracle).__name__} has its own sample, which cannot know where a run is in its epoch. "
                "Leave out reshuffle=True."
            )
        with np.errstate(all="ignore"):
            return cls(oracle, _why_one_by_one(oracle))

    @property
    def obstacle(self) -> str:
        calls = f", and is called for one run at a time since {self.one_by_one}" if self.one_by_one else ""
        return f"{type(self.oracle).__name__}.sample is Python code{calls}"

    def draw(self, streams: Words) -> Draw:
        if self.one_by_one:
            rng = np.random.Generator(np.random.Philox(0))
            return lambda x, runs, step: _each(self.oracle, x, lambda i: jump(rng, streams[runs[i]], step))
        if self.shared:
            rng = np.random.default_rng(streams[0])
            streams[:] = inputs.streams(rng.spawn(1)[0], len(streams))
            return lambda x, runs, step: _sample(self.oracle, x, rng)
        rows = RowGenerator(streams)

        def together(x: Array, runs: Indices, step: int) -> Array:
            try:
                return _sample(self.oracle, x, rows.serving(runs, step))
            except NotByRow:  # in a branch that the trial did not take
                return _each(self.oracle, x, lambda i: rows.serving(runs[i : i + 1], step))

        return together


def _sample(oracle: Oracle, x: Array, rng: np.random.Generator) -> Array:
    gradient = np.asarray(oracle.sample(x.copy(), rng), float)
    if gradient.shape != x.shape:
        raise GCTutorError(f"For x of shape {x.shape}, sample returned shape {gradient.shape}. They must match.")
    return gradient


def _each(oracle: Oracle, x: Array, rng: Callable[[int], np.random.Generator]) -> Array:
    return np.concatenate([_sample(oracle, x[i : i + 1], rng(i)) for i in range(len(x))])


def _why_one_by_one(oracle: Oracle) -> str:
    """Try it on two numbers of points, so that no fixed size can pass for the number of runs."""
    x = spread(oracle.landscape.box, 3, skip=1)
    runs = np.arange(3)
    rng = RowGenerator(inputs.streams(0, 3))
    try:
        three, again, two = (_sample(oracle, x[some], rng.serving(some, 0)) for some in (runs, runs, runs[1:]))
    except NotByRow as request:
        return f"its call of {request} does not ask for a row of the same law for each run"
    except Exception as error:
        _sample(oracle, x[:1], np.random.default_rng(0))
        return f"for several it raised {type(error).__name__}"
    alone = _each(oracle, x, lambda i: rng.serving(runs[i : i + 1], 0))
    agree = np.allclose([*three, *two], [*alone, *alone[1:]], rtol=_AGREEMENT, atol=0, equal_nan=True)
    is_repeatable = np.array_equal(three, again, equal_nan=True)  # if it ignores rng, single calls would not help
    return "what it gives for one point depends on the others" if is_repeatable and not agree else ""


_DRAWN_AHEAD = 512  # numbers drawn at once for a run, over which the few microseconds of a jump are spread
_MOST_TABLES = 16  # more than a `sample` asks for, unless its arguments change at every step

# The methods whose draws are independent along the first axis, by the position of their argument `size`.
_BY_POSITION = (
    "random standard_cauchy standard_exponential standard_normal",
    "chisquare choice dirichlet exponential geometric pareto poisson power rayleigh standard_gamma standard_t weibull",
    "beta binomial f gamma gumbel integers laplace logistic lognormal multinomial multivariate_normal uniform wald",
    "triangular",
)
_SIZE_AT = {name: position for position, names in enumerate(_BY_POSITION) for name in names.split()}
_TAKE_VECTORS = {"choice", "dirichlet", "multinomial", "multivariate_normal"}  # their arguments do not broadcast


class NotByRow(BaseException):
    """A request that cannot be shared out among runs. It is no `Exception`, which the user's code might catch."""


def jump(rng: np.random.Generator, stream: Words, step: int, request: int = 0) -> np.random.Generator:
    """Set a Philox generator to the numbers of one run, at one step."""
    rng.bit_generator.state = {
        "bit_generator": "Philox",
        "state": {"counter": (0, step, request, 0), "key": stream[:2]},
        "buffer": (0, 0, 0, 0),
        "buffer_pos": 4,
        "has_uint32": 0,
        "uinteger": 0,
    }
    return rng


class RowGenerator(np.random.Generator):
    """Answers a request whose first axis is the runs' with row i from run i's stream.

    Any other request raises `NotByRow`, unless one run alone is being served.
    """

    def __init__(self, streams: Words) -> None:
        super().__init__(np.random.Philox(0))
        self._streams = streams
        self._source = np.random.Generator(np.random.Philox(0))
        self._tables: dict[int, tuple[int, Array, Mask]] = {}

    def serving(self, runs: Indices, step: int) -> "RowGenerator":
        self._runs = runs
        self._step = step
        self._asked = Counter[bytes]()
        return self

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """The one law whose parameters may differ from run to run."""
        if size is None:
            size = np.broadcast(loc, scale).shape or None
        return loc + scale * self.standard_normal(size)

    def _answer(self, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """Stand in for the generator's method of this name."""
        position = _SIZE_AT.get(name, len(arguments))
        named = dict(options)
        size = arguments[position] if position < len(arguments) else named.pop("size", None)
        shape = () if size is None else tuple(np.atleast_1d(size).tolist())
        before = arguments[:position]
        parts = [*before, *(part for key, part in named.items() if key != "dtype")]
        is_one_law = name in _TAKE_VECTORS or all(np.ndim(part) < len(shape) for part in parts)
        is_plain = len(arguments) <= position + 1 and named.get("replace", True) and not named.get("axis")
        if name in _SIZE_AT and shape[:1] == (len(self._runs),) and is_one_law and is_plain:
            description = (name, shape[1:], named.get("dtype"), *named, *parts)
            request = self._request_number(b" ".join(map(_as_bytes, description)))
            method = getattr(self._source, name)
            steps = max(_DRAWN_AHEAD // max(math.prod(shape[1:]), 1), 1)
            return self._rows(request, steps, lambda: method(*before, size=(steps, *shape[1:]), **named))
        if len(self._runs) != 1:
            raise NotByRow(f"rng.{name}")
        source = jump(self._source, self._streams[self._runs[0]], self._step, self._request_number(b""))
        return getattr(source, name)(*arguments, **options)

    def _request_number(self, request: bytes) -> int:
        """By what is asked and not by when, so that a branch taken for one run leaves the others' numbers alone."""
        self._asked[request] += 1
        return self._asked[request] << 32 | zlib.crc32(request)

    def _rows(self, request: int, steps: int, draw: Callable[[], Array]) -> Array:
        """From a table that holds each run's answers for so many steps."""
        page, line = divmod(self._step, steps)
        known, table, filled = self._tables.get(request, (-1, np.empty(0), np.empty(0, bool)))
        if known != page:
            if len(self._tables) > _MOST_TABLES:
                self._tables.clear()
            example = draw()
            filled = np.zeros(len(self._streams), bool)
            table = np.empty((steps, len(filled), *example.shape[1:]), example.dtype)
            self._tables[request] = page, table, filled
        for run in self._runs[~filled[self._runs]]:
            jump(self._source, self._streams[run], page, request)
            table[:, run] = draw()
            filled[run] = True
        return table[line].take(self._runs, axis=0)


def _as_bytes(part: Any) -> bytes:
    return part.tobytes() if isinstance(part, np.ndarray) and part.dtype != object else repr(part).encode()


def _method(name: str) -> Callable[..., Any]:
    return lambda self, *arguments, **options: self._answer(name, arguments, options)


for _method_name in set(dir(np.random.Generator)) - {"normal", "bit_generator"}:
    if not _method_name.startswith("_"):
        setattr(RowGenerator, _method_name, _method(_method_name))


@dataclass(frozen=True, eq=False)
class NumPyLoop:
    noise: Noise | Sampler
    rule: UpdateRule | None
    finish: StoppingCondition

    def advance(self, stretch: Stretch, runs: Runs, active: Indices, record: Record, stop: Event | None) -> None:
        with np.errstate(all="ignore"):
            for first in range(0, len(active), _AT_ONCE):
                self._advance(stretch, runs, active[first : first + _AT_ONCE], record, stop)

    def _advance(self, stretch: Stretch, runs: Runs, rows: Indices, record: Record, stop: Event | None) -> None:
        x, memory, streams = runs.points[rows], runs.memory[rows], runs.streams[rows]
        draw = self._draw(streams)
        going = np.arange(len(rows))  # x and memory keep a row for each of these
        for step, eta in enumerate(stretch.etas):
            raise_if_stopped(stop)
            direction = draw(x, going, stretch.taken + step)
            if self.rule:
                direction, memory = self.rule(direction, memory, stretch.n + step)
            x = x - eta * direction

            taken = stretch.taken + step + 1
            if record.every and (taken - record.since) % record.every == 0:
                record.points[(taken - record.since) // record.every - 1, rows[going]] = x
            status = self.finish.status(x)
            if status.any() or step == len(stretch.etas) - 1:  # store the runs, and go on with those still running
                stored = rows[going]
                runs.points[stored] = x
                runs.memory[stored] = memory
                runs.status[stored] = status
                runs.taken[stored] = taken
                running = status == RUNNING
                x, memory, going = x[running], memory[running], going[running]
                if not len(going):
                    break
        runs.streams[rows] = streams

    def _draw(self, streams: Words) -> Draw:
        noise = self.noise
        if isinstance(noise, Sampler):
            return noise.draw(streams)

        def draw(x: Array, runs: Indices, step: int) -> Array:
            moved = streams[runs]
            result = gradients(noise, x, moved, step)
            streams[runs] = moved
            return result

        return draw
