"""The action of a path, and the path of least action between two points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gctutor import _inputs
from gctutor._display import coordinates
from gctutor._inputs import Array
from gctutor.errors import GCTutorError, warn
from gctutor.landscapes.components import Component
from gctutor.landscapes.flow import Flow
from gctutor.landscapes.landscape import Landscape, Place
from gctutor.landscapes.newton import norm
from gctutor.oracles.base import Oracle, require_oracle
from gctutor.theory.costs import nearest_pair
from gctutor.theory.lattice import Lattice
from gctutor.theory.relaxation import TOLERANCE, relax

MAX_CORNERS = 100_000


@dataclass(frozen=True, eq=False)
class Path:
    """The result of `least_action_path`: `points` of shape (n, dim), their `action`, and whether it `converged`."""

    points: Array
    action: float
    converged: bool

    def __repr__(self) -> str:
        ends = f"from {coordinates(self.points[0])} to {coordinates(self.points[-1])}"
        return f"Path {ends} with action {self.action:.4g} ({'converged' if self.converged else 'NOT converged'})"


def action(oracle: Oracle, points: ArrayLike, times: ArrayLike | None = None) -> float:
    """The action ∫ L(γ, γ') dt of the path that runs straight from each of `points` to the next.

    `times` gives the flow time at each point. Without it, the path is followed at whatever speeds cost least.
    """
    corners = _inputs.vectors(points, require_oracle(oracle).dim, "points")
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
            move = oracle._move(x, np.broadcast_to(chords[leg], x.shape))
        total = np.inf if move.forced.any() else (shares * move.cost).sum()
    else:
        durations = np.diff(np.atleast_1d(_inputs.array(times, "times")))
        if durations.shape != (len(chords),) or not (np.isfinite(durations) & (durations > 0)).all():
            raise GCTutorError("times must be increasing, with one for each point.")
        total = (shares * durations[leg] * oracle.lagrangian(x, (chords / durations[:, None])[leg])).sum()
    if np.isnan(total):
        raise GCTutorError("The action could not be worked out: f or the noise is not defined all along this path.")
    return float(total)


def least_action_path(oracle: Oracle, start: Place, end: Place) -> Path:
    """The likeliest way from `start` to `end`, over all routes and speeds. Its action is the quasipotential.

    Several first guesses are relaxed and the best is kept: the straight line, arcs to either side, and the best
    route over a grid (in two dimensions) or the gradient flows from both ends (in more). Warns if it did not
    converge, or if the noise is too weak for every path that was tried.
    """
    landscape = require_oracle(oracle)
    a, b = _ends(landscape, start, end)
    if np.array_equal(a, b):
        return Path(_inputs.frozen(np.array([a, b])), 0.0, True)
    candidates = relax(oracle, _guesses(oracle, a, b), rivals=True)
    best = min(candidates, key=lambda path: path.action * (1 + 2 * TOLERANCE * (not path.converged)))
    if not best.converged:
        warn(f"The search for the least-action path did not converge. Its action, {best.action:.4g}, may be too high.")
    elif np.isinf(best.action):
        warn("Every path tried is too steep for this noise: the cost is infinite, and Assumption 3 fails.")
    return Path(_inputs.frozen(best.points), best.action, best.converged)


def _ends(landscape: Landscape, start: Place, end: Place) -> tuple[Array, Array]:
    """A curve or surface of critical points is entered or left at its nearest point; moving along it is free."""
    sets = []
    for place, what in [(start, "The start"), (end, "The end")]:
        place = landscape[place] if isinstance(place, str) else place
        sets.append(place.points if isinstance(place, Component) else landscape._locate(place, what)[None])
    return nearest_pair(*sets)


def _guesses(oracle: Oracle, a: Array, b: Array) -> list[Array]:
    landscape, t = oracle.landscape, np.linspace(0, 1, 33)[:, None]
    guesses = [a + t * (b - a)]
    if landscape.dim == 1:
        return guesses
    sideways = np.linalg.svd((b - a)[None])[2][1:] * norm(b - a)
    guesses += [guesses[0] + t * (1 - t) * way for way in (*sideways, *-sideways)]
    if landscape.dim == 2:
        box = np.column_stack(
            [np.min([landscape.box[:, 0], a, b], axis=0), np.max([landscape.box[:, 1], a, b], axis=0)]
        )
        return [*guesses, Lattice(oracle, box, 49, a).routes(b[None])[0]]
    nudges = 1e-3 * (b - a)
    _, (down, up) = Flow(landscape, ()).paths(np.array([a + nudges, b - nudges]))
    return [*guesses, np.vstack([a, down, up[::-1], b])]
