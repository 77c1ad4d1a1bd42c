"""Newton's method on the action of polylines, moving their corners across the path."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpbsv
from scipy.ndimage import gaussian_filter1d

from gctutor.core.geometry import eigh, norm
from gctutor.core.inputs import Array
from gctutor.oracles.laws.law import Law
from gctutor.oracles.laws.local import Move
from gctutor.theory.routes.polylines import doubled, measured, resampled
from gctutor.theory.routes.skeleton import Skeleton

_ITERATIONS, _PATIENCE = 20, 4
_PROBE = 2e-4  # the shift, in segments, from which second derivatives are taken
_LONGEST = 0.3  # a step, in local scales, so that no corner leaps a ridge
_UNEVEN = 3.0  # how far the segments may grow or shrink beside each other before the corners are spread out again
_RADIAN = 0.5  # a turn of one radian gets as many corners as this many scales of length
_STEEP = 0.25  # the corners that go to changes in f, for each that goes to length
_DAMPINGS = (1e-3, 1e-2, 0.05, 0.25, 1.1)  # of the segments' Hessians with their signs removed; the last is safe


def moves(law: Law, paths: Array, slack: float) -> Move:
    return law.move((paths[..., 1:, :] + paths[..., :-1, :]) / 2, np.diff(paths, axis=-2), slack)


def evened(skeleton: Skeleton, paths: Array, segments: int) -> Array:
    """The paths with their corners spread evenly in units of the local scale, but closer on bends and steep slopes."""
    sides, chords = np.diff(measured(paths, skeleton.scale(paths))), np.diff(paths, axis=1)
    turns = np.nan_to_num(norm(np.diff(chords / norm(chords)[..., None], axis=1)))
    bends = gaussian_filter1d(np.pad(turns, ((0, 0), (1, 0))) + np.pad(turns, ((0, 0), (0, 1))), 1.5, axis=1) / 2
    rises = np.abs(np.diff(skeleton.landscape(paths)))
    slopes = np.nan_to_num(rises / rises.sum(axis=1, keepdims=True)) * sides.sum(axis=1, keepdims=True)
    weights = sides + np.minimum(_RADIAN * bends, 6 * sides) + _STEEP * slopes
    return resampled(paths, np.cumsum(np.pad(weights, ((0, 0), (1, 0))), axis=1), segments)


def descend(
    skeleton: Skeleton, paths: Array, slack: float, enough: Callable[[Array], Array]
) -> tuple[Array, Array, Array]:
    """The paths, their actions, and how much further each action may still fall.

    `enough` takes the actions, and gives for each the gain that is too small to be worth a step.
    """

    def actions(lines: Array) -> Array:
        total = moves(skeleton.law, lines, slack).cost.sum(axis=1)
        return np.where(np.isnan(total), np.inf, total)

    paths, action = paths.copy(), actions(paths)
    active = np.flatnonzero(np.isfinite(action) & (paths.shape[-1] > 1))  # on a line there is nowhere else to go
    reach, history = np.ones(len(paths)), [np.full(len(paths), np.inf)] * _PATIENCE
    spacing = norm(np.diff(paths, axis=1))
    for _ in range(_ITERATIONS):
        if len(active) == 0:
            break
        history.append(action.copy())
        scales = skeleton.scale(paths[active])
        sides = norm(np.diff(paths[active], axis=1)) / spacing[active]
        if len(rows := active[sides.max(axis=1) > _UNEVEN * sides.min(axis=1)]):
            paths[rows] = evened(skeleton, doubled(paths[rows]), paths.shape[1] - 1)
            action[rows], spacing[rows] = actions(paths[rows]), norm(np.diff(paths[rows], axis=1))
        step, gain = _newton_step(skeleton.law, paths[active], slack)
        gain, slight = np.minimum(gain, action[active]), enough(action)[active]
        reach[active] = np.minimum(3 * reach[active], np.minimum(1, _LONGEST / (norm(step) / scales).max(axis=1)))
        done, trying = gain <= slight, np.flatnonzero(gain > slight / 10)
        for _ in range(8):
            if len(trying) == 0:
                break
            rows = active[trying]
            trial = paths[rows] + reach[rows, None, None] * step[trying]
            value = actions(trial)
            better = value < action[rows] - 0.01 * reach[rows] * gain[trying]
            paths[rows[better]], action[rows[better]] = trial[better], value[better]
            reach[rows[~better]] /= 3
            trying = trying[~better & ~done[trying]]
        # Where no step helps, or none has for some time, the path sits in a crease, as at a critical point.
        done[trying] = True
        done |= np.abs(history[-_PATIENCE][active] - action[active]) <= slight
        active = active[~done]
    remaining = np.zeros(len(paths))
    remaining[active] = 3 * np.abs(history[-_PATIENCE] - action)[active]
    return paths, action, remaining


def _newton_step(law: Law, paths: Array, slack: float) -> tuple[Array, Array]:
    """A step for every corner, and the fall in action that it promises."""
    count, corners, dim = paths.shape
    chords, free = np.diff(paths, axis=1), dim - 1
    across = np.zeros((count, corners, dim, free))
    across[:, 1:-1] = _normals(chords[:, 1:] + chords[:, :-1])
    probe = _PROBE * norm(chords)[:, np.minimum(np.arange(corners), corners - 2)]

    # A segment feels only its own two corners, so shifting every other corner at once gives a column for each.
    even = np.arange(corners) % 2 == 0
    shifts = np.moveaxis(across, -1, 0) * probe[..., None]
    lines = paths + np.concatenate([np.zeros((1, *paths.shape)), shifts * even[:, None], shifts * ~even[:, None]])
    middles = (lines[..., 1:, :] + lines[..., :-1, :]) / 2
    _, momentum, time, _ = law.move(middles, np.diff(lines, axis=-2), slack)
    pull = -time[..., None] * law.force(middles, momentum) / 2
    slopes = np.concatenate(
        [
            np.einsum("...i,...ij->...j", pull - momentum, across[:, :-1]),
            np.einsum("...i,...ij->...j", pull + momentum, across[:, 1:]),
        ],
        axis=-1,
    )
    by_even, by_odd = np.split(np.moveaxis(slopes[1:] - slopes[0], 0, -1), 2, axis=-1)
    first = np.where(even[:-1, None, None], by_even, by_odd) / probe[:, :-1, None, None]
    second = np.where(even[:-1, None, None], by_odd, by_even) / probe[:, 1:, None, None]
    hessians = np.concatenate([first, second], axis=-1)
    hessians[~np.isfinite(hessians)] = 0
    hessians = (hessians + np.swapaxes(hessians, -1, -2)) / 2
    gradient = (slopes[0, :, :-1, free:] + slopes[0, :, 1:, :free]).reshape(count, -1)
    solution = _solved(hessians, -gradient)
    step = np.zeros_like(paths)
    step[:, 1:-1] = np.einsum("...ij,...j->...i", across[:, 1:-1], solution.reshape(count, -1, free))
    gain = -(solution * gradient).sum(axis=1)
    return step, np.where(np.isfinite(gain), gain, 0)


def _solved(hessians: Array, right: Array) -> Array:
    """Each path's Newton system, damped as little as makes it positive definite. Its solution then leads downhill."""
    bands, solution = banded(hessians), np.zeros_like(right)

    def solve(k: int, band: Array) -> bool:
        _, answer, failed = dpbsv(band, right[k], lower=1)
        solution[k] = 0 if failed else answer
        return not failed

    if indefinite := [k for k, band in enumerate(bands) if not solve(k, band)]:
        curvatures, axes = eigh(hessians[indefinite].reshape(-1, *hessians.shape[2:]))
        sizes = np.abs(curvatures) + 1e-9 * np.abs(curvatures).max(axis=1, keepdims=True)
        unsigned = np.einsum("nik,njk->nij", axes * sizes[:, None], axes).reshape(-1, *hessians.shape[1:])
        for k, damper in zip(indefinite, banded(unsigned), strict=True):
            for damping in _DAMPINGS:
                if solve(k, bands[k] + damping * damper):
                    break
    return solution


def _normals(tangents: Array) -> Array:
    """For each tangent, an orthonormal basis of the directions across it, by a Householder reflection."""
    mirror = tangents / np.maximum(norm(tangents), 1e-300)[..., None]
    mirror[..., 0] += np.where(mirror[..., 0] < 0, -1, 1)
    mirror /= norm(mirror)[..., None]
    return np.eye(tangents.shape[-1])[:, 1:] - 2 * mirror[..., :, None] * mirror[..., None, 1:]


def banded(hessians: Array) -> Array:
    """The sum of the segments' Hessians over the inner corners, in LAPACK's lower band form, for each path."""
    free = hessians.shape[-1] // 2
    diagonal = hessians[:, :-1, free:, free:] + hessians[:, 1:, :free, :free]
    columns = np.concatenate([diagonal, hessians[:, 1:, free:, :free]], axis=-2)
    bands = np.zeros((len(hessians), 2 * free, diagonal.shape[1], free))
    for j in range(free):
        bands[:, : 2 * free - j, :, j] = np.swapaxes(columns[:, :, j:, j], 1, 2)
    return bands.reshape(len(hessians), 2 * free, -1)
