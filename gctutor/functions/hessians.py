"""Hessians in many dimensions, where one tape for all the entries would be too long.

In general a Hessian is built from its products with the axes. But most models read their parameters only through a few
linear forms. If the loss on a row is φ(z) with z = Ax + b, its Hessian is Aᵀ ∇²φ(z) A. Only the small matrix ∇²φ is
worked out for each point and row, and the sum over the rows is a product of matrices, which is up to ten times quicker.

References
----------
A. Griewank and A. Walther, Evaluating Derivatives, second edition (2008), chapter 11, on partial separability.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gctutor.core.inputs import Array
from gctutor.functions.derivatives import gradient
from gctutor.functions.program import NotCompilable, Program, TapeProgram
from gctutor.functions.tape import ZERO, Tape

_MOST_STEPS = 1_000_000  # forms × steps of the tape, up to which this takes about a second to set up
_MOST_ENTRIES = 10  # of ∇²φ, for each coordinate. With more, the tape alone is quicker
_PIECE_SIZE = 1_000_000  # numbers that are held at once


class HessianProgram(Program):
    """A Hessian, row by row, from its product with a vector. That program's inputs begin with the vector."""

    def __init__(self, product: Program) -> None:
        self._product, self._dim = product, product.outputs
        self.inputs, self.outputs = product.inputs - self._dim, self._dim**2

    @property
    def cost(self) -> float:
        return self._dim * self._product.cost

    def compile(self, reads: Sequence[int], writes: Sequence[int]) -> int:
        raise NotCompilable("a Hessian of this size is worked out one row at a time")

    def __call__(self, points: Array, constants: Array) -> Array:
        return self.mean(points, constants, np.empty((1, 0)))

    def mean(self, points: Array, constants: Array, rows: Array) -> Array:
        inputs = np.empty((*points.shape[:-1], self._dim, self._dim + points.shape[-1]))
        inputs[..., : self._dim] = np.eye(self._dim)
        inputs[..., self._dim :] = points[..., None, :]
        matrices = self._product.mean(inputs, constants, rows)
        with np.errstate(all="ignore"):
            symmetric = (matrices + matrices.swapaxes(-1, -2)) / 2
        return symmetric.reshape(*points.shape[:-1], self.outputs)


class FactoredHessian(Program):
    """`curvatures` gives the entries of ∇²φ that are not zero, at the `pairs` of forms (a, b) with a ≤ b.

    `coefficients` gives those of A, form by form. Each form reads the coordinates that `axes` lists for it.
    """

    def __init__(
        self, dim: int, curvatures: Program, pairs: list[tuple[int, int]], coefficients: Program, axes: list[list[int]]
    ) -> None:
        self._dim, self._curvatures, self._coefficients = dim, curvatures, coefficients
        self.inputs, self.outputs = curvatures.inputs, dim**2
        ends = np.cumsum([len(own) for own in axes])
        columns = [slice(end - len(own), end) for own, end in zip(axes, ends, strict=True)]
        self._terms = [
            (columns[a], columns[b], np.add.outer(dim * np.array(axes[a]), axes[b]).ravel(), 0.5 if a == b else 1.0)
            for a, b in pairs
        ]

    @classmethod
    def of(cls, tape: Tape, output: int, dim: int, inputs: int) -> FactoredHessian | None:
        """None if the forms are too many for it to pay."""
        nodes = tape.needed([output])
        degrees = tape.degrees(nodes, dim)
        forms = sorted(
            {arg for node in nodes if degrees[node] == 2 for arg in tape.steps[node].args if degrees[arg] == 1}
        )
        if not 0 < len(forms) * len(nodes) <= _MOST_STEPS:
            return None

        outer = Tape()  # φ, with a new input in place of each form
        z = [outer.leaf("input", inputs + a) for a in range(len(forms))]
        (phi,) = _copied(tape, [output], outer, dict(zip(forms, z, strict=True)))
        second = [gradient(outer, slope, z) for slope in gradient(outer, phi, z)]
        pairs = [(a, b) for a in range(len(z)) for b in range(a, len(z)) if second[a][b] != ZERO]
        if not 0 < len(pairs) <= _MOST_ENTRIES * dim:
            return None
        entries = _copied(outer, [second[a][b] for a, b in pairs], tape, dict(zip(z, forms, strict=True)))

        x = [tape.leaf("input", axis) for axis in range(dim)]
        slopes = [gradient(tape, form, x) for form in forms]
        axes = [[axis for axis in range(dim) if row[axis] != ZERO] for row in slopes]
        if not all(axes):  # a form such as 0 × x
            return None
        coefficients = [row[axis] for row, own in zip(slopes, axes, strict=True) for axis in own]
        return cls(dim, TapeProgram(tape, entries, inputs), pairs, TapeProgram(tape, coefficients, inputs), axes)

    @property
    def cost(self) -> float:
        return self._curvatures.cost + 0.05 * sum(len(places) for _, _, places, _ in self._terms)

    def compile(self, reads: Sequence[int], writes: Sequence[int]) -> int:
        raise NotCompilable("a Hessian of this size is worked out by products of matrices")

    def __call__(self, points: Array, constants: Array) -> Array:
        flat = points.reshape(-1, self.inputs)
        hessians = [self.mean(point[: self._dim], constants, point[None, self._dim :]) for point in flat]
        return np.reshape(hessians, (*points.shape[:-1], self.outputs))

    def mean(self, points: Array, constants: Array, rows: Array) -> Array:
        flat = points.reshape(-1, self._dim)
        weights = np.broadcast_to(1 / len(rows), (len(flat), len(rows)))
        return self.weighted_sum(flat, constants, rows, weights).reshape(*points.shape[:-1], self.outputs)

    def weighted_sum(self, points: Array, constants: Array, rows: Array, weights: Array) -> Array:
        halves = np.zeros((self.outputs, len(points)))  # the Hessian is this plus its transpose
        row_count = max(_PIECE_SIZE // self.outputs, 1)
        point_count = max(_PIECE_SIZE // (min(row_count, len(rows)) * len(self._terms) + self.outputs), 1)
        with np.errstate(all="ignore"):
            for some_rows in (slice(first, first + row_count) for first in range(0, len(rows), row_count)):
                coefficients = self._coefficients.by_row(np.zeros(self._dim), constants, rows[some_rows])
                for some in (slice(first, first + point_count) for first in range(0, len(points), point_count)):
                    curvatures = self._curvatures.by_row(points[some], constants, rows[some_rows])
                    weighted = np.ascontiguousarray(np.moveaxis(curvatures, 2, 0)) * weights[some, some_rows]
                    for entry, (a, b, places, share) in zip(weighted, self._terms, strict=True):
                        products = coefficients[:, a, None] * (share * coefficients[:, None, b])
                        halves[places, some] += products.reshape(len(products), -1).T @ entry.T
            matrices = halves.reshape(self._dim, self._dim, -1)
            return np.ascontiguousarray((matrices + matrices.swapaxes(0, 1)).reshape(halves.shape).T)


def _copied(source: Tape, outputs: list[int], target: Tape, given: dict[int, int]) -> list[int]:
    """Write some outputs of one tape on another, where the steps that are `given` already stand."""
    nodes = dict(given)
    for node in source.needed(outputs):
        op, args, value = source.steps[node]
        if node not in nodes:
            nodes[node] = target(op, *(nodes[arg] for arg in args)) if args else target.leaf(op, value)
    return [nodes[node] for node in outputs]
