"""The mean hitting time from the solver: choose a chain, refine its grid until the answer settles, and extrapolate.

If the error falls like the p-th power of the spacing, two grids whose spacings have the ratio r give the answer

    fine + (fine − coarse) / (r^p − 1),

which is Richardson extrapolation. The size of that correction, with p = 2, is the estimate of the error.

References
----------
Richardson (1911), The approximate arithmetical solution by finite differences of physical problems involving
differential equations, Philosophical Transactions of the Royal Society A 210, 307–357.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike

from gctutor.core import inputs
from gctutor.core.errors import GCTutorError, warn
from gctutor.core.geometry import grid, spread
from gctutor.core.inputs import Array
from gctutor.core.progress import progress_bar
from gctutor.landscapes.landscape import Landscape, Place, locate
from gctutor.landscapes.target import Target, Targets, checked_goal
from gctutor.oracles.base import Oracle, is_builtin, noise_of, require_independent_draws, require_oracle
from gctutor.solver.chain import Chain
from gctutor.solver.diffusion import Diffusion, with_detours
from gctutor.solver.gaussian import gaussian_chains
from gctutor.solver.gth import LONGEST
from gctutor.solver.lattice import GridTimes, TooFine
from gctutor.solver.line import line_chains
from gctutor.solver.minibatch import minibatch_chains
from gctutor.solver.problem import NEVER_ARRIVES, Problem, without_high_wells

# Errors in ln E[τ], which are relative errors in E[τ].
AIM = 0.03  # refinement stops here, which is below the sampling error of 500 runs
TRUSTED = 0.1  # a larger one gives a warning
_GOOD_LIMIT = TRUSTED - AIM  # the diffusion limit serves where its own error is estimated to be below this

_MOST_GRIDS = 7  # the last is eight times as fine as the first
_BEST_GAIN = 8  # a refinement that seems to shrink the error by more than this factor is taken to be lucky
_SWING = 0.5  # grids whose answers go up and down by more than this say nothing of the error
_INFINITE = 1e50  # a logarithm above this has some of `lattice.NEVER` in it


@dataclass(frozen=True, eq=False)
class HittingTimeMap:
    """The logarithm of the mean time from each point of the box. The result of `hitting_time_map`.

    Attributes
    ----------
    eta : float
        The step size.

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> times = gc.hitting_time_map(oracle, eta=0.02, delta=0.1)
    >>> times.eta, times([[1.0]]).round(1)
    (0.02, array([7.3]))
    """

    eta: float
    _target: Target = field(repr=False)
    _delta: float = field(repr=False)
    _bounded: bool = field(repr=False)  # whether the noise is, so that an infinite time may be real
    _grids: tuple[GridTimes, ...] = field(repr=False)  # the last two or three, the finest last

    def __call__(self, x: ArrayLike) -> Array:
        """Read the map.

        Parameters
        ----------
        x : array_like, shape (..., dim)
            Points of the box.

        Returns
        -------
        float or ndarray, shape (...)
            ln E[τ] from each. Inside the target, where τ = 0, the value is 0 and not minus infinity.

        Examples
        --------
        >>> import gctutor as gc
        >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
        >>> gc.hitting_time_map(oracle, eta=0.02, delta=0.1)([[-1.0], [1.0]]).round(1)
        array([0. , 7.3])
        """
        x = self._checked(x)
        values = self._values(x)
        if self._bounded and (values > _INFINITE).any():
            raise GCTutorError(NEVER_ARRIVES)
        if (values > np.log(LONGEST)).any():
            raise GCTutorError("The mean time is past the solver's limit of 1e280 steps. Use a larger step size.")
        return values[()]

    def error(self, x: ArrayLike) -> Array:
        """Estimate the grid's error, from how much the last refinements changed the answer.

        Parameters
        ----------
        x : array_like, shape (..., dim)
            Points of the box.

        Returns
        -------
        float or ndarray, shape (...)
            The error in ln E[τ] at each.

        Examples
        --------
        >>> import gctutor as gc
        >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
        >>> print(gc.hitting_time_map(oracle, eta=0.02, delta=0.1).error(1.0) < 0.03)
        True
        """
        return self._errors(self._checked(x))[()]

    def _checked(self, x: ArrayLike) -> Array:
        x = inputs.vectors(x, self._target.centers.shape[1], "x")
        if not (np.isfinite(x).all() and self._grids[-1].covers(x).all()):
            raise GCTutorError("The mean time is mapped only inside the landscape's box.")
        return x

    def _values(self, x: Array) -> Array:
        coarse, fine = self._grids[-2:]
        values = fine(x)
        unknown = coarse.failed(x) | (np.maximum(values, coarse(x)) > _INFINITE)
        change = np.where(unknown, 0, values - coarse(x))
        ratio = coarse.spacing / fine.spacing
        extrapolated = values + change / (ratio**fine.order - 1)
        return np.where(self._target.distance(x) <= self._delta, 0.0, np.maximum(extrapolated, 0))

    def _errors(self, x: Array) -> Array:
        coarse, fine = self._grids[-2:]
        changes = np.diff([np.minimum(times(x), _INFINITE) for times in self._grids], axis=0)
        ratio = coarse.spacing / fine.spacing
        errors = np.abs(changes[-1]) / (ratio**2 - 1)
        if len(changes) == 2:
            errors = np.maximum(errors, np.abs(changes[0]) / _BEST_GAIN)
            swings = (changes[0] * changes[1] < 0) & (np.abs(changes).min(axis=0) > _SWING)
            errors = np.where(swings, np.inf, errors)
        unknown = coarse.failed(x) | fine.failed(x) | (errors > np.log(LONGEST))
        errors = np.where(unknown, np.inf, errors)
        return np.where(self._target.distance(x) <= self._delta, 0.0, errors)

    def _error_at(self, probes: Array) -> float:
        """What nine in ten of the points stay under, leaving out those whose time is refused anyway."""
        errors = np.where(self._values(probes) > 1.1 * np.log(LONGEST), 0, self._errors(probes))
        return float(np.quantile(errors, 0.9, method="higher"))


def log_mean_hitting_time(oracle: Oracle, start: Place, *, eta: float, delta: float, targets: Targets = None) -> float:
    r"""The logarithm of the mean hitting time, by solving the equation for the mean.

    The mean u(x) = E[τ] is zero within δ of the target, and elsewhere

    .. math:: u(x) = 1 + \mathbb{E}\, u(x - η G(x))

    This is the discrete SGD itself, with no sampling, and it works at times up to about 1e280 steps. Under Gaussian
    noise in two dimensions, the diffusion limit stands in where it is as good.

    Parameters
    ----------
    oracle : Oracle
        A built-in oracle, in one or two dimensions.
    start : str, Component or array_like
        A point, or a critical component or its name, such as ``"p3"``.
    eta : float
        The step size η.
    delta : float
        The tolerance δ: a run has arrived once it is this near to a target.
    targets : str or list of str, optional
        The critical components that make up the target Q. By default, the global minima.

    Returns
    -------
    float
        ln E[τ], with τ in steps.

    Raises
    ------
    GCTutorError
        For an oracle of your own or with reshuffling, above two dimensions, or if the grid would be too large.

    Warns
    -----
    GCTutorWarning
        If its estimate of its own error exceeds 0.1.

    See Also
    --------
    hitting_time_map : The same from every start.
    hitting_times, splitting, log_kramers_time

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> round(gc.log_mean_hitting_time(oracle, "p3", eta=0.02, delta=0.1), 1)
    7.3

    As η → 0, η ln E[τ] falls towards the exponent, which is 0.061 here:

    >>> round(0.0005 * gc.log_mean_hitting_time(oracle, "p3", eta=0.0005, delta=0.1), 3)
    0.065
    """
    point = locate(_solvable(oracle), start)
    return float(_solve(oracle, eta, delta, targets, point, point[None])(point))


def hitting_time_map(oracle: Oracle, *, eta: float, delta: float, targets: Targets = None) -> HittingTimeMap:
    """Solve for the mean hitting time from every point of the box at once.

    The equation, its limits and its warnings are those of `log_mean_hitting_time`.

    Parameters
    ----------
    oracle : Oracle
        A built-in oracle, in one or two dimensions.
    eta : float
        The step size η.
    delta : float
        The tolerance δ: a run has arrived once it is this near to a target.
    targets : str or list of str, optional
        The critical components that make up the target Q. By default, the global minima.

    Returns
    -------
    HittingTimeMap
        A function from points to ln E[τ], with an estimate of its error.

    See Also
    --------
    LandscapeGraph.energy_from : The limit of η times this map.
    plots.over_box : Draws it.

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> times = gc.hitting_time_map(oracle, eta=0.02, delta=0.1)
    >>> times([[-0.5], [0.0], [1.0]]).round(1)
    array([3.8, 6.4, 7.3])
    """
    landscape = _solvable(oracle)
    corners = grid(landscape.box, (2,) * landscape.dim).reshape(-1, landscape.dim)
    return _solve(oracle, eta, delta, targets, None, np.vstack([corners, spread(landscape.box, 200)]))


def _solvable(oracle: Oracle) -> Landscape:
    landscape = require_oracle(oracle)
    if landscape.dim > 2:
        raise GCTutorError(f"The solver works in 1 or 2 dimensions, and this landscape has {landscape.dim}.")
    if not is_builtin(oracle):
        raise GCTutorError("The solver needs the law of the noise, which it knows only for the built-in oracles.")
    require_independent_draws(oracle, "The solver")
    return landscape


def _solve(
    oracle: Oracle, eta: float, delta: float, targets: Targets, start: Array | None, probes: Array
) -> HittingTimeMap:
    eta = inputs.positive(eta, "The step size eta")
    target, delta = checked_goal(oracle.landscape, start, eta, delta, targets)
    landmarks = np.vstack([c.points for c in oracle.landscape.critical_components])
    noise = noise_of(oracle)
    assert noise is not None
    problem = Problem(oracle, noise, eta, delta, target, start, probes, landmarks)
    if oracle.landscape.dim == 1:
        result = _refined(problem, line_chains(problem))
        if noise.batches and start is not None:
            _warn_if_barely_reached(problem, result)
    elif not noise.is_bounded:
        result = _limit_or_chain(with_detours(without_high_wells(problem)))
    elif noise.batches:
        result = _refined(problem, minibatch_chains(problem, noise.batches))
    else:
        result = _refined(problem, gaussian_chains(problem))
    error = result._error_at(probes)
    if error == np.inf and start is not None:
        raise TooFine(
            "No grid that the solver can afford gives a steady answer here. Use a larger step size. The noise may also "
            "be too weak, in some direction, for SGD ever to arrive."
        )
    if error > TRUSTED:
        amount = f"by {error:.2g}" if error < np.inf else "by any amount in parts of the box"
        warn(f"The solver's grid is too coarse here: ln E[τ] may be off {amount}. A larger step size is easier.")
    return result


def _warn_if_barely_reached(problem: Problem, result: HittingTimeMap) -> None:
    """A finite sum takes SGD only to certain places. If those just miss the target, a grid lets it in by rounding."""
    smaller = replace(problem, delta=max(problem.delta - result._grids[-1].spacing, problem.delta / 2))
    rise = _refined(smaller, line_chains(smaller))._values(problem.starts) - result._values(problem.starts)
    explained = 2 * np.log(problem.delta / smaller.delta)  # allow growth as 1/δ², where a plain search grows as 1/δ
    if rise.max() > TRUSTED + explained:
        warn(
            "The steps only just reach the edge of the target, if they do, so the mean time may be far longer or "
            "infinite. Use a larger tolerance or a smaller step size."
        )


def _limit_or_chain(problem: Problem) -> HittingTimeMap:
    """The diffusion limit is the cheaper by far at small steps. Where it is poor, the chain is mostly affordable."""
    try:
        diffusion = Diffusion(problem)
        limit_error = diffusion.error()
    except TooFine:
        return _refined(problem, gaussian_chains(problem))
    limit = cache(lambda: _refined(problem, diffusion.chains()))
    if limit_error > _GOOD_LIMIT or limit()._error_at(problem.starts) > TRUSTED:
        with suppress(TooFine):
            chain = _refined(problem, gaussian_chains(problem))
            error = chain._error_at(problem.starts)
            if error < min(limit_error, TRUSTED) or error < limit_error + limit()._error_at(problem.starts):
                return chain
    if limit_error > TRUSTED:
        amount = (
            f"off by {limit_error:.2g}"
            if limit_error < np.inf
            else "far too low, since the tolerance is smaller than one step"
        )
        warn(
            "SGD's own chain is past the solver's limit here, and the diffusion that stands in for it takes steps "
            f"that are infinitely small: ln E[τ] may be {amount}."
        )
    return limit()


def _refined(problem: Problem, finer_and_finer: Iterator[Chain]) -> HittingTimeMap:
    """Solve each chain in turn, until the answer at the starts has settled or the next is too fine."""
    grids: list[GridTimes] = []
    result = None
    with progress_bar(_MOST_GRIDS, "grids") as bar:
        try:
            for times in map(attrgetter("log_mean_times"), islice(finer_and_finer, _MOST_GRIDS)):
                grids.append(times)
                bar.update()
                if len(grids) == 1:
                    continue
                last = tuple(grids[-3:])
                result = HittingTimeMap(problem.eta, problem.target, problem.delta, problem.noise.is_bounded, last)
                needed = 2 if times.order == 2 else 3  # a higher order is believed only after a third grid
                if len(grids) >= needed and result._error_at(problem.starts) <= AIM:
                    break
        except TooFine:
            if result is None:
                raise
    if result is None:
        raise TooFine("A second grid, to check the first, is past the solver's limit. Use a larger step size.")
    return result
