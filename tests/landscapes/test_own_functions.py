import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.special

import gctutor as gc
from gctutor.landscapes import files
from gctutor.landscapes.landscape import function_of
from gctutor.landscapes.stationary import StationaryPoints

LINE, BOX = [(-2, 2)], [(-2, 2)] * 2
P = np.random.default_rng(0).uniform(-2, 2, (9, 2))
ACKLEY = r"-20\exp(-0.2\sqrt{\frac1d\sum_{i=1}^d x_i^2}) - \exp(\frac1d\sum_{i=1}^d\cos 2\pi x_i) + 20 + e"


def differences(f, x, h=1e-6):
    return np.stack([(f(x + step) - f(x - step)) / (2 * h) for step in h * np.eye(x.shape[-1])], axis=-1)


@pytest.mark.parametrize("dim", [2, 40])
def test_ackley_has_a_finite_gradient_on_its_kink_but_no_census(dim):
    f, x = gc.Landscape(ACKLEY, [(-4, 5)] * dim), np.linspace(-1, 2, dim)
    np.testing.assert_array_equal(f.gradient(np.zeros(dim)), 0)
    np.testing.assert_allclose(f.gradient(x), differences(f, x), atol=1e-7)
    with pytest.raises(gc.GCTutorError, match=r"kink.*until="):
        f.critical_components  # noqa: B018


def test_a_pole_is_found_in_many_dimensions():
    with pytest.raises(gc.GCTutorError, match="pole"):
        gc.Landscape(r"1/\|x - 0.3\|^2", [(-1, 2)] * 12)


@pytest.mark.parametrize("dim", [2, 7])
def test_the_functions_of_learning_are_stable_far_out(dim):
    f = gc.Landscape(
        "sigmoid(x1) + softplus(x2) + erf(x1) + log1p(x2^2) - log(1 - sigmoid(x1)) + min(x1, x2)", LINE * dim
    )
    points = np.zeros((12, dim))
    points[:, :2] = np.vstack([P, [[900, -900], [-900, 900], [0, 1]]])
    x, y = points[:, :2].T
    expected = scipy.special.expit(x) + scipy.special.erf(x) + np.log1p(y**2) + np.minimum(x, y)
    np.testing.assert_allclose(f(points), expected + np.logaddexp(0, y) + np.logaddexp(0, x), atol=1e-12)
    np.testing.assert_allclose(f.gradient(points), differences(f, points), atol=1e-6)
    np.testing.assert_allclose(f.hessian(points), differences(f.gradient, points), atol=1e-6)
    compiled = gc.GaussianOracle(f, sigma=1e-30).sample(points, 0)
    np.testing.assert_allclose(compiled, f.gradient(points), atol=1e-12)


def test_the_census_of_a_logistic_loss_finds_the_log_odds():
    f = gc.Landscape("-y*log(sigmoid(w)) - (1 - y)*log(1 - sigmoid(w))", LINE, data={"y": [True, True, True, False]})
    assert [c.point[0] for c in f.critical_components] == pytest.approx([math.log(3)])


FRAME = pd.DataFrame(
    {
        "x": [0, 1, 2, 3],
        "y": [1.0, 3, 5, 7],
        "species": list("aabb"),
        "gap": pd.array([1, None, 2, 3], dtype="Int64"),
        "petal width": [1, 2, 3, 4],
        0: [4, 3, 2, 1],
    }
)


@pytest.mark.parametrize("loss", ["(w1*x + w2 - y)^2", "(x1*x + x2 - y)^2", lambda w, x, y: (w[0] * x + w[1] - y) ** 2])
def test_a_line_is_fitted_to_a_data_frame(loss):
    oracle = gc.MinibatchOracle.from_data(loss, FRAME, [(-5, 5)] * 2)
    np.testing.assert_allclose(oracle.landscape.global_minima[0].point, [2, 1])


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        ("(x - y)^2", "x is ambiguous"),
        ("(w1*gap - w2)^2", "missing or infinite value in row 1"),
        ("(w1*species - w2)^2", "species must be an array of numbers"),
        ("(w1*petal width - w2)^2", "one word"),
        (r"\sum_{i=1}^{n} (w_1 x_i + w_2 - y_i)^2", "already a mean"),
        (lambda w, gap: w @ w * gap, "missing"),
    ],
)
def test_a_column_that_cannot_be_used_is_named(loss, cause):
    with pytest.raises(gc.GCTutorError, match=cause):
        gc.Landscape(loss, BOX, data=FRAME)


