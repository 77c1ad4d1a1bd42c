"""Where SGD spends its time in the long run: the stationary law of the chain, when no target stops it.

References
----------
Azizian, Iutzeler, Malick and Mertikopoulos (2024), What is the long-run distribution of stochastic gradient descent?
A large deviations analysis, ICML.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from gctutor.core import inputs
from gctutor.core.display import Tabular, number
from gctutor.core.errors import GCTutorError
from gctutor.core.inputs import Array, Mask
from gctutor.landscapes.components import Component
from gctutor.landscapes.target import targets_of
from gctutor.oracles.base import Oracle
from gctutor.solver.basins import Basins
from gctutor.solver.chain import Chain
from gctutor.solver.lattice import NEVER, GridLogs
from gctutor.solver.problem import Problem, solvable
from gctutor.solver.question import Question, log_chances
from gctutor.solver.refinement import Solution, require_trusted, solve


@dataclass(frozen=True, eq=False, repr=False)
class StationaryLaw(Tabular):
    """Where SGD is found after a very long time. The result of `stationary_law`.

    Attributes
    ----------
    eta : float
        The step size.
    shares : dict
        For each minimum's name, the share of the time that SGD spends in its basin. They add up to 1.

    Examples
    --------
    >>> import gctutor as gc
    >>> gc.stationary_law(gc.GaussianOracle(gc.landscapes.double_well(), sigma=5), eta=0.02)
    minimum        f  share of time
         p1  -0.2538          0.865
         p3   0.2460          0.135
    """

    eta: float
    shares: dict[str, float]
    _minima: list[Component] = field(repr=False)
    _density: Solution = field(repr=False)

    def density(self, x: ArrayLike) -> Array:
        """The law's density, which `plots.over_box` can draw.

        It is smoothed over one cell of the solver's grid, and is 0 beyond the walls within which the solver works.
        The grid is refined for the shares, so far out in the tails the density is rougher than they are.

        Parameters
        ----------
        x : array_like, shape (..., dim)
            Any points.

        Returns
        -------
        float or ndarray, shape (...)
            The share of time per unit of length, or of area, at each.

        Examples
        --------
        >>> import gctutor as gc
        >>> law = gc.stationary_law(gc.GaussianOracle(gc.landscapes.double_well(), sigma=5), eta=0.02)
        >>> law.density([-1.0, 0.0, 1.0]).round(2)
        array([1.83, 0.01, 0.25])
        """
        x = inputs.vectors(x, len(self._minima[0].point), "x")
        if not np.isfinite(x).all():
            raise GCTutorError("x must have finite coordinates.")
        finest = cast(GridLogs, self._density.answers[-1])
        return np.where(finest.covers(x), self._density.chances(x), 0.0)[()]

    def _table(self) -> tuple[list[str], list[list[str]]]:
        rows = [[c.name, number(c.value), f"{self.shares[c.name]:#.3g}"] for c in self._minima]
        return ["minimum", "f", "share of time"], rows


def stationary_law(oracle: Oracle, *, eta: float) -> StationaryLaw:
    r"""The law of SGD's position in the long run, by solving for the law that one step leaves unchanged.

    .. math:: X \sim π \quad\Longrightarrow\quad X - η G(X) \sim π

    For isotropic noise of constant variance, π is close to the Gibbs law, which is proportional to exp(−2f/ησ²).
    Under other noise the likeliest well need not be the lowest. Shares keep their relative accuracy down to 1e-12.

    Parameters
    ----------
    oracle : Oracle
        A built-in oracle, in one or two dimensions.
    eta : float
        The step size η.

    Returns
    -------
    StationaryLaw
        Each well's share of the time, and the density.

    Raises
    ------
    GCTutorError
        If bounded noise can leave neither of two wells, so that there is no single law; if a share cannot be found
        to 10%; and for the oracles that `log_mean_hitting_time` refuses.

    See Also
    --------
    committor, log_mean_hitting_time

    Examples
    --------
    Where the noise is stronger in the lower well p1, SGD prefers the higher one:

    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), variance="25 exp(-x)")
    >>> law = gc.stationary_law(oracle, eta=0.01)
    >>> round(law.shares["p3"], 3)
    0.996
    >>> ax = gc.plots.over_box(oracle.landscape, law.density, label="density")
    """
    landscape = solvable(oracle)
    eta = inputs.positive(eta, "The step size eta")
    targets_of(landscape, None)  # which explains itself if there is no minimum
    basins = Basins(landscape)
    wells = np.array([c.point for c in basins.minima])
    curvature = np.linalg.eigvalsh(landscape.hessian(wells))[:, -1].min()
    if eta * curvature >= 2:
        raise GCTutorError(
            f"The step size {eta:g} is unstable in every well: SGD can settle only if eta < {2 / curvature:.3g}."
        )
    problem = replace(Problem.of(oracle, eta, 0.0, None, None, wells), tour=basins.minima)
    question = _LongRun(problem, basins)
    solution = solve(question)
    require_trusted(solution, question, "every well's share")

    shares = solution.chances(question.probes)
    by_name = {c.name: float(share) for c, share in zip(basins.minima, shares / shares.sum(), strict=True)}
    density = Solution(tuple(cast(_Shares, answer).density for answer in solution.answers))
    return StationaryLaw(eta, by_name, basins.minima, density)


class _Shares:
    """One grid's answer. Its probes are the numbers of the minima."""

    def __init__(self, shares: Array, density: GridLogs) -> None:
        self.density, self.order, self.spacing = density, density.order, density.spacing
        self._logs = np.maximum(log_chances(shares), -NEVER)

    def __call__(self, x: Array) -> Array:
        return np.nan_to_num(self._logs[x])

    def failed(self, x: Array) -> Mask:
        return np.isnan(self._logs[x])


class _LongRun(Question):
    is_timed = False

    def __init__(self, problem: Problem, basins: Basins) -> None:
        super().__init__(problem)
        self.probes = np.arange(len(basins.minima))
        self._basins = basins

    def ask(self, chain: Chain) -> _Shares:
        problem, lattice = self.problem, chain.lattice
        if problem.noise.is_bounded:
            recurrent = chain.recurrent_states(problem.starts)
        else:
            recurrent = (chain.durations > 0) & ~np.asarray(chain.dropped)
        home = np.argmin(np.where(recurrent, problem.oracle.landscape(lattice.points), np.inf))
        masses = chain.long_run(recurrent, int(home))
        densities = np.maximum(masses, 0) / lattice.spacing.prod()
        density = GridLogs(lattice, log_chances(densities), chain.order, cubic=True)
        return _Shares(self._basins.shares(lattice, masses), density)
