"""Relaxes many paths at once towards least action, with their ends held fixed.

The action is taken in its geometric form, already minimised over the speed along the path, so no time horizon is
needed. Paths are polylines with evenly spaced corners and the midpoint rule. Each step moves the corners across
the path, by a Gauss-Newton step with a line search. The corners are then doubled until the action stops changing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded

from gctutor._inputs import Array, Mask
from gctutor.landscapes.newton import norm
from gctutor.oracles.base import Oracle
from gctutor.oracles.local import Move

TOLERANCE = 5e-4  # on the relative change in action when the corners are doubled
_SEGMENTS = (16, 32, 64, 128, 256, 512)
_ITERATIONS = 120


class Relaxed(NamedTuple):
    points: Array
    action: float
    converged: bool


def relax(
    oracle: Oracle,
    guesses: Sequence[Array],
    ceilings: Array | None = None,
    *,
    rivals: bool = False,
    tolerance: float = TOLERANCE,
    offsets: Array | None = None,
) -> list[Relaxed]:
    """A local minimum of the action near each guess.

    A path is not refined further once it has plainly failed to get below its entry in `ceilings` or, among
    `rivals`, below the best of them. `offsets` are costs already paid, which count in the relative tolerance.
    """
    ceilings = np.full(len(guesses), np.inf) if ceilings is None else ceilings
    offsets = np.zeros(len(guesses)) if offsets is None else offsets
    results: dict[int, Relaxed] = {}
    levels = _SEGMENTS if oracle.landscape.dim > 1 else [32 * n for n in _SEGMENTS]
    paths = np.array([respace(guess[None], levels[0])[0] for guess in guesses])
    active, previous = np.arange(len(guesses)), np.full(len(guesses), np.inf)
    with np.errstate(all="ignore"):
        for segments in levels if len(guesses) else ():
            paths = respace(paths, segments)
            # The reverse trip sets the scale on which an action near zero is judged.
            back = _moves(oracle, paths[:, ::-1])
            scale = 1e-2 * np.nansum(back.cost * ~back.forced, axis=1) + offsets[active]
            paths, action, settled = _descend(oracle, paths, scale, tolerance)
            change = np.abs(action - previous)
            converged = settled & (change <= tolerance * (action + scale))
            converged |= action - 2 * change >= ceilings[active]
            if rivals:
                ceilings = np.minimum(ceilings, (action + 2 * change).min())
            forced = _moves(oracle, paths).forced.sum(axis=1) > 0
            hopeless = forced & (segments > levels[0])  # the finer path had its chance to find a way round
            for i, number in enumerate(active.tolist()):
                results[number] = Relaxed(
                    paths[i], np.inf if forced[i] else float(action[i]), bool(converged[i] | hopeless[i])
                )
            going = ~converged & ~hopeless & np.isfinite(action)
            active, paths, previous = active[going], paths[going], action[going]
            if len(active) == 0:
                break
    return [results[number] for number in range(len(guesses))]


def actions(oracle: Oracle, paths: Array) -> Array:
    return np.nan_to_num(_moves(oracle, paths).cost.sum(axis=1), nan=np.inf, posinf=np.inf)


def _moves(oracle: Oracle, paths: Array) -> Move:
    return oracle._move((paths[:, 1:] + paths[:, :-1]) / 2, np.diff(paths, axis=1))


def respace(paths: Array, segments: int) -> Array:
    """The same polylines, of shape (paths, corners, dim), with evenly spaced corners."""
    count, _, dim = paths.shape
    lengths = np.cumsum(norm(np.diff(paths, axis=1, prepend=paths[:, :1])), axis=1)
    offsets = 2.0 * np.arange(count)[:, None]  # lays all paths along one axis, for one call of interp
    old, new = lengths / np.maximum(lengths[:, -1:], 1e-300) + offsets, np.linspace(0, 1, segments + 1) + offsets
    result = np.stack([np.interp(new, old.ravel(), paths[..., i].ravel()) for i in range(dim)], axis=-1)
    result[:, 0], result[:, -1] = paths[:, 0], paths[:, -1]
    return result


def _descend(oracle: Oracle, paths: Array, scale: Array, tolerance: float) -> tuple[Array, Array, Mask]:
    paths, action = paths.copy(), actions(oracle, paths)
    settled = np.full(len(paths), paths.shape[-1] == 1)  # on a line there is nowhere else to go
    active, reach = np.flatnonzero(np.isfinite(action) & ~settled), np.ones(len(paths))
    history = [np.full(len(paths), np.inf)] * 4
    for _ in range(_ITERATIONS):
        if len(active) == 0:
            break
        step, gain, forced = _newton_step(oracle, paths[active])
        done = gain <= 0.01 * tolerance * (action[active] + scale[active])
        # A path that the noise cannot follow is worth moving only while its huge penalty falls quickly.
        done |= forced & (action[active] > 0.9 * history[-4][active])
        history.append(action.copy())
        trying = np.flatnonzero(~done)
        for _ in range(12):
            if len(trying) == 0:
                break
            rows = active[trying]
            trial = paths[rows] + reach[rows, None, None] * step[trying]
            value = actions(oracle, trial)
            better = value < action[rows] - 0.1 * reach[rows] * gain[trying]
            paths[rows[better]], action[rows[better]] = trial[better], value[better]
            reach[rows] = np.where(better, np.minimum(2 * reach[rows], 2), reach[rows] / 4)
            trying = trying[~better]
        done[trying] = True  # no step helps: the path sits in a crease of the action, as at a critical point
        lengths = norm(np.diff(paths[active], axis=1))
        uneven = lengths.max(axis=1) > 1.5 * lengths.min(axis=1)
        if uneven.any():
            rows = active[uneven]
            paths[rows] = respace(paths[rows], paths.shape[1] - 1)
            action[rows], reach[rows] = actions(oracle, paths[rows]), np.maximum(reach[rows], 0.25)
        settled[active[done]] = True
        active = active[~done]
    return paths, action, settled


def _newton_step(oracle: Oracle, paths: Array) -> tuple[Array, Array, Mask]:
    """A step for every corner, the fall in action that it promises, and which paths are forced."""
    dim = paths.shape[-1]
    middles, chords = (paths[:, 1:] + paths[:, :-1]) / 2, np.diff(paths, axis=1)
    _, momentum, time, forced = oracle._move(middles, chords)
    pull = -time[..., None] * oracle._force(middles, momentum) / 2
    gradient = momentum[:, :-1] - momentum[:, 1:] + pull[:, :-1] + pull[:, 1:]

    metric, jacobian = oracle._stiffness(middles, momentum)
    time = np.minimum(time, 1e3 * np.median(time, axis=1, keepdims=True))[..., None, None]
    tension, confinement = metric / time, time * (np.swapaxes(jacobian, -1, -2) @ metric @ jacobian) / 4
    diagonal = (tension + confinement)[:, :-1] + (tension + confinement)[:, 1:]
    coupling = (confinement - tension)[:, 1:]
    coupling[:, -1] = 0  # between one path and the next

    tangent = chords[:, 1:] + chords[:, :-1]
    tangent /= np.maximum(norm(tangent), 1e-300)[..., None]
    gradient -= tangent * (gradient * tangent).sum(axis=-1, keepdims=True)
    size = np.trace(diagonal, axis1=-2, axis2=-1)[..., None, None]
    diagonal += size * (1e4 * tangent[..., :, None] * tangent[..., None, :] + 1e-9 * np.eye(dim))

    broken = ~np.isfinite(diagonal).all(axis=(1, 2, 3)) | ~np.isfinite(gradient).all(axis=(1, 2))
    diagonal[broken], coupling[broken], gradient[broken] = np.eye(dim), 0, 0
    columns = np.concatenate([diagonal, coupling], axis=-2).reshape(-1, 2 * dim, dim)
    bands = np.zeros((2 * dim, len(columns), dim))
    for j in range(dim):
        bands[: 2 * dim - j, :, j] = columns[:, j:, j].T
    solution = solveh_banded(bands.reshape(2 * dim, -1), -gradient.ravel(), lower=True, check_finite=False)

    step = np.zeros_like(paths)
    step[:, 1:-1] = solution.reshape(gradient.shape)
    longest = np.maximum(norm(step).max(axis=1), 1e-300)
    step *= np.minimum(1, 0.1 * norm(chords).sum(axis=1) / longest)[:, None, None]
    return step, -(step[:, 1:-1] * gradient).sum(axis=(1, 2)), forced.sum(axis=1) > 0
