"""Ways to write `sample`, each as a function of the oracle, x and rng."""

import numpy as np
from noises import ORACLES, WELLS
from scipy import stats

import gctutor as gc

ROOT = np.array([[3.0, 0.0], [1.0, 2.0]])
DATA = {"errors": np.array([[5.0, 1.0], [-4.0, 3.0], [-1.0, -4.0]])}
BOUND = 40  # on |G|, which the few points of a trial stay under, and many runs together exceed


def noisy(x, rng):
    return WELLS.gradient(x) + 3 * rng.standard_normal(x.shape)


def outliers(self, x, rng):
    z = rng.normal(size=np.shape(x))
    z[rng.random(x.shape) < 0.05] *= 8
    return WELLS.gradient(x) + 2 * z


def by_columns(self, x, rng):
    x = np.asarray(x, dtype=float)
    g = np.zeros(x.shape)
    g[:, 0] = 4 * x[:, 0] * (x[:, 0] ** 2 - 1) + rng.normal(0, 4, len(x))
    g[..., 1] = 2 * x[..., 1]
    g += rng.uniform(-1, 1, x.shape)
    return g


def masked_clip(self, x, rng):
    g = noisy(x, rng)
    sizes = np.sqrt((g**2).sum(-1))
    g[sizes > 6] *= 6 / sizes[sizes > 6, None]
    return g


def own_minibatch(self, x, rng):
    terms = ORACLES["minibatch"].gradients(x)
    return terms[np.arange(len(x))[:, None], rng.integers(4, size=(len(x), 2))].mean(axis=1)


def local_covariance(self, x, rng):
    root = np.linalg.cholesky(ORACLES["varying"].covariance(x))
    return WELLS.gradient(x) + np.einsum("...ij,...j->...i", root, rng.normal(size=x.shape))


def one_coordinate(self, x, rng):
    g = WELLS.gradient(x)
    g[np.arange(len(x)), rng.integers(2, size=len(x))] += rng.normal(0, 5, len(x))
    return g + np.eye(2)[rng.integers(2, size=len(x))] * np.array([-3, 3])[rng.integers(2, size=x.shape)]


def row_clip(self, x, rng):
    g = noisy(x, rng)
    return g * np.minimum(1, 6 / np.linalg.norm(g, axis=-1, keepdims=True))


TOGETHER = {
    "inherited": gc.GaussianOracle.sample,
    "Student": lambda self, x, rng: WELLS.gradient(x) + 2 * rng.standard_t(9, x.shape).clip(-6, 6),
    "SciPy": lambda self, x, rng: WELLS.gradient(x) + stats.uniform.rvs(-5, 10, size=x.shape, random_state=rng),
    "varying": lambda self, x, rng: rng.normal(WELLS.gradient(x), 3 + np.tanh(x)),
    "with the height": lambda self, x, rng: rng.normal(WELLS.gradient(x), np.sqrt(9 + self.landscape(x))[..., None]),
    "correlated": lambda self, x, rng: WELLS.gradient(x) + rng.standard_normal(x.shape) @ ROOT.T,
    "multivariate": lambda self, x, rng: (
        WELLS.gradient(x) + rng.multivariate_normal(np.zeros(2), 9 * np.eye(2), len(x))
    ),
    "tabulated": lambda self, x, rng: rng.normal(WELLS.gradient(x), np.interp(x, [-1, 1], [3, 4])),
    "dropout": lambda self, x, rng: np.where(rng.random(x.shape) < 0.5, 0, 2 * noisy(x, rng)),
    "looked up": lambda self, x, rng: WELLS.gradient(x) + DATA["errors"][rng.integers(0, 3, size=x.shape[:-1])],
    "stacked": lambda self, x, rng: WELLS.gradient(x) + np.array([rng.laplace(0, 3, len(x)), 0 * x[:, 0]]).T,
    **{
        f.__name__: f
        for f in (outliers, by_columns, masked_clip, own_minibatch, local_covariance, one_coordinate, row_clip)
    },
}


def sometimes_picky(self, x, rng):
    g = gc.GaussianOracle.sample(self, x, rng)
    if (near := np.abs(x[:, 0] - 0.2) < 0.01).any():
        g[near] += rng.laplace(size=(near.sum(), 2))
    return g


def forgiving(self, x, rng):
    g = noisy(x, rng)
    try:
        return g * min(1.0, BOUND / float(np.linalg.norm(g)))
    except Exception:
        return g


def worst_is_dropped(self, x, rng):
    g = noisy(x, rng)
    g[(np.abs(g) == np.abs(g).max()) & (np.abs(g) > 9)] = 0
    return g


def clipped_noise(self, x, rng):
    z = DATA["errors"][rng.integers(0, 3, size=len(x))]
    return WELLS.gradient(x) + z * np.minimum(1, 12 / np.sqrt(np.sum(z * z)))


def after(change):
    return lambda self, x, rng: change(noisy(x, rng))


ONE_BY_ONE = {
    "fixed size": lambda self, x, rng: WELLS.gradient(x) + 3 * rng.normal(size=2),
    "seeded from rng": lambda self, x, rng: noisy(x, np.random.default_rng(rng.integers(2**32))),
    "always mixing": after(lambda g: g * 6 / max(np.linalg.norm(g), 6)),
    "min": after(lambda g: g * min(1, BOUND / np.linalg.norm(g))),
    "np.minimum": after(lambda g: g * np.minimum(1, BOUND / np.linalg.norm(g))),
    "if": after(lambda g: g if np.abs(g).max() < BOUND else np.sign(g)),
    "wrong axis": after(lambda g: g / np.maximum(1, np.linalg.norm(g, axis=0) / BOUND)),
    "any": after(lambda g: np.where((g > BOUND).any(), 0, g)),
    "Gram matrix": after(lambda g: g / np.clip(np.sqrt(g.ravel() @ g.ravel()) / BOUND, 1, None)),
    "converted": after(lambda g: g / np.maximum(1, np.sqrt(np.square(np.asarray(g, float)).sum()) / BOUND)),
    "size for dim": after(lambda g: np.clip(g, -BOUND * g.size, BOUND * g.size)),
    "only when many": after(lambda g: g - g.mean(axis=0) if len(g) > 5 else g),
    **{f.__name__: f for f in (sometimes_picky, forgiving, worst_is_dropped, clipped_noise)},
}
