"""The Eyring–Kramers law: the factor in front of each exponential, and so a number of steps."""

from __future__ import annotations

from itertools import permutations

import numpy as np
from scipy.special import logsumexp

from gctutor.core import inputs
from gctutor.core.errors import GCTutorError, warn
from gctutor.core.inputs import Array, Mask
from gctutor.landscapes.landscape import Landscape, Place, require_census
from gctutor.landscapes.target import Targets, minimum_at, targets_of
from gctutor.oracles.base import Oracle, law_of, require_oracle
from gctutor.theory.graph import TransitionGraph
from gctutor.theory.transitions import transition_graph

_REFUSAL = "The Eyring–Kramers law does not apply: "


def log_kramers_time(oracle: Oracle, start: Place, *, eta: float, targets: Targets = None) -> float:
    r"""The logarithm of the mean hitting time by the Eyring–Kramers law, which includes the prefactor.

    It is the mean time of a chain on the minima. Its rate per unit of flow time, out of a minimum m and over a saddle s
    whose negative curvature is λ, is

    .. math:: \frac{|λ|}{2π} \sqrt{\frac{\det ∇^2 f(m)}{|\det ∇^2 f(s)|}}
        \exp\left(-\frac{2 (f(s) - f(m))}{η σ^2}\right)

    The law becomes exact as η → 0.

    Parameters
    ----------
    oracle : Oracle
        Its noise must be Gaussian and isotropic, with a constant variance. It may have up to six dimensions.
    start : str, Component or array_like
        A minimum that is not a target.
    eta : float
        The step size η.
    targets : str or list of str, optional
        The minima that make up the target Q. By default, the global ones.

    Returns
    -------
    float
        ln E[τ], with τ in steps.

    Raises
    ------
    GCTutorError
        If the law does not apply, as for other noise or a degenerate critical point.

    Warns
    -----
    GCTutorWarning
        If the barrier is too low, or the step too large, for the law to be accurate.

    See Also
    --------
    log_mean_hitting_time, splitting

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> round(gc.log_kramers_time(oracle, "p3", eta=0.002), 1)
    36.9
    >>> round(gc.log_mean_hitting_time(oracle, "p3", eta=0.002, delta=0.1), 1)
    36.9
    """
    landscape, eta = require_oracle(oracle), inputs.positive(eta, "The step size eta")
    require_census(landscape, "The Eyring–Kramers law")
    if not (sigma := law_of(oracle).sigma):
        raise GCTutorError(_REFUSAL + "it needs isotropic Gaussian noise of constant variance.")
    goals, home = targets_of(landscape, targets), minimum_at(landscape, start)
    minima = [c for c in landscape.critical_components if c.kind == "minimum"]
    if home in goals or not all(goal in minima for goal in goals):
        raise GCTutorError(_REFUSAL + "the targets must be minima, and the start must be another minimum.")
    is_target, temperature = np.array([c in goals for c in minima]), eta * sigma**2 / 2
    log_rates, barriers = _log_rates(landscape, is_target, temperature)

    barrier = TransitionGraph(barriers, np.flatnonzero(is_target)).energy(minima.index(home))
    if not np.isclose(transition_graph(oracle, goals).energy(home), 2 * barrier / sigma**2, rtol=1e-6, atol=0):
        raise GCTutorError(_REFUSAL + "the time is set by runs that swerve from one saddle to another between wells.")
    if barrier < 3 * temperature:
        warn(f"The barrier is only {barrier / temperature:.2g} temperatures high, too low for the Eyring–Kramers law.")
    if eta * np.abs(np.linalg.eigvalsh(landscape.hessian([c.point for c in minima]))).max() > 0.5:
        warn("The step size is too large, beside the curvature of f, for the Eyring–Kramers law to be accurate.")
    return _log_mean_time(log_rates, is_target, minima.index(home)) - float(np.log(eta))


def _log_rates(landscape: Landscape, is_target: Mask, temperature: float) -> tuple[Array, Array]:
    """Between each pair of minima: the logarithm of the rate, and the lowest barrier."""
    minima = [c for c in landscape.critical_components if c.kind == "minimum"]
    index = {c.name: i for i, c in enumerate(minima)}
    log_rates, barriers = np.full((len(minima),) * 2, -np.inf), np.full((len(minima),) * 2, np.inf)
    for c in landscape.critical_components:
        if c.degenerate and not (c.name in index and is_target[index[c.name]]):
            raise GCTutorError(_REFUSAL + f"{c.name} is degenerate (its Hessian is singular).")
    for saddle in landscape.critical_components:
        curvatures = np.linalg.eigvalsh(landscape.hessian(saddle.point))
        if saddle.kind == "minimum" or (curvatures < 0).sum() != 1:
            continue
        ends = [orbit.lower for orbit in landscape.orbits if orbit.upper == saddle.name]
        if not set(ends) <= set(index):
            raise GCTutorError(_REFUSAL + f"the flow from {saddle.name} runs straight into another saddle.")
        for i, j in permutations({index[end] for end in ends}, 2):
            if not is_target[i]:
                rise = saddle.value - minima[i].value
                ratio = np.linalg.slogdet(landscape.hessian(minima[i].point))[1] - np.log(np.abs(curvatures)).sum()
                log_rate = np.log(-curvatures[0] / (2 * np.pi)) + ratio / 2 - rise / temperature
                log_rates[i, j], barriers[i, j] = np.logaddexp(log_rates[i, j], log_rate), min(barriers[i, j], rise)
    return log_rates, barriers


def _log_mean_time(log_rates: Array, is_target: Mask, start: int) -> float:
    """Remove the other wells one by one, passing on their exits and their waiting times. Nothing is subtracted."""
    log_rates, log_waits = log_rates.copy(), np.zeros(len(log_rates))
    for k in np.flatnonzero(~is_target):
        if k != start and np.isfinite(log_rates[k]).any():
            into = log_rates[:, k] - logsumexp(log_rates[k])
            log_waits = np.logaddexp(log_waits, into + log_waits[k])
            log_rates = np.logaddexp(log_rates, into[:, None] + log_rates[k])
            log_rates[:, k] = -np.inf
            np.fill_diagonal(log_rates, -np.inf)
    return float(log_waits[start] - logsumexp(log_rates[start]))
