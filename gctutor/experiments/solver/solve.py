"""The solver's public face: refine the grid until the answer settles, and say how far to trust it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import RegularGridInterpolator

from gctutor import _inputs
from gctutor._inputs import Array
from gctutor.errors import GCTutorError, warn
from gctutor.experiments.job import checked_goal
from gctutor.experiments.solver.elimination import TooFine, mean_times
from gctutor.experiments.solver.line import chain_on_a_line
from gctutor.experiments.solver.plane import chain_in_the_plane, noise_axes
from gctutor.experiments.solver.problem import Problem
from gctutor.landscapes.landscape import Landscape, Place, Targets
from gctutor.landscapes.sampling import grid, spread
from gctutor.oracles.base import Oracle, require_oracle

AIM, TRUSTED = 0.03, 0.1  # errors in ln E[τ]
_REFINEMENT = 2**0.5

LogTimes = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class HittingTimeMap:
    """The result of `hitting_time_map`. Call it with points of shape (..., dim) for ln E[τ] from each."""

    eta: float
    _problem: Problem = field(repr=False)
    _coarse: LogTimes = field(repr=False)
    _fine: LogTimes = field(repr=False)

    def __call__(self, x: ArrayLike) -> Array:
        """Inside the target, where τ = 0, the value is 0 and not minus infinity."""
        x = _inputs.vectors(x, self._problem.oracle.landscape.dim, "x")
        inside = self._problem.target.distance(x) <= self._problem.delta
        return np.where(inside, 0.0, np.maximum(2 * self._fine(x) - self._coarse(x), 0))[()]  # Richardson's rule

    def error(self, x: ArrayLike) -> Array:
        """An estimate of the grid's error in ln E[τ]: how much the last refinement changed it."""
        x = _inputs.vectors(x, self._problem.oracle.landscape.dim, "x")
        return np.abs(self._fine(x) - self._coarse(x))[()]


def log_mean_hitting_time(oracle: Oracle, start: Place, *, eta: float, delta: float, targets: Targets = None) -> float:
    """ln E[τ], in steps, by solving the equation for the mean. It works at times up to about 1e280 steps.

    In one dimension this is the discrete SGD itself, for any built-in oracle. In two it is the diffusion limit, for
    Gaussian noise. Warns when its estimate of its own error exceeds 0.1, or when that limit does not apply.
    """
    point = _solvable(oracle)._locate(start)
    return float(_solve(oracle, eta, delta, targets, point, point[None])(point))


def hitting_time_map(oracle: Oracle, *, eta: float, delta: float, targets: Targets = None) -> HittingTimeMap:
    """`log_mean_hitting_time` from every point of the box at once, with an estimate of the error."""
    landscape = _solvable(oracle)
    corners = grid(landscape.box, (2,) * landscape.dim).reshape(-1, landscape.dim)
    return _solve(oracle, eta, delta, targets, None, np.vstack([corners, spread(landscape.box, 200)]))


def _solvable(oracle: Oracle) -> Landscape:
    landscape = require_oracle(oracle)
    if landscape.dim > 2:
        raise GCTutorError(f"The solver works in 1 or 2 dimensions, and this landscape has {landscape.dim}.")
    return landscape


def _solve(
    oracle: Oracle, eta: float, delta: float, targets: Targets, start: Array | None, probes: Array
) -> HittingTimeMap:
    eta = _inputs.positive(eta, "The step size eta")
    target, delta = checked_goal(oracle.landscape, start, eta, delta, targets)
    problem = Problem(oracle, eta, delta, target, probes)
    _check_limits(problem)
    result = HittingTimeMap(eta, problem, _on_grid(problem, 1), _on_grid(problem, _REFINEMENT))
    for level in range(2, 7):
        if np.quantile(result.error(probes), 0.9) <= AIM:
            break
        try:
            result = HittingTimeMap(eta, problem, result._fine, _on_grid(problem, _REFINEMENT**level))
        except TooFine:
            break
    if (error := np.quantile(result.error(probes), 0.9)) > TRUSTED:
        warn(f"The solver's grid is too coarse here: ln E[τ] may be off by {error:.2g}. A larger step size is easier.")
    return result


def _check_limits(problem: Problem) -> None:
    oracle, eta = problem.oracle, problem.eta
    if oracle.landscape.dim == 1:
        if eta * oracle.landscape.hessian(problem.extent(np.eye(1)).T).max() > 2:
            warn("At this step size SGD can reach walls where it blows up. The solver keeps it inside them instead.")
        return
    noise_axes(problem)
    step = eta * np.sqrt(np.linalg.eigvalsh(oracle.covariance(problem.target.centers)).max())
    if problem.delta < 0.999 * step:
        warn(
            f"The tolerance {problem.delta:g} is smaller than one step of SGD, {step:.2g}. Real runs jump over the "
            "target and the solver's diffusion does not, so its time may be far too short."
        )
    if eta * np.abs(np.linalg.eigvalsh(oracle.landscape.hessian(problem.landmarks))).max() > 0.25:
        warn("The step size is too large, beside the curvature of f, for the solver's diffusion limit to be trusted.")


def _on_grid(problem: Problem, fineness: float) -> LogTimes:
    if problem.oracle.landscape.dim == 1:
        axes, (nodes, chain) = np.eye(1), chain_on_a_line(problem, fineness)
    else:
        axes = noise_axes(problem)
        nodes, chain = chain_in_the_plane(problem, axes, fineness)
    times = mean_times(*chain).reshape([len(axis) for axis in nodes])
    table = RegularGridInterpolator(
        nodes, np.log(np.clip(np.nan_to_num(times, nan=np.inf), 1e-300, 1e300)), bounds_error=False
    )

    def log_times(x: Array) -> Array:
        values = table(x @ axes).reshape(x.shape[:-1])
        if np.isnan(values).any():
            raise GCTutorError("The mean time is mapped only inside the landscape's box.")
        if (values > np.log(1e280)).any():
            raise GCTutorError(
                "The mean time is past the solver's limit of 1e280 steps, or infinite because the noise cannot "
                "climb out of some well (Assumption 3 fails)."
            )
        return values

    return log_times
