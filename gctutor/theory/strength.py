"""How firmly the target holds SGD once it has arrived."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gctutor.core.geometry import directions, norm
from gctutor.landscapes.landscape import Landscape, require_census, require_landscape
from gctutor.landscapes.target import Targets, targets_of


class Strength(NamedTuple):
    """How firmly the target holds SGD. The result of `attracting_strength`.

    Attributes
    ----------
    value : float
        The attracting strength μR².
    mu, radius : float
        The μ and R that give it.

    Examples
    --------
    >>> import gctutor as gc
    >>> strength = gc.attracting_strength(gc.landscapes.double_well())
    >>> round(strength.mu, 1), round(strength.radius, 1)
    (2.3, 0.7)
    """

    value: float
    mu: float
    radius: float


def attracting_strength(landscape: Landscape, targets: Targets = None) -> Strength:
    """How firmly the target holds SGD once it has arrived.

    It is the largest μR² such that, within R of the target Q,

    .. math:: ⟨∇f(x), x - x^*⟩ ≥ μ ‖x - x^*‖^2

    where x* is the point of Q nearest x. It is estimated along rays from Q, for R up to the diagonal of the box.

    Parameters
    ----------
    landscape : Landscape
        The function f, in up to six dimensions.
    targets : str or list of str, optional
        The critical components that make up the target Q. By default, the global minima.

    Returns
    -------
    Strength
        The `value` μR², with its `mu` and `radius`.

    Examples
    --------
    >>> import gctutor as gc
    >>> round(gc.attracting_strength(gc.landscapes.double_well()).value, 2)
    1.01
    """
    require_census(require_landscape(landscape), "The attracting strength")
    samples = np.vstack([c.points for c in targets_of(landscape, targets)])
    origins = samples[:: len(samples) // 16 + 1]
    rays = directions(landscape.dim, 2000 // len(origins))
    radii = norm(np.ptp(landscape.box, axis=1)) * np.geomspace(0.01 if len(samples) > 100 else 1e-3, 1, 400)
    tree, mus = KDTree(samples), []
    for radius in radii:
        x = (origins[:, None] + radius * rays).reshape(-1, landscape.dim)
        distance, nearest = tree.query(x)
        ratios = (landscape.gradient(x) * (x - samples[nearest])).sum(axis=1) / np.maximum(distance, 1e-150) ** 2
        mus.append(np.nan_to_num(ratios[distance > 0.98 * radius], nan=0).min(initial=np.inf))
    mu = np.maximum(np.minimum.accumulate(mus), 0)
    best = int(np.argmax(mu * radii**2))
    return Strength(float(mu[best] * radii[best] ** 2), float(mu[best]), float(radii[best]))
