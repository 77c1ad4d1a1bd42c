"""The diffusion that SGD approaches as η → 0, in the plane, as a walk between neighbouring grid points.

The limit is dX = −∇f(X) dt + √(2D) dW, with D = ησ²/2 along each axis of the noise. A hop of length h has the rate

    D/h² × exp(−(rise of f to the hop's midpoint) / D).

Under isotropic noise this walk has exactly the diffusion's equilibrium, so it needs only a point or two to a well.
But it slides down steep slopes too fast. Where the descent or the start's exact height counts, the rates are those of
Scharfetter and Gummel, D/h² × z/(e^z − 1) with z the whole rise over D. They have the same equilibrium and the right
speed, and need more points to a well.

References
----------
Scharfetter and Gummel (1969), Large-signal analysis of a silicon Read diode oscillator, IEEE Transactions on Electron
Devices 16, 64–77.
Shortley and Weller (1938), The numerical solution of Laplace's equation, Journal of Applied Physics 9, 334–348.
Siegmund (1979), Corrected diffusion approximations in certain random walk problems, Advances in Applied Probability
11, 701–719.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, product

import numpy as np
from scipy.special import exprel

from gctutor.core.geometry import grid
from gctutor.core.inputs import Array
from gctutor.solver.chain import REFINEMENT, Chain
from gctutor.solver.gth import Band, require_affordable
from gctutor.solver.lattice import Lattice
from gctutor.solver.problem import MARGIN, Problem

_SIEGMUND = 0.5826  # −ζ(1/2)/√(2π): to a Gaussian walk, a boundary is this many steps further away
_STIFFNESS_ERROR = 0.5  # in ln E[τ], per unit of η × curvature. Against SGD's own chain it was mostly below 0.3
_SHORT_TIME = 100  # relaxation times of the target's well: in a longer time the descent is only a few percent of it
_LEAST_POINTS = 50  # along an axis of the first grid, so that it resolves f however hot the noise is
_WIDENING = 1.6  # each trial region is at most this many times as high as the last, so as not to overshoot


class Diffusion:
    """The limit's chains for one problem. Making this solves the coarsest, to choose between the two kinds of rate."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        box = problem.extent(problem.noise_axes)
        counts = self._least_counts(box)
        self._order = np.argsort(-counts)  # the shorter axis goes last, since its length is the width of the band
        self._axes = problem.noise_axes[:, self._order]
        self._box = box[self._order]
        self._counts = counts[self._order]
        self._require_affordable(REFINEMENT)

        self._scharfetter_gummel = False
        self.coarsest = self._chain(1, problem.delta)
        if self._descent_counts():
            self._scharfetter_gummel = True
            self.coarsest = self._chain(1, problem.delta)

    def chains(self) -> Iterator[Chain]:
        """On finer and finer grids."""
        yield self.coarsest
        for level in count(1):
            yield self._chain(REFINEMENT**level, self._problem.delta)

    def error(self) -> float:
        """An estimate of how far the limit's ln E[τ] lies from that of SGD, whose steps are finite."""
        problem = self._problem
        step = problem.eta * float(np.sqrt(problem.variances(problem.target.centers).max()))
        if problem.delta < 0.999 * step:
            return np.inf

        # Finite steps can jump over the target's edge, as if it were smaller.
        with_smaller_target = self._chain(1, problem.delta - _SIEGMUND * step).log_mean_times(problem.starts)
        from_edge = np.abs(with_smaller_target - self.coarsest.log_mean_times(problem.starts))
        # SGD's equilibrium has a further term |∇f|²/2σ², which shows where the start is on a slope.
        steps = problem.eta * np.sqrt(problem.variances(problem.starts))[:, self._order]
        from_slope = ((self._slopes() * steps) ** 2).sum(axis=1) / 8
        # The limit ignores terms in η × curvature.
        curvatures = np.linalg.eigvalsh(problem.oracle.landscape.hessian(problem.landmarks))
        from_stiffness = _STIFFNESS_ERROR * problem.eta * np.abs(curvatures).max()
        return float(np.quantile(from_edge + from_slope, 0.9, method="higher") + from_stiffness)

    def _chain(self, fineness: float, delta: float) -> Chain:
        self._require_affordable(fineness)
        problem = self._problem
        h = np.ptp(self._box, axis=1) / np.floor(fineness * self._counts)
        lattice = Lattice.over(self._axes, self._box, h)
        x, shape = lattice.points, lattice.used.shape
        heights = problem.oracle.landscape(x)
        gap = problem.target.distance(x) - delta
        outside = gap > 0

        rates, absorbed = np.zeros((len(x), 4)), np.zeros(len(x))
        offsets = np.array([-shape[1], shape[1], -1, 1])
        for kind, (axis, sign) in enumerate(product((0, 1), (-1, 1))):
            hop = sign * h[axis] * self._axes[:, axis]
            gap_after = problem.target.distance(x + hop) - delta
            arrives = outside & (gap_after <= 0)
            # A hop into the target stops at its edge (Shortley and Weller), so the target's size is not rounded.
            length = np.ones(len(x))
            length[arrives] = np.maximum(gap[arrives] / (gap - gap_after)[arrives], 1e-6)
            rate = self._diffusivity(x, axis) / (h[axis] ** 2 * length)
            rate *= self._slope_factor(x, heights, length[:, None] * hop, axis)
            at_wall = lattice.cells[:, axis] == (0 if sign < 0 else shape[axis] - 1)
            rate[at_wall] = 0
            rates[:, kind] = rate * (outside & ~arrives)
            absorbed += rate * arrives
        absorbed[~outside] = 1 / problem.eta  # so that these points count one step, and their logarithm is zero

        total = rates.sum(axis=1) + absorbed
        steps_waited = 1 / (problem.eta * total)
        return Chain(lattice, Band(rates / total[:, None], offsets), absorbed / total, steps_waited)

    def _diffusivity(self, x: Array, axis: int) -> Array:
        return self._problem.eta / 2 * self._problem.variances(x)[:, self._order[axis]]

    def _slope_factor(self, x: Array, heights: Array, hops: Array, axis: int) -> Array:
        """By how much the slope speeds or slows each hop."""
        reach = hops if self._scharfetter_gummel else hops / 2
        rise = self._problem.oracle.landscape(x + reach) - heights
        z = rise / self._diffusivity(x + reach / 2, axis)
        if self._scharfetter_gummel:
            return 1 / exprel(np.minimum(z, 600))
        return np.exp(np.clip(-z, -300, 300))

    def _descent_counts(self) -> bool:
        """Whether the time is so short, or changes so fast with the start, that the speed of sliding matters."""
        problem = self._problem
        if problem.start is None:
            return False
        curvature = np.linalg.eigvalsh(problem.oracle.landscape.hessian(problem.target.centers)).max()
        relaxation_steps = 1 / (problem.eta * max(curvature, 1e-100))
        is_short = self.coarsest.log_mean_times(problem.start) < np.log(_SHORT_TIME * relaxation_steps)
        change_per_cell = self._slopes() * np.ptp(self._box, axis=1) / self._counts
        return bool(is_short or np.abs(change_per_cell).max() > 1)

    def _slopes(self) -> Array:
        """The gradient of ln E[τ] at the starts, along the grid's axes, by central differences."""
        log_times, x = self.coarsest.log_mean_times, self._problem.starts[:, None]
        h = np.ptp(self._box, axis=1) / self._counts / 2
        hops = (self._axes * h).T
        return (log_times(x + hops) - log_times(x - hops)) / (2 * h)

    def _least_counts(self, box: Array) -> Array:
        """Enough points along each axis to resolve the target, and the spread of SGD in each well."""
        problem, axes = self._problem, self._problem.noise_axes
        hessians = problem.oracle.landscape.hessian(problem.landmarks)
        curvatures = np.abs(((hessians @ axes) * axes).sum(axis=-2))
        spreads = np.sqrt(problem.eta / 2 * problem.variances(problem.landmarks) / np.maximum(curvatures, 1e-100))
        spacing = np.minimum(1.2 * spreads.min(axis=0), problem.delta)
        return np.maximum(np.ptp(box, axis=1) / spacing, _LEAST_POINTS)

    def _require_affordable(self, fineness: float) -> None:
        counts = fineness * self._counts
        require_affordable(counts.prod(), counts[1], counts[1])


