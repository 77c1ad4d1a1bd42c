"""What the solver is asked, and the part of space in which it has to look."""

from dataclasses import dataclass

import numpy as np

from gctutor._inputs import Array
from gctutor.errors import GCTutorError
from gctutor.experiments.target import Target
from gctutor.landscapes.sampling import grid
from gctutor.oracles.base import Oracle

_MARGIN = 18  # SGD is followed this many temperatures above the highest point that matters


@dataclass(frozen=True, eq=False)
class Problem:
    oracle: Oracle
    eta: float
    delta: float
    target: Target
    starts: Array  # points that the grid has to cover

    @property
    def landmarks(self) -> Array:
        return np.vstack([c.points for c in self.oracle.landscape.critical_components])

    def extent(self, axes: Array) -> Array:
        """A box, in coordinates along the columns of `axes`, whose walls SGD hardly ever feels."""
        landscape, landmarks = self.oracle.landscape, self.landmarks
        temperature = self.eta * np.linalg.eigvalsh(self.oracle.covariance(landmarks)).max() / 2
        ceiling = landscape(landmarks).max() + _MARGIN * temperature
        needed = np.vstack([landmarks, self.starts]) @ axes
        box = np.column_stack([needed.min(axis=0) - self.delta, needed.max(axis=0) + self.delta])
        for _ in range(400):
            faces = landscape(grid(box, (101,) * landscape.dim) @ axes.T)
            low = np.array([[np.take(faces, end, axis).min() < ceiling for end in (0, -1)] for axis in range(len(box))])
            if not low.any():
                return box
            box += low * np.array([-0.01, 0.01]) * np.ptp(box, axis=1, keepdims=True)
        raise GCTutorError(
            "f does not rise enough far from its wells to hold SGD in, so the solver has no region to use."
        )
