import numpy as np
import pytest

import gctutor as gc


def heavy_ball(g, n, memory):
    memory["m"] = 0.8 * memory.get("m", 0) + g
    return memory["m"]


def adam(g, n, memory):
    memory["m"], memory["v"] = 0.9 * memory.get("m", 0) + 0.1 * g, 0.999 * memory.get("v", 0) + 0.001 * g**2
    return memory["m"] / (1 - 0.9 ** (n + 1)) / (np.sqrt(memory["v"] / (1 - 0.999 ** (n + 1))) + 1e-8)


def cyclic(g, n, memory):
    return g * [0.5, 1, 1.5, 1][n % 4]


@pytest.mark.parametrize(
    ("method", "rule"), [(gc.HeavyBall(0.8), heavy_ball), (gc.Adam(), adam), (gc.CyclicStep(4), cyclic)]
)
def test_each_method_is_its_textbook_rule_however_the_work_is_split(camel, oracle, method, rule):
    points = gc.trajectory(gc.GaussianOracle(camel, 1e-100), (1, 1), eta=0.01, steps=50, method=method).points
    x, memory = points[0], {}
    for n in range(50):
        x = x - 0.01 * rule(camel.gradient(x), n, memory)
    np.testing.assert_allclose(points[-1], x, rtol=1e-9)
    options = {"eta": 0.1 if rule is adam else 0.0005 if rule is heavy_ball else 0.002, "delta": 0.1, "runs": 150}
    one, three = (gc.hitting_times(oracle, "p3", method=method, rng=0, workers=n, **options) for n in (1, 3))
    assert np.array_equal(one.times, three.times)
    assert one.trajectory(7).steps[-1] == one.times[7]
