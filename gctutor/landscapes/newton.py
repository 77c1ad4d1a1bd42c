"""Newton's method for ∇f = 0, from many starts at once, in coordinates where the box is the unit cube."""

from typing import TYPE_CHECKING

import numpy as np

from gctutor._inputs import Array, Mask
from gctutor.landscapes.sampling import spread

if TYPE_CHECKING:
    from gctutor.landscapes.landscape import Landscape


def norm(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


class UnitLandscape:
    """A landscape rescaled so that its box is the unit cube and its typical slope is one.

    Every tolerance of the search is stated in these units, so no result depends on the scale of x or of f.
    """

    def __init__(self, landscape: "Landscape") -> None:
        self.landscape, self.dim = landscape, landscape.dim
        self.low, self.widths = landscape.box[:, 0], landscape._widths
        self.cube = np.tile([0.0, 1.0], (self.dim, 1))
        slopes = np.abs(landscape.gradient(spread(landscape.box, 512, skip=1)) * self.widths).max(axis=1)
        self.slope = float(np.median(slopes[slopes > 1e-12 * slopes.max()])) if slopes.any() else 1.0

    def point(self, u: Array) -> Array:
        return self.low + u * self.widths

    def unit(self, x: Array) -> Array:
        return (x - self.low) / self.widths

    def gradient(self, u: Array) -> Array:
        return self.landscape.gradient(self.point(u)) * (self.widths / self.slope)

    def hessian(self, u: Array) -> Array:
        return self.landscape.hessian(self.point(u)) * (np.outer(self.widths, self.widths) / self.slope)

    def roots(self, starts: Array, reach: float = 0.1) -> tuple[Array, Mask]:
        """Where Newton's method goes from each start, in steps of at most `reach`, and whether that is a root."""
        best, found = starts.copy(), np.zeros(len(starts), bool)
        smallest, stalled = np.full(len(starts), np.inf), np.zeros(len(starts), int)
        active, u = np.arange(len(starts)), starts
        with np.errstate(all="ignore"):
            for iteration in range(160):  # convergence to a flat root is only linear
                gradient = self.gradient(u)
                size = norm(gradient)
                better = size < smallest[active]
                best[active[better]], smallest[active[better]] = u[better], size[better]
                stalled[active] = np.where(better, 0, stalled[active] + 1)
                step = newton_step(self.hessian(u), gradient)
                length = norm(step)
                u = u - step * np.minimum(1, reach / np.maximum(length, 1e-300))[:, None]
                settled = (length < (1e-12 if iteration < 159 else 1e-6)) & (size < 1e-6)
                best[active[settled]] = u[settled]
                rounding = (stalled[active] >= 6) & (smallest[active] < 1e-13)
                found[active[settled | rounding]] = True
                lost = ~(np.abs(u - 0.5) < 0.7).all(axis=1) | (stalled[active] >= 6)
                lost |= (iteration >= 30) & (size > 1e-6)
                keep = np.flatnonzero(~(settled | lost))
                active, u = active[keep], u[keep]
                if len(active) == 0:
                    break
        return best, found

    def is_regular(self, roots: Array) -> Mask:
        """Whether each root is isolated with an invertible Hessian, which then predicts the gradient nearby."""
        curvatures, axes = np.linalg.eigh(np.nan_to_num(self.hessian(roots)))
        regular = np.abs(curvatures).min(axis=1) > 1e-10 * np.abs(curvatures).max(axis=1)
        for step in (1e-8, -1e-8):
            slopes = self.gradient(roots[:, None] + step * np.swapaxes(axes, 1, 2))
            along = np.einsum("nki,nik->nk", slopes, axes) / step
            regular &= (np.abs(along - curvatures) < 0.05 * np.abs(curvatures)).all(axis=1)
        return regular


def newton_step(hessian: Array, gradient: Array, flat: float = 1e-13) -> Array:
    """The Hessian's pseudo-inverse times the gradient. Curvatures below `flat` times the largest are left out."""
    usable = np.isfinite(hessian.sum(axis=(1, 2)))
    curvatures, axes = eigh(np.where(usable[:, None, None], hessian, 0))
    along = np.einsum("nik,ni->nk", axes, gradient)
    # A very flat direction still counts while the slope along it is real, as for x^8 + y^2 near the origin.
    curved = np.abs(curvatures) > flat * np.abs(curvatures).max(axis=1, keepdims=True)
    curved |= np.abs(along) < 1e-3 * np.abs(curvatures) * (np.abs(along) > 1e-3 * norm(along)[:, None]) * (flat < 1e-9)
    return np.einsum("nik,nk->ni", axes, np.divide(along, curvatures, out=np.zeros_like(along), where=curved))


def eigh(matrices: Array) -> tuple[Array, Array]:
    """`numpy.linalg.eigh` for a stack of matrices. The closed form for 2×2 is what keeps the lab responsive."""
    if matrices.shape[-1] != 2:
        return tuple(np.linalg.eigh(matrices))  # type: ignore[return-value]
    a, b, c = matrices[:, 0, 0], matrices[:, 0, 1], matrices[:, 1, 1]
    with np.errstate(all="ignore"):
        ratio = (c - a) / (2 * b)
        tangent = np.where(b == 0, 0, np.copysign(1, ratio) / (np.abs(ratio) + np.hypot(1, ratio)))
    cosine = 1 / np.hypot(1, tangent)
    sine = tangent * cosine
    values = np.stack([a - tangent * b, c + tangent * b], axis=-1)  # not sorted
    return values, np.stack([cosine, sine, -sine, cosine], axis=-1).reshape(-1, 2, 2)
