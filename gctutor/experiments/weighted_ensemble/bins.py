"""The bins of a weighted ensemble, which sort the walkers by how far out of their well they are.

Any bins give the right flux on average. Good ones give it with little variance: the walkers in a bin should be about
equally likely to escape, and each bin should be likely enough to refill the next.

`HeightBins` use f as the progress coordinate. In many dimensions f says little, since most of it is jitter in stiff
directions. `StringBins` are the Voronoi cells of a string of nodes along each valley that leads out of the well.

References
----------
Zhang, Jasnow and Zuckerman (2010), The "weighted ensemble" path sampling method is statistically exact for a broad
class of stochastic processes and binning procedures, Journal of Chemical Physics 132, 054107.
Adelman and Grabe (2013), Simulating rare events using a weighted ensemble-based string method, Journal of Chemical
Physics 138, 044105.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from scipy.spatial import KDTree

from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import norm
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.landscapes.components import Component
from gctutor.landscapes.landscape import Landscape
from gctutor.landscapes.target import Target
from gctutor.oracles.base import Oracle

_SLIDE = 1.5  # bins that a walker on the steepest slope may slide down in one round: more would undo the resampling
_LONGEST_ROUND = 0.1  # of the slowest relaxation time, so that few walkers cross a pass and return unseen
_TINY = 1e-300  # keeps a divisor from being zero

_BANDS_PER_VARIANCE = 3  # a band ησ²/3 high holds e^(−2/3) of the weight of the one below, which can so refill it
_MOST_BANDS = 120  # up to the highest pass; more would leave too few walkers for each
_RINGS, _RINGS_TO_WELL = 16, 10  # round each pass, and how many of them lie between the well and its nearest pass
_WEAKEST = 0.01  # of the largest variance: rings are never more than ten times longer than wide

_NODES_PER_E = 1.5  # nodes for each factor e by which a climb is unlikely: the same e^(−2/3) from one to the next
_FEWEST_NODES, _MOST_NODES = 10, 80  # up to a pass: enough to follow a bend, and few enough to fill with walkers
_BEYOND = 0.6  # this share of the nodes again go past the pass, evenly spaced, where the descent is not yet sure
_SETTLED = 0.25  # of the far side's length: a walker this near to the next well has arrived in it
_MOST_VALLEYS = 12  # more would leave too few walkers for each
_SHELLS = 4  # of distance from the string, so that ways out which leave the valley get walkers too
_SHELL_WIDTH = 0.35  # of the climb's length, at least: the last shell then begins about one climb's length away
_LAUNCH = 0.02  # of a pass's distance from the well: how far to either side of it the flows begin


class Bins(Protocol):
    count: int  # the bins are numbered from zero up to this
    interval: int  # the steps in one round, from one resampling to the next
    rounds: int  # in the well's slowest relaxation time

    def __call__(self, x: Array) -> Indices:
        """The bin of each point."""


class HeightBins:
    """By nearest pass, by band of height above the well, and by ring of distance before or beyond that pass."""

    def __init__(self, oracle: Oracle, well: Component, eta: float) -> None:
        self._landscape = landscape = oracle.landscape
        orbits = [orbit for orbit in landscape.orbits if orbit.lower == well.name]
        tops = [landscape[orbit.upper] for orbit in orbits]
        points = np.reshape([top.point for top in tops], (-1, landscape.dim))
        curvatures, axes = np.linalg.eigh(landscape.hessian(points))
        passes = np.flatnonzero((curvatures < 0).sum(axis=1) == 1)  # the saddles of index one
        if well.degenerate or len(passes) == 0 or any(top.degenerate for top in tops):
            raise GCTutorError(f"Splitting needs {well.name} and the passes round it to be non-degenerate points.")
        self._passes = points[passes]
        self._crossings = axes[passes, :, 0]

        climbs = np.vstack([orbits[i].points for i in passes])
        slopes = landscape.gradient(climbs)
        covariances = oracle.covariance(climbs)
        variance = np.median(_variances_along(slopes, covariances))
        rise = max(tops[i].value for i in passes) - well.value
        self._floor = well.value
        self._band = max(eta * variance / _BANDS_PER_VARIANCE, rise / _MOST_BANDS)
        self._top_band = int(1.5 * rise / self._band) + 3  # well above the passes: few runs cross at the lowest point

        # Distances count in units of the noise, or the rings would be too wide in the directions where it is weak.
        strengths, directions = np.linalg.eigh(covariances.mean(axis=0))
        relative_strengths = np.maximum(strengths / (strengths[-1] + _TINY), _WEAKEST)
        self._whiten = directions / np.sqrt(relative_strengths)
        self._tree = KDTree(self._passes @ self._whiten)
        self._ring = norm((self._passes - well.point) @ self._whiten).min() / _RINGS_TO_WELL

        self._shape = (len(passes), self._top_band + 1, _RINGS, 2)
        self.count = int(np.prod(self._shape))

        slowest = min(np.linalg.eigvalsh(landscape.hessian(well.point))[0], *-curvatures[passes, 0])
        sliding_steps = max(int(_SLIDE * self._band / (eta * norm(slopes).max() ** 2)), 1)
        self.interval = min(sliding_steps, int(_LONGEST_ROUND / (slowest * eta)) + 1)
        self.rounds = int(1 / (slowest * eta * self.interval)) + 1

    def __call__(self, x: Array) -> Indices:
        band = np.clip((self._landscape(x) - self._floor) / self._band, 0, self._top_band).astype(int)
        distance, nearest = self._tree.query(x @ self._whiten)
        ring = np.minimum(distance / self._ring, _RINGS - 1).astype(int)
        side = ((x - self._passes[nearest]) * self._crossings[nearest]).sum(axis=1) > 0
        return np.asarray(np.ravel_multi_index((nearest, band, ring, side), self._shape))


class StringBins:
    """By nearest node, and by shell of distance from it. A string runs from the well, over a pass, to the next well."""

    def __init__(self, oracle: Oracle, well: Component, eta: float) -> None:
        landscape = oracle.landscape
        valleys = _likely(well, list(_valleys(oracle, well)), eta)
        strings = [_string(valley, eta) for valley in valleys]
        self._origin = well.point
        self._nodes = np.vstack([well.point, *strings]) - well.point
        self.count = len(self._nodes) * _SHELLS

        curvatures, axes = np.linalg.eigh(landscape.hessian(well.point))
        variances = np.diag(axes.T @ oracle.covariance(well.point) @ axes)
        jitter = np.sqrt(eta / 2 * (variances / curvatures).sum())  # SGD's usual distance from the bottom
        self._shell = max(jitter, _SHELL_WIDTH * _length(valleys[0].climb))

        # The last node of each string is in another well.
        self._last_nodes = np.cumsum([len(string) for string in strings])
        self._next_wells = [valley.next_well for valley in valleys]
        self._arrival_radii = [_SETTLED * _length(valley.descent) + 2 * jitter for valley in valleys]

        slowest = min(curvatures[0], *(valley.curvature for valley in valleys))
        spacing = norm(strings[0][0] - well.point)
        steepest = norm(landscape.gradient(valleys[0].climb)).max()
        duration = min(_SLIDE * spacing / steepest, _LONGEST_ROUND / slowest)
        self.interval = max(int(duration / eta), 1)
        self.rounds = int(1 / (slowest * eta * self.interval)) + 1

    def __call__(self, x: Array) -> Indices:
        distance, node = self._nearest(x)
        shell = np.minimum(distance / self._shell, _SHELLS - 1).astype(int)
        return node * _SHELLS + shell

    def arrivals(self, x: Array) -> Iterator[tuple[str, Mask]]:
        """For each string, the name of the well at its end, and which points have settled there."""
        distance, node = self._nearest(x)
        for name, last, radius in zip(self._next_wells, self._last_nodes, self._arrival_radii, strict=True):
            yield name, (node == last) & (distance < radius)

    def is_astray(self, x: Array) -> Mask:
        """Whether each point is far from every string."""
        distance, _ = self._nearest(x)
        return distance > (_SHELLS - 1) * self._shell

    def _nearest(self, x: Array) -> tuple[Array, Indices]:
        offsets = x - self._origin
        node = (norm(self._nodes) ** 2 - 2 * offsets @ self._nodes.T).argmin(axis=1)
        return norm(offsets - self._nodes[node]), node


class _Valley(NamedTuple):
    """The two lines of steepest descent from a pass."""

    climb: Array  # from the well to the pass
    descent: Array  # from the pass to the next well
    next_well: str
    cost: float  # of the climb, if the noise along it were Gaussian. It only sets the spacing of the nodes
    curvature: float  # across the pass, as a positive number


def _valleys(oracle: Oracle, well: Component) -> Iterator[_Valley]:
    landscape = oracle.landscape
    for point in _saddles_beside(landscape, well):
        curvatures, axes = np.linalg.eigh(landscape.hessian(point))
        nudge = _LAUNCH * norm(point - well.point)
        sides = [np.vstack([point, landscape.flow(point + sign * nudge * axes[:, 0])]) for sign in (1, -1)]
        near, far = sorted(sides, key=lambda side: norm(side[-1] - well.point))
        is_pass = (curvatures < 0).sum() == 1
        if is_pass and norm(near[-1] - well.point) < nudge:
            middles = (near[1:] + near[:-1]) / 2
            variances = _variances_along(np.diff(near, axis=0), oracle.covariance(middles))
            cost = -2 * (np.diff(landscape(near)) / (variances + _TINY)).sum()  # 2 ∫ df / σ²
            yield _Valley(near[::-1], far, landscape.basin(far[-1]), float(cost), float(-curvatures[0]))


def _saddles_beside(landscape: Landscape, well: Component) -> Array:
    """The tops of the orbits into the well. Of a top with mirror images, those that are as near to this well."""
    saddles = [np.empty((0, landscape.dim))]
    for orbit in landscape.orbits:
        top = landscape[orbit.upper]
        if orbit.lower == well.name and not top.degenerate:
            images = Target.of([top]).centers
            distance = norm(orbit.points[0] - orbit.points[-1])
            is_as_near = np.isclose(norm(images - well.point), distance, rtol=_LAUNCH)
            saddles.append(images if len(images) == 1 else images[is_as_near])
    return np.unique(np.vstack(saddles), axis=0)


def _likely(well: Component, valleys: list[_Valley], eta: float) -> list[_Valley]:
    """Those that could matter, with the cheapest way to another well first. The rest may lead to a mirror image."""
    if well.degenerate or not valleys:
        raise GCTutorError(f"Splitting needs {well.name} to be a non-degenerate point, with a known pass beside it.")
    valleys = sorted(valleys, key=lambda valley: valley.cost)
    first = next((valley for valley in valleys if valley.next_well != well.name), valleys[0])
    dearest = 3 * first.cost + 10 * eta  # e¹⁰ times rarer than the first, even if the rough costs are off threefold
    others = [valley for valley in valleys if valley is not first and valley.cost <= dearest]
    return [first, *others][:_MOST_VALLEYS]


def _string(valley: _Valley, eta: float) -> Array:
    """Nodes from just above the well to the next well: evenly spaced to beyond the pass, and then three more."""
    line = np.vstack([valley.climb, valley.descent])
    arc_lengths = np.r_[0, np.cumsum(norm(np.diff(line, axis=0)))]
    count = int(np.clip(_NODES_PER_E * valley.cost / eta, _FEWEST_NODES, _MOST_NODES))
    even = _length(valley.climb) / count * np.arange(1, int((1 + _BEYOND) * count))
    even = even[even < arc_lengths[-1] - _SETTLED * _length(valley.descent)]
    places = np.r_[even, np.linspace(even[-1], arc_lengths[-1], 4)[1:]]
    return np.column_stack([np.interp(places, arc_lengths, coordinate) for coordinate in line.T])


def _variances_along(directions: Array, covariances: Array) -> Array:
    return np.einsum("ni,nij,nj->n", directions, covariances, directions) / (norm(directions) ** 2 + _TINY)


def _length(line: Array) -> float:
    return float(norm(np.diff(line, axis=0)).sum())
