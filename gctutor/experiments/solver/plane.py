"""In two dimensions: the diffusion that SGD approaches as η → 0, as a walk between neighbouring grid points.

The rate of a hop is D/h² × exp(−rise of f to the midpoint / D), with D = ησ²/2 along each axis of the noise.
Under isotropic noise this walk has exactly the diffusion's equilibrium, so it needs only a point or two to a well.
"""

from functools import partial

import numpy as np

from gctutor._inputs import Array
from gctutor.errors import GCTutorError
from gctutor.experiments.solver.elimination import Chain, require_affordable
from gctutor.experiments.solver.problem import Problem
from gctutor.landscapes.sampling import grid
from gctutor.oracles.gaussian import GaussianOracle


def noise_axes(problem: Problem) -> Array:
    """Columns along which the noise is uncorrelated."""
    if not isinstance(problem.oracle, GaussianOracle):
        raise GCTutorError(
            "In two dimensions the solver needs a GaussianOracle: it uses the diffusion limit, "
            "which would give other noise the wrong exponent."
        )
    matrix = problem.oracle._matrix
    axes = np.eye(2) if matrix[0, 1] == 0 else np.linalg.eigh(matrix)[1]
    return axes[:, np.argsort(-_counts(problem, axes))]  # the work grows with the cube of the last axis's points


def _diffusivity(problem: Problem, axes: Array, u: Array) -> Array:
    return problem.eta / 2 * ((problem.oracle.covariance(u @ axes.T) @ axes) * axes).sum(axis=-2)


def _counts(problem: Problem, axes: Array) -> Array:
    """Enough points along each axis to resolve the target, and the spread of SGD in each well."""
    curvatures = np.abs(((problem.oracle.landscape.hessian(problem.landmarks) @ axes) * axes).sum(axis=-2))
    widths = np.sqrt(_diffusivity(problem, axes, problem.landmarks @ axes) / np.maximum(curvatures, 1e-100)).min(axis=0)
    return np.maximum(np.ptp(problem.extent(axes), axis=1) / np.minimum(1.2 * widths, problem.delta), 50)


def chain_in_the_plane(problem: Problem, axes: Array, fineness: float) -> tuple[list[Array], Chain]:
    """The states run along the last axis first."""
    landscape, box = problem.oracle.landscape, problem.extent(axes)

    diffusivity = partial(_diffusivity, problem, axes)
    counts = fineness * _counts(problem, axes)
    require_affordable(counts.prod(), counts[1], counts[1])
    shape = (int(counts[0]) + 1, int(counts[1]) + 1)
    nodes, h = grid(box, shape), np.ptp(box, axis=1) / np.subtract(shape, 1)
    heights, outside = landscape(nodes @ axes.T), problem.target.distance(nodes @ axes.T) - problem.delta

    band = shape[1]
    moves, absorbed = np.zeros((*shape, 2 * band + 1)), np.zeros(shape)
    for axis, stride in enumerate([band, 1]):
        for sign in (-1, 1):
            hop = sign * h * np.eye(2)[axis]
            beyond = problem.target.distance((nodes + hop) @ axes.T) - problem.delta
            arrives = (beyond <= 0) & (outside > 0)
            # A hop into the target stops at its edge (Shortley and Weller), so the target's size is not rounded.
            share = np.where(arrives, np.maximum(outside / np.where(arrives, outside - beyond, 1), 1e-6), 1)[..., None]
            rise = landscape((nodes + share * hop / 2) @ axes.T) - heights
            exponent = np.clip(-rise / diffusivity(nodes + share * hop / 4)[..., axis], -300, 300)
            rate = diffusivity(nodes)[..., axis] / (h[axis] ** 2 * share[..., 0]) * np.exp(exponent)
            np.moveaxis(rate, axis, 0)[0 if sign < 0 else -1] = 0
            moves[..., band + sign * stride] = rate * ~arrives * (outside > 0)
            absorbed += rate * arrives
    absorbed[outside <= 0] = 1 / problem.eta  # so that these points count one step, and their logarithm is zero
    total = moves.sum(axis=-1) + absorbed
    moves /= total[..., None]
    chain = Chain(moves.reshape(-1, 2 * band + 1), band, (absorbed / total).ravel(), 1 / (problem.eta * total.ravel()))
    return [nodes[:, 0, 0], nodes[0, :, 1]], chain