def with_detours(problem: Problem) -> Problem:
    """Raise the region's ceiling for noise that is not the same everywhere and in every direction.

    The best way out may then climb above every pass. Rising by df costs at least df/T in the exponent, where T is ηΣ/2
    along the gradient, at its hottest at that height. No way out climbs so high that this exceeds ln E[τ], of which a
    coarse trial gives an estimate.
    """
    if problem.noise.sigma is not None:
        return problem
    top = problem.ceiling(0, problem.landmarks)
    wells = [c.value for c in problem.oracle.landscape.critical_components if c.kind == "minimum"]
    bottom = max([value for value in wells if value <= top], default=top)
    heights, costs = _least_costs(problem, problem.extent(problem.noise_axes), bottom)
    while True:
        cell = np.ptp(problem.extent(problem.noise_axes), axis=1).min() / _LEAST_POINTS
        trial = Diffusion(replace(problem, delta=max(problem.delta, cell)))
        log_time = trial.coarsest.log_mean_times(problem.starts).max()
        needed = float(np.interp(log_time, costs, heights))
        ceiling = problem.ceiling(MARGIN, problem.landmarks)
        problem = replace(problem, height=min(needed, bottom + _WIDENING * (ceiling - bottom)))
        if needed <= ceiling:
            return problem


def _least_costs(problem: Problem, box: Array, bottom: float) -> tuple[Array, Array]:
    """Heights from `bottom` to the rim of a box thrice as wide, and a lower bound on the exponent of reaching each."""
    f, axes = problem.oracle.landscape, problem.noise_axes
    middle = box.mean(axis=1, keepdims=True)
    inner = grid(box, (80, 80)) @ axes.T
    outer = grid(middle + 3 * (box - middle), (80, 80)) @ axes.T
    rim = np.nanmin(f(np.vstack([outer[0], outer[-1], outer[:, 0], outer[:, -1]])))
    x = np.vstack([inner.reshape(-1, 2), outer.reshape(-1, 2)])
    x = x[f(x) <= max(rim, problem.ceiling(MARGIN, problem.landmarks))]
    x = x[np.argsort(f(x))]

    squares = (f.gradient(x) @ axes) ** 2 + 1e-300
    temperatures = problem.eta / 2 * (squares * problem.variances(x)).sum(axis=1) / squares.sum(axis=1)
    hottest = np.maximum.accumulate(temperatures)
    heights = np.maximum(f(x), bottom)
    return heights, np.cumsum(np.diff(heights, prepend=bottom) / hottest)
