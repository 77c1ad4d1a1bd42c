"""The two Gaussians between which the paper's Section 5 places a noise, estimated from samples of the box."""

import numpy as np

from gctutor.core.geometry import directions, flat, norm, spread
from gctutor.core.inputs import Array
from gctutor.oracles.base import Oracle, law_of


def variance_proxies(oracle: Oracle) -> Array:
    """For ever larger ‖p‖, the least σ² with H(x, p) + ⟨p, ∇f⟩ ≤ σ²‖p‖²/2 (Assumption 2c)."""
    landscape, law = oracle.landscape, law_of(oracle)
    x = np.vstack([spread(landscape.box, 32), *(c.point for c in landscape.critical_components[:32])])
    p = np.geomspace(0.03, 100, 36)[:, None, None] * directions(landscape.dim, 16) / law.scale
    drifts = (p * landscape.gradient(x)[:, None, None]).sum(axis=-1)
    return (2 * (law.table(x, flat(p)).reshape(drifts.shape) + drifts) / norm(p) ** 2).max(axis=(0, 2))


def reversing_variances(oracle: Oracle) -> tuple[Array, Array]:
    """Along the connecting orbits: the slope, and the σ² with L(x, ∇f) = 2‖∇f‖²/σ² (Assumption 4)."""
    landscape = oracle.landscape
    points = np.vstack([orbit.points for orbit in landscape.orbits] or [spread(landscape.box, 64, skip=1)])
    points = points[:: len(points) // 2000 + 1]
    slopes = norm(gradient := landscape.gradient(points))
    sloping = slopes > 1e-3 * slopes.max()
    return slopes[sloping], 2 * slopes[sloping] ** 2 / oracle.lagrangian(points[sloping], gradient[sloping])
