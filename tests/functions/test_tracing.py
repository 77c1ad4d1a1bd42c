import ctypes
import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.special
from scipy.special import logsumexp

from gctutor.functions.program import LANES, STRIDE, NotCompilable, with_rows
from gctutor.functions.tracing import trace

NONE = np.empty(0)
MATRIX = np.random.default_rng(0).normal(size=(4, 4))


def compiled(program, points, lanes=LANES):
    """Through the machine code, with the outputs written over the inputs."""
    address = program.compile(range(program.inputs), range(program.outputs))
    call = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)(address)
    results = []
    for first in range(0, len(points), lanes):
        some, block = points[first : first + lanes], np.zeros((max(program.inputs, program.outputs), STRIDE))
        block[: program.inputs, : len(some)] = some.T
        call(block.ctypes.data, None, len(some))
        results.append(block[: program.outputs, : len(some)].T)
    return np.concatenate(results)


def filled(x):
    out, total = np.zeros(4), np.zeros(2)
    for i in range(4):
        out[i] = x[i] * x[i - 1]
    total += out[:2]
    return np.exp(out), total, np.linalg.inv(MATRIX + np.eye(4)) @ x


def in_place(x):
    view, first = x[1:], x[0]
    view *= 2
    first += 1
    x[x > 1] = 1
    x[x < -1] *= 0.5
    return x, first


def branching(x):
    size = np.linalg.norm(x)
    if size > 2:
        x = x * 2 / size
    elif x[0] > 0 and x[1] > 0:
        return -x
    return x * min(1, max(x[2], x[3]))


class Model:
    def __call__(self, x):
        return self.hidden(np.asarray(x, dtype=float)).sum()

    def hidden(self, x):
        units = np.empty(4)
        units[:] = np.maximum(x, 0)
        return units


MODEL = Model()
CODE = [
    lambda x: (np.select([x > 1, x > 0], [x, -x]), np.linalg.multi_dot([x, MATRIX, x]), logsumexp(x, b=[1, 2, 3, 4])),
    filled,
    in_place,
    branching,
    MODEL,
    lambda x: MODEL.hidden(x),
    lambda x: x @ MATRIX @ x + np.dot(MATRIX, x).dot(x) + np.einsum("i,ij,j", x, MATRIX, x) + np.inner(x, x),
    lambda x: (np.outer(x, x).T[[0, 2], 1:] @ MATRIX[:3], np.trace(x.reshape(2, 2)), np.kron(x, x), np.diag(x)),
    lambda x: (x.mean(), np.var(x), x.std(ddof=1), np.prod(x), np.cumsum(x), x.cumprod(), np.diff(x), np.roll(x, 1)),
    lambda x: (x.reshape(2, 2).sum(axis=0), x.reshape(2, 2).max(axis=1, keepdims=True), np.min(x), np.average(x)),
    lambda x: [np.linalg.norm(x, order) for order in (None, 1, 3, np.inf)],
    lambda x: (np.linalg.solve(MATRIX, x), np.linalg.det(x.reshape(2, 2)), np.polyval([1, 2, 3], x[0])),
    lambda x: (np.clip(x, -0.5, 1), x.clip(0), np.clip(x[0], None, 0), np.sign(x), np.where(x > 0, np.sqrt(x), 0)),
    lambda x: (np.concatenate([x, [1.0]]), np.stack(np.split(x, 2)), np.append(x, x[0]), np.hstack([x[0], x])),
    lambda x: (np.tanh(np.array([x[0], 1.0])), np.zeros_like(x) + x, np.ones_like(x[0]), np.full(2, x[1])),
    lambda x: ((x > 0) + (x > 1), np.sum(x > 0), (x > 0) & ~(x > 1), np.any(x > 1), (x > 0).astype(float) * 2),
    lambda x: (x % 2, x // 0.3, x % -1.5, np.round(x, 1), np.ceil(x), 2**x, 0.9**x, x**-3, abs(x) ** 1.5, np.sort(x)),
    lambda x: (logsumexp(x), scipy.special.softmax(x), scipy.special.erf(x), scipy.special.expit(x), np.sinc(x)),
    lambda x: (np.arctan2(x[0], x[1]), np.hypot(x[0], 2), np.sin(x), np.cosh(x), np.nan_to_num(np.log(x))),
    lambda x: (x[0].copy(), x[1].item(), np.sum(x[2]), np.sum([x[0], x[1]]), sum(v**2 for v in x), np.squeeze(x[:1])),
]


@pytest.mark.parametrize("function", CODE)
def test_a_trace_does_what_numpy_does(function):
    points = np.random.default_rng(1).normal(size=(21, 4)) * 1.5
    with np.errstate(all="ignore"):
        results = [function(point.copy()) for point in points]
    expected = [np.hstack([np.ravel(part) for part in r]) if isinstance(r, tuple) else np.ravel(r) for r in results]
    program = pickle.loads(pickle.dumps(trace(function, [(4,)])))
    np.testing.assert_allclose(program(points, NONE), expected, rtol=1e-12, atol=1e-14)
    np.testing.assert_array_equal(compiled(program, points), program(points, NONE))


def test_arithmetic_has_numpys_bits_in_every_lane():
    def update(g, state, n):
        state[0] = 0.9 * state[0] + (1 - 0.9) * g
        state[1] = 0.999 * state[1] + (1 - 0.999) * g**2
        return state[0] / (n % 7 + 1) / (np.sqrt(np.abs(state[1])) + 1e-8) + np.sum(state), state

    points = np.random.default_rng(2).normal(size=(150, 31))
    points[:, -1] = np.arange(150) ** 4
    results = [update(p[:10], p[10:30].reshape(2, 10).copy(), p[30]) for p in points]
    program = trace(update, [(10,), (2, 10), ()])
    for lanes in (1, 2, 5, 9, LANES):
        np.testing.assert_array_equal(compiled(program, points, lanes), [np.append(*result) for result in results])


@pytest.mark.parametrize(
    "function",
    [np.exp, np.expm1, np.log, np.log1p, np.tanh, np.sin, np.cos, scipy.special.expit, lambda x: np.logaddexp(0, x)],
)
def test_elementary_functions_are_accurate_everywhere(function):
    rng = np.random.default_rng(3)
    sizes = np.concatenate([10 ** rng.uniform(-320, 308, 3000), rng.uniform(0, 3, 9000), rng.uniform(0, 760, 3000)])
    sizes = np.concatenate([sizes, np.pi / 2 * np.arange(3000), np.pi / 2 * rng.integers(800_000, size=3000)])
    x = np.concatenate([sizes, -sizes, [0, 1, -1, np.inf, -np.inf, np.nan]])
    program = trace(function, [()])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(program(x[:, None], NONE)[:, 0], function(x), rtol=9e-16, atol=1e-322)
    np.testing.assert_array_equal(compiled(program, x[::50, None], 1), program(x[::50, None], NONE))


def test_powers_of_a_step_count():
    n = np.array([0, 1, 2, 3, 50, 1000, 6000, 500_000, 1e12])
    found = trace(lambda n: (0.999**n, 0.9**n, 2**n), [()])(n[:, None], NONE)
    np.testing.assert_allclose(found[:, :2], np.array([0.999, 0.9]) ** n[:, None], rtol=5e-16)
    assert found[:5, 2].tolist() == [1, 2, 4, 8, 2**50]


def test_a_long_tape_is_run_in_place_from_several_threads():
    matrix = np.random.default_rng(4).normal(size=(70, 70))
    program, points = trace(lambda x: np.sin(matrix @ x), [(70,)]), np.random.default_rng(5).normal(size=(200, 70))
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda lanes: compiled(program, points, lanes), (3, 41, LANES)):
            np.testing.assert_allclose(found, np.sin(points @ matrix.T), atol=1e-13)


