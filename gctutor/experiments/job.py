"""One setting of SGD, checked and packed so that any thread or process can run it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gctutor import _inputs
from gctutor._display import coordinates, listing
from gctutor._inputs import Array
from gctutor.errors import GCTutorError, warn
from gctutor.experiments import kernel
from gctutor.experiments.target import Target
from gctutor.landscapes.landscape import Landscape, Place, Targets
from gctutor.oracles.base import Oracle, Recipe, require_oracle
from gctutor.oracles.streams import Words

Seed = int | np.random.Generator | np.random.SeedSequence | None

FAR = 1e6  # a run has diverged once it is this many boxes from the target


class Batch(NamedTuple):
    """Some runs, after a stretch of steps."""

    points: Array
    streams: Words
    status: NDArray[np.int8]
    taken: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Job:
    recipe: Recipe
    start: Array
    eta: float
    target: Target
    delta: float  # negative when there is no target to stop at
    far: float

    @classmethod
    def of(cls, oracle: Oracle, start: Place, eta: float, delta: float | None, targets: Targets) -> "Job":
        landscape = require_oracle(oracle)
        point, eta = landscape._locate(start), _inputs.positive(eta, "The step size eta")
        far = FAR * float(landscape._widths.max())
        if delta is None:
            return cls(oracle._recipe(), point, eta, Target(point[None], np.zeros((1, 1, 1)), np.zeros(1)), -1.0, far)
        target, delta = checked_goal(landscape, point, eta, delta, targets)
        return cls(oracle._recipe(), point, eta, target, delta, far)

    def advance(self, points: Array, streams: Words, steps: int, record: Array | None = None, every: int = 1) -> Batch:
        """Continue some runs. The arguments are left as they were, so an executor may safely repeat the call."""
        points, streams = np.array(points), np.array(streams)
        kind, program, *arrays, number = self.recipe
        recipe = (kind, program.address, *(np.array(a, order="C") for a in arrays), float(number))
        goal = (*(np.array(a) for a in self.target), self.delta, self.far)
        record = np.empty((0, len(self.start))) if record is None else record
        return Batch(points, streams, *kernel.advance(recipe, goal, self.eta, points, streams, steps, record, every))


def checked_goal(
    landscape: Landscape, start: Array, eta: float, delta: float, targets: Targets
) -> tuple[Target, float]:
    delta, components = _inputs.positive(delta, "The tolerance delta"), landscape._targets(targets)
    target = Target.of(components)
    if target.distance(start) <= delta:
        raise GCTutorError(
            f"The start {coordinates(start)} is already within delta = {delta:g} of the target "
            f"({listing(c.name for c in components)}), so the hitting time is 0. Start elsewhere."
        )
    curvature = np.linalg.eigvalsh(landscape.hessian(target.centers))[:, -1].min()
    if eta * curvature >= 2:
        warn(
            f"The step size {eta:g} is unstable: the curvature at the target is {curvature:.3g}, "
            f"so SGD can settle there only if eta < {2 / curvature:.3g}."
        )
    return target, delta


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise GCTutorError(f"rng must be a whole number from 0 up, or a NumPy Generator, not {rng!r}.") from None


def new_streams(rng: Seed, runs: int) -> Words:
    """A stream for each run. Asking for more runs leaves the earlier ones as they were."""
    return generator(rng).integers(2**64, size=(runs, 4), dtype=np.uint64)
