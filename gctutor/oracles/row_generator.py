"""The `rng` that a user's own `sample` is given, which answers each run from that run's own stream.

The numbers come from Philox, a counter-based generator, which is keyed by the run and can jump to any step, so there is
no state to carry.

References
----------
Salmon, Moraes, Dror and Shaw (2011), Parallel random numbers: as easy as 1, 2, 3, SC '11.
"""

import math
import zlib
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from gctutor.core.inputs import Array, Indices, Mask, Words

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
            size = np.broadcast_shapes(np.shape(loc), np.shape(scale)) or None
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
