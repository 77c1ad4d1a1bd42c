"""From an initial path to an instanton, which is a path of least action, in stages.

Each stage takes away some of the regularisation, or doubles the segments, and then lets Newton's method settle the path
again. So each starts near its answer. The stages end when neither the mesh nor the regularisation matters any more.

A path's *bias* is how much the regularisation still lowers its action. `Continuation._advance` runs one stage, `_judge`
says whether the path is finished, and `_plan` chooses its next stage. The table in `costs` asks for stages as it needs.

Added noise can only lower an action. So a stage's action, less the error of its mesh, is a lower bound on the final
one, and a path whose bound is too high for it to matter need never be finished.

References
----------
E. L. Allgower and K. Georg, Introduction to Numerical Continuation Methods (2003), chapter 1.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gctutor.core.geometry import TINY, dot
from gctutor.core.inputs import Array
from gctutor.oracles.laws.law import Law
from gctutor.theory.minimum_action.action import Polylines, midpoints, priced, segments
from gctutor.theory.minimum_action.mesh import Scale, first_mesh, refined
from gctutor.theory.minimum_action.newton import minimise
from gctutor.theory.minimum_action.shortcuts import with_linear_ends, without_loops

_FIRST_SEGMENTS = 12  # enough for the action of a plain climb to be within 1%
_SEGMENTS_ON_A_LINE = 192  # there they only have to be added up
_SEGMENTS_SHOWN = 96  # at least, in a path that is handed out
_STACK_SIZE = 100_000  # segments × dim² that go together, so that their Hessians stay in the processor's cache
_DOUBLINGS = 6  # of the segments, after which a path is left in doubt. One with kinks settles slower, and gets one more
_FINE = 2  # doublings, from which the mesh can choose between two ends of a path, and after which it can show kinks
_NEGLIGIBLE = 0.01  # of the cost of a usual climb: a smaller action need only be as exact as one of this size
_SMALL_BIAS = 0.1  # of the action. Below this the noise makes the path, and the regularisation only helps a little
_WHOLE_BIAS = 0.9  # above this the action grows like 1/ε, as it does on a path that the noise cannot make
# A coarse mesh cannot follow a noise whose directions are few. So the first keeps this share of the noise's variance as
# regularisation, if it needs it, and each doubling divides that by 100.
_COARSE_REGULARISATION = 1e-3
_DECISIVE = 1e-5  # a path whose action still grows like 1/ε at this little regularisation is given up
_FIRST_CHANGE = 0.06  # of the action: what a mesh half as fine as the first would usually be out by
# Each stage divides the regularisation by the first of these, or by the second once its bias is small. With longer
# strides Newton's method starts too far from its answer.
_STRIDE, _LONG_STRIDE = 10, 30
_LEAP = 0.02  # of the changes in f along a path: if the midpoints' slopes miss more, a segment has leapt a ridge unseen
_UNSEEN = 5  # times the share that they then miss is the least error that the mesh is taken to have
# The bias, as a share of the action, is the regularisation over the noise's variance in the direction that the path
# needs. Where that variance is this many times below the average, the noise can barely make the path.
_WEAK = 30


class Stage(NamedTuple):
    """The action that a stage found. The rest are shares of it, or of the path's floor if that is more."""

    action: float  # with the bias added
    bias: float
    change: float  # from the coarser mesh
    remaining: float  # that Newton's method might still have gained


