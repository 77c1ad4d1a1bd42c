"""Functions of many points at once, which cannot be traced, against the same landscapes as formulas."""

import pickle

import numpy as np
import pytest

import gctutor as gc

BOX, TEXT = [(-2, 2)] * 2, "(x^2 - 1)^2 + a*x + y^2"
POINTS = np.random.default_rng(0).uniform(-2, 2, (5000, 2))


def axes(x):
    """Like another framework, this takes nothing but floats."""
    return np.ascontiguousarray(x, float).T


def value(points, a):
    x, y = axes(points)
    return (x**2 - 1) ** 2 + a * x + y**2


def gradient(points, a):
    x, y = axes(points)
    return np.stack([4 * x * (x**2 - 1) + a, 2 * y], axis=1)


def hessian(points):
    x, _ = axes(points)
    return (12 * x**2 - 4)[:, None, None] * np.diag([1, 0]) + np.diag([0, 2])


def wells(**changes):
    options = {"formula": value, "gradient": gradient, "hessian": hessian, "batched": True} | changes
    return gc.Landscape(box=BOX, params={"a": 0.25}, **options)


@pytest.mark.parametrize("second", [hessian, None])
def test_the_census_and_the_runs_are_those_of_the_formula(second):
    sizes = []

    def counted(points, a):
        sizes.append(len(points))
        return gradient(points, a)

    f, text = wells(gradient=counted, hessian=second), gc.Landscape(TEXT, BOX, {"a": 0.25})
    np.testing.assert_allclose(f.hessian(POINTS), text.hessian(POINTS), atol=1e-8)
    assert [c.kind for c in f.critical_components] == [c.kind for c in text.critical_components]
    np.testing.assert_allclose(*([c.point for c in g.critical_components] for g in (f, text)), atol=1e-10)
    assert len(sizes) < 1000 and len(set(sizes)) <= 3  # JAX compiles once for each size
    ours, theirs = (
        gc.hitting_times(gc.GaussianOracle(g, 5), "p3", eta=0.04, delta=0.3, runs=30, rng=0) for g in (f, text)
    )
    assert ours.engine.startswith("NumPy loop")
    np.testing.assert_array_equal(ours.times, theirs.times)


def test_it_is_edited_compared_and_pickled():
    f, text = (
        g.with_params(a=-1).with_well([1, 0], depth=1, radius=1) for g in (wells(), gc.Landscape(TEXT, BOX, {"a": 0}))
    )
    np.testing.assert_allclose(pickle.loads(pickle.dumps(f)).gradient(POINTS), text.gradient(POINTS), atol=1e-12)
    assert wells() == wells() != wells(hessian=None)
    assert f(np.empty((0, 2))).shape == (0,)


def test_a_hessian_may_be_given_for_one_point_at_a_time():
    singly = {"gradient": lambda x, a: gradient(x[None], a)[0], "hessian": lambda x: hessian(x[None])[0]}
    f = wells(formula=lambda x, a: value(x[None], a)[0], batched=False, **singly)
    np.testing.assert_array_equal(f.hessian(POINTS[:5]), hessian(POINTS[:5]))


def test_batched_numpy_needs_no_derivatives():
    f = gc.Landscape(lambda w, u: (w * u).sum(axis=1) ** 2, BOX, data={"u": [[1, 0], [1, 2]]}, batched=True)
    np.testing.assert_allclose(f.hessian([1, 1]), [[2, 2], [2, 4]])


def test_each_point_comes_with_its_row_of_data():
    def residual(w, label, y):
        assert label.dtype.kind == "i" and y.dtype.kind == "f"
        return axes(w)[label, np.arange(len(w))] - y

    def loss(w, label, y):
        return residual(w, label, y) ** 2

    def slopes(w, label, y):
        return 2 * residual(w, label, y)[:, None] * np.eye(2)[label]

    data = {"label": [0, 0, 1, 1], "y": [1, 2, -1, 0]}
    ours = gc.MinibatchOracle.from_data(loss, data, BOX, 2, gradient=slopes, batched=True)
    traced = gc.MinibatchOracle.from_data(lambda w, label, y: (w[label] - y) ** 2, data, BOX, 2)
    np.testing.assert_allclose(ours.landscape["p1"].point, [1.5, -0.5])
    times = [gc.hitting_times(o, [0, 0], eta=0.05, delta=0.2, runs=30, rng=0).times for o in (ours, traced)]
    np.testing.assert_array_equal(*times)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"formula": lambda x, a: value(x, a).sum()}, r"function must return shape \(64,\)"),
        ({"gradient": lambda x, a: gradient(x, a).T}, r"gradient must return shape \(64, 2\)"),
        ({"formula": lambda x, a: value(x, a) + np.sum(x**2)}, "many points at once than for each alone"),
        ({"formula": lambda x, a: value(x, a) + np.random.normal(size=len(x))}, "random numbers"),
        ({"gradient": lambda x, a: gradient(x, a) / len(x)}, "gradient= does not match"),
        ({"hessian": lambda x: hessian(x) / 2}, "hessian= does not match"),
        ({"gradient": None}, "hessian= needs gradient="),
        ({"gradient": None, "hessian": None}, "cannot be differentiated automatically"),
        ({"batched": False}, r"itself fails.*shape \(2,\)"),
        ({"batched": "yes"}, "True or False"),
        ({"formula": TEXT}, "for a function written in Python"),
    ],
)
def test_a_mistake_is_explained(changes, cause):
    with pytest.raises(gc.GCTutorError, match=cause):
        wells(**changes)


def test_a_kink_is_found_without_a_trace():
    def ramp(points, a):
        return value(points, a) + np.maximum(points @ [1, 2] - 1, 0) / 100

    def slopes(points, a):
        return gradient(points, a) + np.outer(points @ [1, 2] > 1, [1, 2]) / 100

    with pytest.raises(gc.GCTutorError, match=r"kink.*Softplus"):
        wells(formula=ramp, gradient=slopes, hessian=None).critical_components  # noqa: B018
