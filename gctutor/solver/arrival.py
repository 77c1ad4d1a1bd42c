"""The chance of arriving within a budget of steps. `transient.py` finds it on one grid."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from gctutor.core import inputs
from gctutor.core.errors import GCTutorError
from gctutor.core.inputs import Array
from gctutor.landscapes.landscape import Place, locate
from gctutor.landscapes.target import Targets, checked_goal
from gctutor.oracles.base import Oracle
from gctutor.solver.chain import Chain
from gctutor.solver.gth import LONGEST
from gctutor.solver.lattice import GridLogs
from gctutor.solver.problem import Problem, solvable
from gctutor.solver.question import SMALLEST, Question, log_chances
from gctutor.solver.refinement import require_trusted, solve
from gctutor.solver.transient import arrival_chances

_WINDOW = 2  # cells on each side of the start, as many as cubic interpolation needs
_LATER = 1.25  # each budget is also solved this many times as large, to see how steeply the chance rises


def arrival_probability(
    oracle: Oracle, start: Place, *, eta: float, delta: float, within: ArrayLike, targets: Targets = None
) -> Array:
    r"""The chance that SGD reaches the target within a budget of steps, with no sampling.

    The chance u_N(x) = P(τ ≤ N) is 1 within δ of the target. Elsewhere u_0 = 0 and

    .. math:: u_{N+1}(x) = \mathbb{E}\, u_N(x - η G(x))

    Nothing is assumed of the law of τ, which is not exponential early on, nor where there are several traps. The
    answer keeps its relative accuracy down to 1e-12. A smaller one is rough, and may be given as 0.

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
    within : float or array_like
        The budget N, in steps, or many of them. A budget of 1e15 costs no more than one of 1000.
    targets : str or list of str, optional
        The critical components that make up the target Q. By default, the global minima.

    Returns
    -------
    float or ndarray
        P(τ ≤ N), in the shape of `within`.

    Raises
    ------
    GCTutorError
        If a chance above 1e-12 cannot be found to 10%, and for the oracles that `log_mean_hitting_time` refuses.

    See Also
    --------
    log_mean_hitting_time, committor

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> chances = gc.arrival_probability(oracle, "p3", eta=0.01, delta=0.1, within=[30, 1000, 100_000])
    >>> [f"{chance:.2g}" for chance in chances]
    ['6.9e-12', '0.016', '0.84']
    """
    landscape = solvable(oracle)
    point = locate(landscape, start)
    eta = inputs.positive(eta, "The step size eta")
    target, delta = checked_goal(landscape, point, eta, delta, targets)
    steps = np.floor(inputs.array(within, "The budget `within`"))
    if not ((steps >= 0) & (steps <= LONGEST)).all():
        raise GCTutorError("The budget `within` must be a number of steps from 0 to 1e280, or an array of them.")
    chances = np.zeros(steps.shape)
    budgets, places = np.unique(steps[steps > 0], return_inverse=True)
    if len(budgets):
        problem = Problem.of(oracle, eta, delta, target, point, point[None])
        chances[steps > 0] = _chances(problem, budgets)[places]
    return chances[()]


def _chances(problem: Problem, budgets: Array) -> Array:
    question = _Arrival(problem, budgets)
    solution = solve(question)
    doubtful = budgets[solution.doubtful(question)[0, : len(budgets)]]
    if len(doubtful):
        steps = f"{doubtful[0]:g}" if len(doubtful) == 1 else f"{doubtful[0]:g} to {doubtful[-1]:g}"
        require_trusted(solution, question, f"the chance of arriving within a budget of {steps}")
    chances = solution.chances(problem.starts)[0, : len(budgets)]
    return np.maximum.accumulate(np.minimum(chances, 1))


class _Arrival(Question):
    """An answer has a column for each budget, and then one for each budget made a little larger."""

    def __init__(self, problem: Problem, budgets: Array) -> None:
        self.is_hurried = bool(budgets[0] < problem.short_time)
        problem = replace(problem, budget=budgets[0])
        if self.is_hurried and problem.oracle.landscape.dim == 2:  # a run in a hurry may cut across high ground
            problem = replace(problem, height=problem.ceiling(-np.log(SMALLEST), problem.starts))
        super().__init__(problem)
        self._count = len(budgets)
        self._budgets, self._columns = np.unique(np.r_[budgets, np.ceil(_LATER * budgets)], return_inverse=True)

    def ask(self, chain: Chain) -> GridLogs:
        window, states = chain.lattice.around(self.problem.starts[0], _WINDOW)
        chances = arrival_chances(chain, self._budgets, states)[:, self._columns]
        chances[np.broadcast_to(chain.dropped, len(chain.absorbed))[states]] = np.nan
        return GridLogs(window, log_chances(chances), chain.order, cubic=True)

    def change_per_step(self, logs: Array) -> Array:
        now, later = np.split(logs, 2, axis=-1)
        steps, more_steps = np.split(self._budgets[self._columns], 2)
        return np.tile(np.abs(later - now) / (more_steps - steps), 2)

    def overall(self, errors: Array) -> float:
        return float(errors[..., : self._count].max())