def test_rows_of_data_are_taken_in_pieces():
    program = trace(lambda x, row: x * row[0] + row[1], [(2,), (2,)])
    rng = np.random.default_rng(6)
    for points, rows in [
        (rng.normal(size=(3, 2)), rng.normal(size=(40_001, 2))),
        (rng.normal(size=(90, 99, 2)), MATRIX[:3, :2]),
    ]:
        expected = points[..., None, :] * rows[:, :1] + rows[:, 1:]
        np.testing.assert_array_equal(program.by_row(points, NONE, rows), expected)
        np.testing.assert_allclose(program.mean(points, NONE, rows), expected.mean(axis=-2), atol=1e-13)
        np.testing.assert_array_equal(program(with_rows(points, rows), NONE), expected)


class Counting:
    calls = 0

    def update(self, x):
        self.calls += 1
        return x if self.calls < 10_000 else -x


def halving(x):
    while x[0] > 1:
        x = x / 2
    return x


GENERATOR = np.random.default_rng(7)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: math.sin(x[0]), "math module.*math.sin"),
        (lambda x: MATRIX[int(x[0] > 0)], "index"),
        (lambda x: scipy.special.j0(x), "j0"),
        (lambda x: x + np.random.normal(), "random"),
        (lambda x: x + np.random.default_rng().normal(), "random"),
        (lambda x: -x if GENERATOR.random() < 1e-9 else x, "random"),
        (lambda x: -x if random.random() < 1e-9 else x, "random"),
        (Counting().update, "changes something"),
        (halving, "ways through"),
        (lambda x: x if isinstance(x[0], float) else -x, "other results"),
        (lambda x: x[x > 0], "size of its result"),
        (lambda x: np.ones((10**6, 4)) @ x, "limit"),
    ],
)
def test_code_that_cannot_be_traced_says_why(function, reason):
    with pytest.raises(NotCompilable, match=reason):
        trace(function, [(4,)])
