"""The smallest flat set through a point that SGD cannot leave, because every sample's gradient lies along it."""

from dataclasses import dataclass

import numpy as np

from gctutor.core.display import listing
from gctutor.core.geometry import flat, norm
from gctutor.core.inputs import Array, Mask
from gctutor.functions.names import coordinate_names
from gctutor.oracles.laws.law import Law

_NONE = 1e-9  # of the largest: a singular value below this is rounding
_CLEAR = 1e-4  # of the largest: a direction with more than this is known well enough to be stepped along
_PROBES = 12  # random points of the set at which the gradients are tried, from near the origin to far from it
_ON = 1e-6  # of the box: a point this near the set is on it


@dataclass(frozen=True, eq=False)
class Confinement:
    """`basis` has an orthonormal column for each direction of the set. `rank` is that of the noise at `origin`."""

    origin: Array
    basis: Array
    rank: int
    size: float

    @classmethod
    def of(cls, law: Law, origin: Array) -> "Confinement":
        """Adds the directions of the gradients at random points of the set, until they all lie along it."""
        rng, size = np.random.default_rng(0), float(np.ptp(law.landscape.box, axis=1).max())
        reach = np.geomspace(0.01, 0.3, _PROBES)[:, None] * size
        here = law.pushes(origin[None])[0]
        nearby = norm(law.pushes(origin + reach[0] * np.eye(len(origin))[:_PROBES])).max()
        axes, sizes = _span(here)
        if sizes[0] <= _NONE * nearby:
            return cls(origin, axes[:, :0], 0, size)
        rank, basis = int((sizes > _NONE * sizes[0]).sum()), axes[:, sizes > _CLEAR * sizes[0]]
        while basis.shape[1] < len(origin):
            ways = rng.normal(size=(_PROBES, basis.shape[1])) @ basis.T
            pushes = np.nan_to_num(law.pushes(origin + reach * ways / norm(ways)[:, None]), posinf=0, neginf=0)
            pushes = np.concatenate([here[None], pushes])
            axes, sizes = _span(flat(pushes / (norm(pushes).max(axis=1)[:, None, None] + 1e-300)))
            known = basis.shape[1]
            if sizes[known] <= _NONE * sizes[0]:
                break
            basis = axes[:, : max(int((sizes > _CLEAR * sizes[0]).sum()), known + 1)]
        return cls(origin, basis if basis.shape[1] < len(origin) else np.eye(len(origin)), rank, size)

    @property
    def dim(self) -> int:
        return self.basis.shape[1]

    @property
    def is_everything(self) -> bool:
        return self.dim == len(self.origin)

    def holds(self, points: Array) -> Mask:
        offsets = points - self.origin
        return norm(offsets - offsets @ self.basis @ self.basis.T) <= _ON * self.size

    def explain(self, name: str) -> str:
        if self.dim == 0:
            return f"the noise vanishes at {name}"
        kept = listing(self._rules(), 12) or f"SGD in a subspace of dimension {self.dim}"
        return f"the noise at {name} has rank {self.rank} of {len(self.origin)}, and every sample keeps {kept}"

    def _rules(self) -> list[str]:
        """Coordinates that stay fixed, or equal up to sign, such as those of dead or equal hidden units."""
        names, rows = coordinate_names(len(self.origin)), np.column_stack([self.basis, self.origin / self.size])
        left, rules = norm(self.basis) > _ON, []
        if (zero := ~left & (norm(rows) <= _ON)).any():
            rules.append(" = ".join([*(names[i] for i in np.flatnonzero(zero)), "0"]))
        rules += [f"{names[i]} = {self.origin[i]:.4g}" for i in np.flatnonzero(~left & ~zero)]
        for i, row in enumerate(rows):
            opposite = norm(rows + row) <= _ON
            tied = np.flatnonzero(left & (opposite | (norm(rows - row) <= _ON)))
            if left[i] and len(tied) > 1:
                rules.append(" = ".join("−" * bool(opposite[j]) + names[j] for j in tied))
            left[tied] = False
        return rules


def _span(vectors: Array) -> tuple[Array, Array]:
    """Orthonormal columns for all of space, and how far the vectors reach along each, falling."""
    _, sizes, axes = np.linalg.svd(np.vstack([vectors, np.zeros((vectors.shape[1],) * 2)]), full_matrices=False)
    return axes.T, sizes