@dataclass(eq=False)
class Instanton:
    """A path on its way to least action. It begins as its first five fields."""

    points: Array
    basis: Array  # of the directions in which its corners may move
    regularisation: float  # for the next stage, as a share of the noise's variance
    doublings: int = 0  # of the segments, by the next stage
    is_route: bool = False  # whether it began on a roadmap

    action: float = np.inf  # the best estimate so far. It is infinite at first, and for a path beyond the noise
    lower: float = 0.0  # bound on the action. It equals the action once the path has converged
    is_done: bool = False
    latest: Polylines | None = None  # a stack of one, from the last stage

    is_mesh_new: bool = True  # in the next stage
    coarser: Stage | None = None  # the last stage on the mesh before that stage's
    mesh_error: float = np.inf  # as a share of the action: how much it changed when the segments were last doubled
    foretold: float = np.inf  # the action in the next stage, if that only takes away regularisation
    variance: float = 0.0  # of the noise along the path, in an average direction
    floor: float = 0.0  # the action below which errors are judged as absolute, and not as relative

    @property
    def bias_share(self) -> float:
        """Of the action, in the last stage."""
        return float(self.latest.bias[0] / (self.latest.action[0] + TINY)) if self.latest else 0.0

    @property
    def seems_impossible(self) -> bool:
        return self.bias_share > _WHOLE_BIAS

    @property
    def may_have_kinks(self) -> bool:
        """Whether the noise can make this path, but barely, and the mesh is fine enough to show how.

        Such a path follows one sample's gradient for a while, and then turns sharply to another's.
        """
        if self.latest is None or self.doublings <= _FINE:
            return False
        added = self.latest.regularisation[0] / self.variance
        return bool(_WEAK * added < self.bias_share <= _SMALL_BIAS)

    def give_up(self) -> None:
        self.action = self.lower = np.inf
        self.is_done = True


