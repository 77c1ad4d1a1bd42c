"""The chance that a chain is absorbed within N steps, for any N, and however small that chance is.

With P the chances of the moves and a those of absorption, it is u_N = (1 + P + … + P^(N−1)) a. For small N this is
summed as it stands, which adds only positive numbers.

For large N it comes from the shift-and-invert Arnoldi method. Give every run a further chance λ, about 10/N, of being
stopped at each step. GTH then solves that chain with no subtraction, which gives the matrix R = λ(λ + 1 − P)⁻¹ and
r = Ra/λ, the chance of arriving before being stopped. In their terms

    u_N = g(R) r,    g(z) = (1 − (1 − μ)^N) / (1 − z),    μ = λ(1 − z)/z.

Every mode that decays much faster than λ has z near 0, and every much slower one z near 1, so a few products with R
find g(R) r whatever the time scales are. Each state is measured in units of its own r, which makes the accuracy
relative.

References
----------
van den Eshof and Hochbruck (2006), Preconditioning Lanczos approximations to the matrix exponential, SIAM Journal on
Scientific Computing 27, 1438–1457.
Moret and Novati (2004), RD-rational approximations of the matrix exponential, BIT 44, 595–615.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numba import uint64
from scipy.sparse import csc_array
from scipy.special import expm1, log1p

from gctutor.core.compiling import cached
from gctutor.core.inputs import Array, Indices
from gctutor.solver.chain import Chain
from gctutor.solver.gth import LONGEST
from gctutor.solver.lattice import TooFine
from gctutor.solver.question import SMALLEST

_FEW_STEPS = 200  # up to which summing is about as quick as an elimination
_MAX_PRODUCTS = 1.5e9  # multiplications in one sum: about two seconds
_NEGLIGIBLE = 1e-60  # a term of the sum below this is left out, which is far below what the reach of a move leaves out
_SHIFTS = (10, 60, 360)  # λN, tried in turn. A chance that rises steeply with N needs a large one
_WIDEST = 1e4  # the largest λN that one elimination serves: slow modes are told apart far better than to its inverse
_MOST_VECTORS = 60  # of the Krylov space. A wait in a well needs under ten, and a nearly certain descent some dozens
_FEW_VECTORS = 15  # as many as are spent on a chance that is known to be too small to matter
_TOLERANCE = 1e-4  # relative: far below the grid's error, which is estimated from differences of these answers
_AGREEING = 3  # successive approximations that must agree, since two may do so by accident
_NOTHING = SMALLEST / 100  # a chance that is surely below this may be given as zero


def arrival_chances(chain: Chain, budgets: Array, states: Indices) -> Array:
    """A row for each state, and a column for each budget. Budgets are in rising order."""
    chances = np.full((len(states), len(budgets)), np.nan)
    few = budgets <= _FEW_STEPS
    chances[:, few] = _by_summing(chain, budgets[few], states)

    for i, budget in enumerate(budgets):
        if i and np.isnan(chances[0, i]) and np.abs(chances[:, i - 1] - 1).max() < _TOLERANCE**2:
            chances[:, i] = 1  # a chance can only rise
        for shift in _SHIFTS:
            if np.isnan(chances[0, i]):
                wanted = np.isnan(chances[0]) & (budgets * shift <= _WIDEST * budget)
                chances[:, wanted] = _by_arnoldi(chain, shift / budget, budgets[wanted], states)
        if np.isnan(chances[0, i]):  # τ is nearly certain, so its law is a narrow pulse, which is quick to follow
            wanted = np.isnan(chances[0]) & (budgets <= 2 * budget)
            chances[:, wanted] = _by_summing(chain, budgets[wanted], states)
        if np.isnan(chances[0, i]):
            raise TooFine(
                f"The chance of arriving changes too sharply near {budget:.3g} steps for the solver to follow it. "
                "The time is then nearly certain, and `log_mean_hitting_time` gives it."
            )
    return chances


def _by_summing(chain: Chain, budgets: Array, states: Indices) -> Array:
    """A budget that is not reached within the limit of work gets nan."""
    chances = np.full((len(states), len(budgets)), np.nan)
    if chain.in_steps and len(budgets):
        moves, totals = chain.sparse_moves, _row_totals(chain)
        held = totals - chain.absorbed - moves.sum(axis=1)  # the weight of moves off the grid, which are not made
        held[held < 1e-14 * totals] = 0
        inward = csc_array(moves)
        _add_steps(chances, budgets, states, inward.indptr, inward.indices, inward.data, chain.absorbed, held, totals)
    return chances


@cached(nogil=True, error_model="numpy")
def _add_steps(
    chances: Array,
    budgets: Array,
    states: Indices,
    starts: Indices,
    origins: Indices,
    weights: Array,
    absorbed: Array,
    held: Array,
    totals: Array,
) -> None:
    """Fill in `chances`. The moves come by columns, so that the states from which no run arrives now cost nothing."""
    now = absorbed / totals  # the chance, from each state, of arriving at exactly this step
    so_far = np.zeros(len(states))
    steps = work = 0
    for column in range(len(budgets)):
        while steps < budgets[column]:
            so_far += now[states]
            after = held * now
            for j in range(len(now)):
                if abs(now[j]) > _NEGLIGIBLE:
                    for entry in range(uint64(starts[j]), uint64(starts[j + 1])):
                        after[uint64(origins[entry])] += weights[entry] * now[j]
                    work += starts[j + 1] - starts[j]
            now = after / totals
            steps += 1
            work += len(now)
            if work > _MAX_PRODUCTS:
                return
        chances[:, column] = so_far


def _by_arnoldi(chain: Chain, rate: float, budgets: Array, states: Indices) -> Array:
    """With the shift λ = `rate`. A budget whose approximations do not settle gets nan."""
    stopped = rate * _row_totals(chain)
    factors = chain.factors(chain.absorbed + stopped)
    first = factors.totals(chain.absorbed)
    chances = np.full((len(states), len(budgets)), np.nan)
    if not np.isfinite(first).all():
        return chances

    # Chernoff's bound: a run that arrives within N steps is not stopped first, with a chance of exp(−λN) or more.
    largest = max(np.abs(first[states]).max(), 1 / LONGEST)
    is_nothing = np.log(largest) + rate * budgets < np.log(_NOTHING)
    units = np.maximum(np.abs(first), max(np.abs(first[states]).min(), 1e-6 * largest))
    if largest == 1 / LONGEST:
        return np.zeros(chances.shape)

    recent: list[Array] = []
    for basis, hessenberg in _arnoldi(lambda v: factors.totals(stopped * units * v) / units, first / units):
        with np.errstate(all="ignore"):  # an early approximation may overflow
            weights = _function_of(hessenberg, rate, budgets, chain.in_steps) * np.linalg.norm(first / units)
            recent = [*recent[1 - _AGREEING :], units[states, None] * (basis[:, states].T @ weights)]
            allowed = _TOLERANCE * np.maximum(np.abs(recent[-1]), 1e-3 * np.abs(recent[-1]).max(axis=0))
            settled = (np.ptp(recent, axis=0) <= allowed).all(axis=0) & (len(recent) == _AGREEING)
        chances[:, settled] = recent[-1][:, settled]
        if (settled | (is_nothing & (len(basis) >= _FEW_VECTORS))).all():
            break
    chances[:, np.isnan(chances[0]) & is_nothing] = 0
    return chances


def _row_totals(chain: Chain) -> Array:
    """On a wall so steep that every weight underflows, any positive number will do."""
    return np.where(chain.durations > 0, chain.durations, 1)


def _arnoldi(apply: Callable[[Array], Array], start: Array) -> Iterator[tuple[Array, Array]]:
    """Larger and larger orthonormal bases of the Krylov space, as rows, each with the operator's matrix in it."""
    basis = np.empty((_MOST_VECTORS + 1, len(start)))
    hessenberg = np.zeros((_MOST_VECTORS + 1, _MOST_VECTORS))
    basis[0] = start / np.linalg.norm(start)
    for size in range(1, _MOST_VECTORS + 1):
        known = basis[:size]
        vector = apply(known[-1])
        for _ in range(2):  # Gram–Schmidt, and once more for what rounding left
            parts = known @ vector
            vector -= parts @ known
            hessenberg[:size, size - 1] += parts
        length = np.linalg.norm(vector)
        if length < 1e-14:  # the space holds the exact answer, which no further vector would change
            yield from [(known, hessenberg[:size, :size])] * _AGREEING
            return
        yield known, hessenberg[:size, :size]
        hessenberg[size, size - 1] = length
        basis[size] = vector / length


def _function_of(hessenberg: Array, rate: float, budgets: Array, in_steps: bool) -> Array:
    """The first column of g(H), for each budget."""
    eigenvalues, vectors = np.linalg.eig(hessenberg)
    z = eigenvalues.astype(complex)[:, None]
    gap = np.where(z == 1, 1e-17, 1 - z)
    decay = rate * gap / z
    exponents = budgets * (log1p(-decay) if in_steps else -decay)
    is_spent = ~(exponents.real > -700) | ((exponents.real > 0) & (np.abs(z) < 0.5))  # no fast mode truly grows
    g = np.where(is_spent, 1, -expm1(exponents)) / gap
    parts = np.linalg.lstsq(vectors, np.eye(len(z))[:, :1], rcond=None)[0]
    return (vectors @ (g * parts)).real