def test_many_rows(tmp_path, monkeypatch):
    u = np.linspace(1, 2, 100_000)
    f = gc.Landscape("(x*tanh(y*u) - log(u))^2", BOX, data={"u": u})
    assert len(repr(f)) < 200 and pickle.loads(pickle.dumps(f)) == f
    with pytest.raises(gc.GCTutorError, match=r"minutes.*until="):
        f.critical_components  # noqa: B018
    f.save(tmp_path / "f.json")
    assert gc.Landscape.load(tmp_path / "f.json") == f
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(gc.GCTutorError, match="too large"):
        gc.Landscape.load(tmp_path / "f.json")
    with pytest.raises(gc.GCTutorError, match="row 12345"):
        gc.Landscape("x^2 + 1/(u - v)", LINE, data={"u": u, "v": np.where(u == u[12345], u, u + 0.001)})


def test_a_lambda_is_edited_compared_and_pickled_with_its_census(tmp_path, monkeypatch):
    def make(power):
        return gc.Landscape(lambda x, a: (x[0] ** 2 - 1) ** 2 + a * x[0] + x[1] ** power, BOX, {"a": 0.25})

    f, text = make(2), gc.landscapes.double_well(2)
    assert f == make(2) != make(4) and hash(f) == hash(make(2))
    np.testing.assert_allclose(f["p2"].point, text["p2"].point, atol=1e-12)
    with monkeypatch.context() as patch:
        patch.setattr(StationaryPoints, "__init__", None)
        twin = pickle.loads(pickle.dumps(f))
        assert twin == f and len(twin.critical_components) == 3 and not twin.box.flags.writeable
    ours, theirs = (g.with_params(a=-1).with_well([1, 0], depth=1, radius=2) for g in (twin, text))
    np.testing.assert_allclose(ours.gradient(P), theirs.gradient(P))
    with pytest.raises(gc.GCTutorError, match="cannot be saved"):
        f.save(tmp_path / "f.json")
    assert not list(tmp_path.iterdir())


def test_a_matrix_column_and_a_list_of_functions():
    a, b = P, P @ [1, -0.5]
    from_rows = gc.MinibatchOracle.from_data(lambda w, a, b: (a @ w - b) ** 2, {"a": a, "b": b}, BOX)
    listed = gc.MinibatchOracle([lambda w, i=i: (a[i] @ w - b[i]) ** 2 for i in range(9)], BOX)
    for oracle in (from_rows, listed):
        np.testing.assert_allclose(oracle.gradients([0, 0]), -2 * b[:, None] * a)


class Tilted(gc.Landscape):
    def __init__(self, tilt):
        super().__init__("x^2", LINE)
        self.tilt = tilt

    def __call__(self, x):
        return (np.asarray(x)[..., 0] ** 2 - 1) ** 2 + self.tilt * np.asarray(x)[..., 0]

    def gradient(self, x):
        return 4 * np.asarray(x) * (np.asarray(x) ** 2 - 1) + self.tilt


def test_a_subclass_is_what_the_census_and_the_runs_see():
    f, text = Tilted(0.25), gc.landscapes.double_well()
    np.testing.assert_allclose([c.value for c in f.critical_components], [c.value for c in text.critical_components])
    np.testing.assert_allclose(f.hessian([0.3]), text.hessian([0.3]), rtol=1e-6)
    runs = [gc.hitting_times(gc.GaussianOracle(g, 4), "p3", eta=0.05, delta=0.1, runs=200, rng=0) for g in (f, text)]
    assert runs[0].mean == pytest.approx(runs[1].mean, rel=0.3)
    assert f != Tilted(0.5) and f != gc.Landscape("x^2", LINE)
    for twin in (copy.deepcopy(f), pickle.loads(pickle.dumps(f))):
        dug, reference = (g.with_well([1], depth=1, radius=0.5) for g in (twin, text))
        assert twin == f and type(dug) is Tilted and dug([1.0]) == 0.25 - 1
        np.testing.assert_allclose(function_of(dug).gradient(P[:, :1]), reference.gradient(P[:, :1]))


def test_a_subclass_whose_methods_disagree_is_told_so():
    class Shifted(gc.Landscape):
        def __call__(self, x):
            return super().__call__(x) + x[..., 0]

    with pytest.raises(gc.GCTutorError, match="value and gradient of Shifted do not agree"):
        gc.GaussianOracle(Shifted("x^2", LINE), 1)
