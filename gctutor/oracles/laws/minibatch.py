"""H(x, p) = b ln mean_i exp(−⟨p, ∇f_i(x)⟩/b), for batches of b terms."""

from functools import cached_property

import numpy as np
from scipy.special import softmax

from gctutor.core.geometry import apply, flat
from gctutor.core.inputs import Array, Indices
from gctutor.landscapes.landscape import Landscape
from gctutor.oracles.laws.law import ExactLaw
from gctutor.oracles.laws.local import Local, Move, pieces
from gctutor.oracles.laws.tilting import Bounded, moves
from gctutor.oracles.noise import Batches

_FEW_AXES = 2  # up to here, a difference along each axis costs little more than one along the momentum


class MinibatchLaw(ExactLaw):
    def __init__(self, landscape: Landscape, batches: Batches) -> None:
        super().__init__(landscape)
        self._batches, self._batch = batches, batches.size

    def local(self, x: Array) -> Local:
        all_pulls, batch = -self._batches.gradients(x), self._batch

        def evaluate(rows: Indices, p: Array) -> tuple[Array, Array, Array]:
            pulls = all_pulls[rows]
            exponents = (pulls @ p[:, :, None])[..., 0] / batch
            top = exponents.max(axis=1, keepdims=True)
            weights = np.exp(exponents - top)
            total = weights.sum(axis=1, keepdims=True)
            weights /= total
            mean = weights[:, None] @ pulls
            centred = pulls - mean
            covariance = np.swapaxes(centred * weights[..., None], 1, 2) @ centred / batch
            return batch * (top + np.log(total / pulls.shape[1]))[:, 0], mean[:, 0], covariance

        return evaluate

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        """The rows without repeats, and for each the logarithm of its share."""
        rows, counts = np.unique(self._batches.rows, axis=0, return_counts=True)
        return rows, np.log(counts / counts.sum())

    def _pulls(self, x: Array) -> Array:
        """Minus the gradients of the distinct terms, at points of shape (n, dim)."""
        return -self._batches.gradients(x, self._distinct[0])

    def move(self, x: Array, step: Array, slack: float, *, rough: bool = False) -> Move:
        noise = Bounded(self._distinct[1], np.zeros((0, 4)), slack * self._batch)
        cost, momentum, time, aid = moves(self._pulls, noise, x, step, rough=rough)
        return Move(self._batch * cost, self._batch * momentum, time, aid)  # a batch of b has the Hamiltonian b H(p/b)

    def pushes(self, x: Array) -> Array:
        return self._pulls(x)

    def force(self, x: Array, p: Array) -> Array:
        points, momenta, force = flat(x), flat(p), np.empty(flat(x).shape)
        for piece in pieces(len(points), len(self._distinct[1])):

            def work(places: Array, momentum: Array = momenta[piece]) -> Array:
                return (self._pulls(places) @ momentum[:, :, None])[..., 0]

            weights = softmax(work(points[piece]) / self._batch + self._distinct[1], axis=1)
            if x.shape[-1] <= _FEW_AXES:
                slopes = self.across(work, points[piece])
            else:
                slopes = self._turns(points[piece], momenta[piece])
            force[piece] = np.einsum("nk,nki->ni", weights, slopes)
        return force.reshape(x.shape)

    def _turns(self, x: Array, p: Array) -> Array:
        """The derivative of each term's pull along p. A Hessian is symmetric, so this is the gradient of its work."""
        shift, factor = self._nudges(p)
        return factor * (self._pulls(x + shift) - self._pulls(x - shift))

    def bends(self, x: Array, p: Array, ways: Array) -> tuple[Array, Array, Array]:
        pulls, turns = self._pulls(x), self._turns(x, p) @ ways
        weights = softmax(apply(pulls, p) / self._batch + self._distinct[1], axis=1)
        force = np.einsum("nk,nki->ni", weights, turns)
        deviations = np.swapaxes((turns - force[:, None]) * weights[..., None], 1, 2) / self._batch
        # The weighted Hessian of the terms, a little ahead along p and a little behind.
        (shift, factor), h = self._nudges(p), self._shift / 10
        steps = np.vstack([np.zeros(x.shape[1]), h * ways.T])
        means = np.array(
            [[w @ self._pulls(y + steps) for w, y in zip(weights, x + s, strict=True)] for s in (shift, -shift)]
        )
        ahead, behind = np.swapaxes((means[:, :, 1:] - means[:, :, :1]) @ ways / h, 2, 3)
        return force, factor * (ahead - behind) + deviations @ turns, (ahead + behind) / 2 + deviations @ (pulls @ ways)

    def influence(self, x: Array, p: Array, times: Array) -> Array:
        """−∫ ∂H/∂w dt along a path, where term i is drawn with a chance in proportion to w_i, and every w_i is 1."""
        total = np.zeros(len(self._batches.rows))
        for piece in pieces(len(x), len(total)):
            tilted = softmax(-apply(self._batches.gradients(x[piece]), p[piece]) / self._batch, axis=1)
            total += times[piece] @ (1 / len(total) - tilted)
        return self._batch * total