class Continuation:
    """`usual` is the cost of a usual climb in this landscape, if one is known. `work` counts segments × iterations."""

    def __init__(self, law: Law, scale: Scale, usual: float, *, is_gradient: bool) -> None:
        self._law, self._scale, self._usual, self._is_gradient = law, scale, usual, is_gradient
        self.work = 0

    def advance(self, paths: Sequence[Instanton], tolerance: float) -> None:
        """Take each path through one more stage. Those that are alike go as one stack."""
        stacks = defaultdict(list)
        for path in paths:
            corners = len(path.points) if path.latest else 0
            stacks[corners, path.doublings, path.may_have_kinks, path.basis.tobytes()].append(path)
        with np.errstate(all="ignore"):
            for stack in stacks.values():
                count = _STACK_SIZE // (2 ** stack[0].doublings * _FIRST_SEGMENTS * len(stack[0].basis) ** 2) + 1
                for first in range(0, len(stack), count):
                    self._advance(stack[first : first + count], tolerance)

    def smoothed(self, path: Instanton, tolerance: float) -> Polylines:
        """A finished path on a mesh that is fine enough to be drawn, or to be priced by other means."""
        assert path.latest is not None
        if path.latest.costs.size >= _SEGMENTS_SHOWN:
            return path.latest
        finer = replace(path, doublings=path.doublings + 1)
        self.advance([finer], tolerance)
        if finer.latest is path.latest:  # the finer mesh could not be priced
            return path.latest
        return self.smoothed(replace(finer, doublings=path.doublings + 1), tolerance)

    def pinned(self, lines: Polylines, basis: Array, corner: int, shifts: Array, accuracy: float) -> Array:
        """The least action near one path, with one corner held away from its place by each of some shifts."""
        total = np.zeros(len(shifts))
        points, regularisation = lines.points[0], lines.regularisation.repeat(len(shifts))
        weights = np.interp(np.arange(len(points)), [0, corner, len(points) - 1], [0, 1, 0])
        bent = points + weights[:, None] * shifts[:, None]
        for part in (bent[:, : corner + 1], bent[:, corner:]):
            with np.errstate(all="ignore"):
                halves = priced(self._law, part.copy(), regularisation)
                tolerances = accuracy / (halves.action + accuracy)
                minima = minimise(self._law, halves, basis, self._scale, lambda same: same, tolerances, 0 * total)
            total += minima.lines.action
        return total

    def _advance(self, paths: list[Instanton], tolerance: float) -> None:
        basis = paths[0].basis
        count = (_FIRST_SEGMENTS if basis.shape[1] > 1 else _SEGMENTS_ON_A_LINE) * 2 ** paths[0].doublings
        lines = self._next_stage(paths, count) if paths[0].latest else self._first_stage(paths, count)

        floors = np.array([path.floor for path in paths])
        # While the regularisation or a coarse mesh spoils the action, it is not worth settling to many digits:
        # a thirtieth of that error will do, and otherwise a tenth of the error that is allowed in all.
        # A new mesh lies off the valley's floor and exaggerates the bias, so the last stage's counts if it was less.
        settled = [path.bias_share if path.latest else np.inf for path in paths]
        biases = np.nan_to_num(np.minimum(lines.bias / lines.action, settled))
        coarseness = _FIRST_CHANGE if paths[0].doublings < _FINE else 0
        finest = tolerance / 10 if paths[0].doublings else tolerance  # no path ends on its first mesh
        tolerances = np.maximum(np.maximum(biases, coarseness) / 30, finest)
        respaced = partial(self._remeshed, count=count)
        lines, remaining, iterations = minimise(
            self._law, lines, basis, self._scale, respaced, tolerances, floors, slides=paths[0].may_have_kinks
        )
        self.work += count * iterations
        remaining += tolerances * lines.action

        outcomes = zip(lines.action, lines.bias, remaining, self._unseen(lines.points), strict=True)
        for row, (path, outcome) in enumerate(zip(paths, outcomes, strict=True)):
            if np.isfinite(outcome[0]):
                path.points = lines.points[row]
                path.latest = Polylines(*(array[row : row + 1] for array in lines))
            self._judge(path, *outcome, tolerance)

    def _first_stage(self, paths: list[Instanton], count: int) -> Polylines:
        points = first_mesh([path.points for path in paths], self._scale, count)
        covariances = self._law.moments(midpoints(points))[1]
        variances = np.median(np.trace(covariances, axis1=2, axis2=3), axis=1) / paths[0].basis.shape[1]
        variances[~(variances > 0)] = self._law.scale**2
        # Where a path slides down for next to nothing, the climb back shows what a real cost would be.
        back = priced(self._law, points[:, ::-1], variances).action
        floors = _NEGLIGIBLE * np.nan_to_num(np.minimum(back, self._usual), posinf=0)
        for path, variance, floor in zip(paths, variances, floors, strict=True):
            path.variance, path.floor = variance, floor
        return priced(self._law, points, variances * [path.regularisation for path in paths])

    def _next_stage(self, paths: list[Instanton], count: int) -> Polylines:
        before = Polylines(*map(np.concatenate, zip(*(path.latest for path in paths if path.latest), strict=True)))
        regularisation = np.array([path.regularisation * path.variance for path in paths])
        if before.costs.shape[1] == count:
            return priced(self._law, before.points, regularisation, before)
        # The ends are judged on the settled path. On a new mesh, every part of it looks more costly than it is.
        is_fine = paths[0].doublings >= _FINE and paths[0].basis.shape[1] > 1
        points = with_linear_ends(self._law, before, paths[0].basis) if is_fine else before.points
        points = self._remeshed(points, count)
        lines = priced(self._law, points, regularisation)
        # The new segments may lie far from what the noise can do. If the action triples, some regularisation
        # comes back, fivefold at a time and by at most 5⁶, which undoes three stages.
        limits = 3 * (before.action + [path.floor for path in paths])
        for _ in range(6):
            if len(rows := np.flatnonzero(lines.action > limits)) == 0:
                break
            lines.put(rows, priced(self._law, points[rows], 5 * lines.regularisation[rows]))
        for path, variance in zip(paths, lines.regularisation, strict=True):
            path.regularisation = variance / path.variance
        return lines

    def _remeshed(self, points: Array, count: int) -> Array:
        return refined(without_loops(points), self._scale, self._law.landscape, count)

    def _unseen(self, points: Array) -> Array:
        """The share of the changes in f along each path that the slopes at its midpoints fail to add up to."""
        if not self._is_gradient:
            return np.zeros(len(points))
        heights = self._law.landscape(points)
        rises = np.diff(heights)
        seen = dot(self._law.landscape.gradient(midpoints(points)), segments(points))
        rounding = 1e-13 * np.abs(heights).sum(axis=1)
        missed = np.maximum(np.abs(rises - seen).sum(axis=1) - rounding, 0)
        return missed / (np.abs(rises).sum(axis=1) + TINY)

    def _judge(
        self, path: Instanton, action: float, bias: float, remaining: float, unseen: float, tolerance: float
    ) -> None:
        """Record what a stage has shown."""
        if not np.isfinite(action):
            path.is_done = True
            if path.action == np.inf:
                path.lower = np.inf
            elif path.latest and path.latest.bias[0] > _SMALL_BIAS * (path.action + path.floor):
                path.action = np.inf  # the last stage leant on the regularisation, so it bounds nothing from above
            return
        size = action + path.floor + TINY
        path.action = action + bias
        coarser = path.coarser or Stage(np.inf, 0, np.inf, 0)
        stage = Stage(path.action, bias / size, abs(path.action - coarser.action) / size, remaining / size)

        # The midpoint rule's error falls fourfold at each doubling. So of a change c, c/4 + c/16 + … = c/3 is to come.
        by_this_change = stage.change / 3
        by_the_one_before = min(coarser.change, _FIRST_CHANGE) / 4 / 3  # since two meshes can agree by chance
        by_coarser_bias = coarser.bias**2  # which was added back only to first order
        mesh_error = max(by_this_change, by_the_one_before, by_coarser_bias)
        bias_error = stage.bias / 2  # it is added back too, but is trusted only to within half
        if unseen <= _LEAP and mesh_error + bias_error + stage.remaining <= tolerance:
            path.action += (path.action - coarser.action) / 3  # Richardson's extrapolation: add what is to come
            path.action = path.lower = max(path.action, 0)
            path.is_done = True
            return

        if path.is_mesh_new:
            # A coarser stage that had not settled may agree with this one by chance. It might have ended far lower.
            change = max(stage.change, coarser.remaining - (coarser.action - path.action) / size)
            path.mesh_error = change if unseen <= _LEAP else max(change, _UNSEEN * unseen)
        elif coarser.bias > _SMALL_BIAS:  # that was measured on a smoothed path, and this one may turn more sharply
            path.mesh_error = max(path.mesh_error, _FIRST_CHANGE / 4 ** (path.doublings - 1))
        # A rise that the bias did not foretell may be the fault of the mesh, so it does not count towards the bound.
        trusted = action if path.is_mesh_new else min(action, path.foretold)
        path.lower = max(trusted - max(path.mesh_error, mesh_error if path.is_mesh_new else 0) * size - remaining, 0)
        path.foretold = trusted * _STRIDE**stage.bias  # since near ε the action grows like ε to the power −bias
        self._plan(path, stage, is_mesh_fine=mesh_error < tolerance / 2)

    def _plan(self, path: Instanton, stage: Stage, *, is_mesh_fine: bool) -> None:
        """Choose the next stage: less regularisation, more segments, or both."""
        least = self._law.least_regularisation
        is_decided = stage.bias > _WHOLE_BIAS and path.regularisation < 1.01 * _DECISIVE and path.doublings >= 2
        if least and (is_decided or (stage.bias > _SMALL_BIAS and path.doublings >= _DOUBLINGS)):
            path.give_up()
            return

        # The first doubling comes at once, since it gives a lower bound, and that may be all that is wanted.
        least_here = max(_COARSE_REGULARISATION / 100**path.doublings, least)
        can_withdraw = path.regularisation > 1.01 * least_here and path.doublings > 0
        if stage.bias <= _SMALL_BIAS:
            path.regularisation = max(path.regularisation / _LONG_STRIDE, least)
            path.is_mesh_new = not (can_withdraw and is_mesh_fine)
        elif can_withdraw:
            path.regularisation = max(path.regularisation / _STRIDE, least_here)
            path.is_mesh_new = False
        else:
            path.is_mesh_new = True
        if path.is_mesh_new:
            path.is_done = path.doublings >= _DOUBLINGS + path.may_have_kinks
            path.doublings += 1
            path.coarser = stage
