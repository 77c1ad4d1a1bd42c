"""The action of a path, and the path of least action between two points."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gctutor.core import inputs
from gctutor.core.display import coordinates
from gctutor.core.errors import GCTutorError, warn
from gctutor.core.geometry import norm
from gctutor.core.inputs import Array
from gctutor.landscapes.components import Component
from gctutor.landscapes.landscape import Place, locate
from gctutor.oracles.base import Oracle, law_of, require_oracle
from gctutor.oracles.laws.local import SOFTENING
from gctutor.theory.routes.costs import Costs
from gctutor.theory.routes.explored.climbs import costs_for
from gctutor.theory.routes.explored.treks import Trek, journeys_from
from gctutor.theory.routes.journeys import in_doubt, warn_of_doubt
from gctutor.theory.routes.skeleton import Skeleton, is_unbiased

MAX_CORNERS = 100_000


@dataclass(frozen=True, eq=False)
class Path:
    """The likeliest way between two points. The result of `least_action_path`.

    Attributes
    ----------
    points : ndarray, shape (n, dim)
        The corners of the path, from the start to the end.
    action : float
        Its action. Above two dimensions this is an upper bound on the least.
    converged : bool
        Whether the search settled.

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> path = gc.least_action_path(oracle, "p3", "p2")
    >>> round(path.action, 3), path.converged
    (0.061, True)
    """

    points: Array
    action: float
    converged: bool

    def __repr__(self) -> str:
        ends = f"from {coordinates(self.points[0])} to {coordinates(self.points[-1])}"
        state = "converged" if self.converged else "NOT converged"
        if self.points.shape[1] > 2:
            state += "; above two dimensions the search is local, so this is an upper bound"
        return f"Path {ends} with action {self.action:.4g} ({state})"


def action(oracle: Oracle, points: ArrayLike, times: ArrayLike | None = None) -> float:
    r"""The action of a path: SGD follows it with probability about exp(−action/η).

    .. math:: S[γ] = \int L(γ(t), γ'(t)) \, dt

    Parameters
    ----------
    oracle : Oracle
        The landscape with its noise.
    points : array_like, shape (n, dim)
        From 2 to 100,000 corners. The path runs straight from each to the next.
    times : array_like, shape (n,), optional
        The flow time (η × steps) at each point. Without it, the path is followed at whatever speeds cost least.

    Returns
    -------
    float
        The action. It is infinite if the noise cannot drive SGD along the path.

    See Also
    --------
    least_action_path, Oracle.lagrangian

    Examples
    --------
    A climb costs 2Δf/σ² at the best speeds, and more in a hurry:

    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> round(gc.action(oracle, [[0.9], [0.1]]), 3)
    0.06
    >>> round(gc.action(oracle, [[0.9], [0.1]], times=[0, 0.1]), 3)
    0.16
    """
    corners = inputs.vectors(points, require_oracle(oracle).dim, "points")
    if corners.ndim != 2 or not 2 <= len(corners) <= MAX_CORNERS or not np.isfinite(corners).all():
        raise GCTutorError(f"A path is a list of 2 to {MAX_CORNERS:,} points with finite coordinates.")
    chords = np.diff(corners, axis=0)
    # Each leg is cut into pieces, about a thousand in all, with two Gauss points in each.
    pieces = np.ceil(1000 * norm(chords) / (norm(chords).sum() or 1)).astype(int) + 1
    leg = np.repeat(np.arange(len(chords)), pieces)
    within = np.arange(len(leg)) - (np.cumsum(pieces) - pieces)[leg]
    fractions = (within + np.array([[0.5 - 12**-0.5], [0.5 + 12**-0.5]])) / pieces[leg]
    x, shares = corners[leg] + fractions[..., None] * chords[leg], 0.5 / pieces[leg]
    if times is None:
        with np.errstate(all="ignore"):
            variance = (
                np.nanmedian(np.trace(oracle.covariance(x[0, ::16]), axis1=1, axis2=2)) or law_of(oracle).scale ** 2
            )
            move = law_of(oracle).move(x, chords[leg], SOFTENING * variance)
        total = np.inf if (move.aid > 1e-4 * np.sqrt(variance)).any() else (shares * move.cost).sum()
    else:
        durations = np.diff(np.atleast_1d(inputs.array(times, "times")))
        if durations.shape != (len(chords),) or not (np.isfinite(durations) & (durations > 0)).all():
            raise GCTutorError("times must be increasing, with one for each point.")
        total = (shares * durations[leg] * oracle.lagrangian(x, (chords / durations[:, None])[leg])).sum()
    if np.isnan(total):
        raise GCTutorError("The action could not be worked out: f or the noise is not defined all along this path.")
    return float(total)


def least_action_path(oracle: Oracle, start: Place, end: Place) -> Path:
    r"""The likeliest way from one point to another, over all routes and speeds.

    .. math:: B(x, y) = \inf \{S[γ] : γ \text{ leads from } x \text{ to } y\}

    In one and two dimensions the search is global. Above that it starts from several guesses, and the action is an
    upper bound.

    Parameters
    ----------
    oracle : Oracle
        The landscape with its noise.
    start, end : str, Component or array_like
        Each is a point, or a critical component or its name.

    Returns
    -------
    Path
        Its action is the quasipotential B(start, end).

    Warns
    -----
    GCTutorWarning
        If the search did not converge, or if the noise is too weak for every path.

    See Also
    --------
    action, quasipotential, escape_paths, plots.paths

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> gc.least_action_path(oracle, "p3", "p1")
    Path from (0.9671) to (-1.03) with action 0.06095 (converged)
    """
    landscape = require_oracle(oracle)
    costs = costs_of(oracle)
    a, b = (site(costs, place, what) for place, what in [(start, "The start"), (end, "The end")])
    if np.ndim(a) == np.ndim(b) and np.array_equal(a, b):
        return Path(inputs.frozen(np.array([locate(landscape, start)] * 2)), 0.0, True)
    points, least, low = (journeys := journeys_from(costs, a)).path(b)
    warn_of_doubt(least, low, "the action")
    if np.isinf(low) and isinstance(journeys, Trek) and not journeys.confinement.is_everything:
        name = costs.skeleton.components[a].name if isinstance(a, int) else "the start"
        warn(f"The cost is infinite, since the end is out of reach: {journeys.confinement.explain(name)}.")
    elif np.isinf(low) and landscape.dim > 2:
        warn("Every path tried is too steep for this noise. Above two dimensions that does not prove there is none.")
    elif np.isinf(low):
        warn("Every path is too steep for this noise: the cost is infinite, and Assumption 3 fails.")
    return Path(inputs.frozen(points if len(points) > 1 else points[[0, 0]]), least, not in_doubt(least, low))


def costs_of(oracle: Oracle) -> Costs:
    """Paths need no census of critical points, though they gain from one."""
    if is_unbiased(oracle):
        with suppress(GCTutorError):
            return costs_for(Skeleton(oracle))
    return Costs(Skeleton(oracle, census=False))


def site(costs: Costs, place: Place, what: str) -> int | Array:
    """The index of a component, or else an ordinary point."""
    landscape = costs.skeleton.landscape
    component = landscape[place] if isinstance(place, str) else place
    if isinstance(component, Component) and component in costs.skeleton.components:
        return costs.skeleton.components.index(component)
    return locate(landscape, place, what)
