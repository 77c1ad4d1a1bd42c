"""One oracle of each kind, on one landscape."""

import numpy as np

import gctutor as gc

BOX = [(-2, 2), (-2, 2)]
FORMULA = "(x^2 - 1)^2 + x/4 + y^2 + x*y/2"
WELLS = gc.Landscape(FORMULA, BOX)
TERMS = [FORMULA + extra for extra in (" + 6x + x*y", " - 2x + 4y", " - 2x - 4y - x*y", " - 2x")]


class CoinFlips(gc.Oracle):
    def sample(self, x, rng):
        return self.landscape.gradient(x) + rng.choice([-3, 3], size=x.shape)

    def hamiltonian(self, x, p):
        return (np.logaddexp(3 * p, -3 * p) - np.log(2) - p * self.landscape.gradient(x)).sum(axis=-1)


ORACLES = {
    "isotropic": gc.GaussianOracle(WELLS, 3),
    "correlated": gc.GaussianOracle(WELLS, cov=[[9, 2], [2, 4]]),
    "varying": gc.GaussianOracle(WELLS.with_well((0.3, 0), depth=1, radius=1), variance="6 + 2f + sin(y)"),
    "truncated": gc.TruncatedGaussianOracle(WELLS, 3, 6),
    "tightly truncated": gc.TruncatedGaussianOracle(WELLS, 5, 4),
    "minibatch": gc.MinibatchOracle(TERMS, BOX, 2),
    "data": gc.MinibatchOracle.from_data(FORMULA + " + u*x + w*sin(y)", {"u": [5, -4, 0], "w": [1, 3, -5]}, BOX),
    "own": CoinFlips(WELLS),
}
