import numpy as np
import pytest

import gctutor as gc
from gctutor.plots.planes import ground_for
from gctutor.plots.terrain import terrain

CURVED = gc.Landscape("(x^2 - 1)^2 + x/4 + 2(y - x^2)^2 + 2(z - x y)^2", [(-2, 2)] * 3)


@pytest.fixture(scope="module")
def retrieval():
    data = gc.landscapes.dataset("phase_retrieval")
    columns = {"a": data["a"], "y": (data["a"] @ data["signal"]) ** 2}
    return gc.MinibatchOracle.from_data(lambda x, a, y: ((a @ x) ** 2 - y) ** 2 / 4, columns, [(-1.5, 1.5)] * 8)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("through", [None, ("p2", "p3", "p1")])
def test_the_plane_holds_the_copies_that_the_run_passes(retrieval, sign, through):
    f = retrieval.landscape
    run = gc.trajectory(retrieval, sign * f["p2"].point, eta=1 / 50, until=gc.Below(1e-4), rng=0)
    plane = ground_for(f, [run.points], through)
    marked = {c.name: c.point for c in plane.critical_components}
    assert marked["p2"] == pytest.approx(run.points[0])
    assert marked["p1"] == pytest.approx(run.points[-1], abs=0.1)
    assert np.linalg.norm(marked["p3"] - marked["p2"]) < 0.2  # the other copy is 2 away
    for name, point in marked.items():
        assert plane(plane.project(point))[0] == pytest.approx(f[name].value, abs=1e-12)


def test_a_shallow_trap_has_contours(retrieval):
    f = retrieval.landscape
    plane = ground_for(f, [], None)
    assert plane.title == "In the plane through p2, p3 and p1"
    loops, rim = (line.points[np.isfinite(line.points[:, 0])] for line in terrain(plane).marks[1:])
    depth = f["p3"].value - f["p2"].value
    assert plane(rim) == pytest.approx(f["p3"].value, abs=0.05 * depth)
    assert np.unique(np.rint(3 * (plane(loops) - f["p2"].value) / depth)).tolist() == [1, 2]
    assert np.abs(loops).max() < 0.1


def test_a_chosen_plane_keeps_lengths():
    corners = np.random.default_rng(0).uniform(-1, 1, (3, 3))
    ax = gc.plots.paths(CURVED, {"triangle": corners}, plane=corners)
    drawn = next(line for line in ax.lines if line.get_label() == "triangle").get_xydata()
    assert np.linalg.norm(drawn - drawn[[1, 2, 0]], axis=1) == pytest.approx(
        np.linalg.norm(corners - corners[[1, 2, 0]], axis=1)
    )


def test_points_on_a_line_take_the_second_axis_from_the_run():
    landscape = gc.Landscape("(x^2 - 1)^2 + x/4 + y^2 + z^2", [(-2, 2)] * 3)
    plane = ground_for(landscape, [np.array([[1, 0, 0], [0, 0.3, 0.4], [-1, 0, 0]])], None)
    assert plane.axes == pytest.approx(np.array([[-1, 0, 0], [0, 0.6, 0.8]]), abs=1e-6)


def test_a_diverged_run_does_not_shrink_the_wells():
    with pytest.warns(gc.GCTutorWarning, match="diverged"):
        run = gc.trajectory(gc.GaussianOracle(CURVED, sigma=5), "p3", eta=0.1, rng=0)
    assert np.ptp(gc.plots.trajectory(CURVED, run).get_xlim()) < 60


@pytest.mark.parametrize(
    ("of", "read"), [("f", CURVED), ("z", lambda x: x[:, 2]), (1, lambda x: x[:, 1]), (np.sum, lambda x: x.sum(axis=1))]
)
def test_a_trace_shows_what_is_asked_for(of, read):
    run = gc.trajectory(gc.GaussianOracle(CURVED, sigma=5), "p3", eta=0.01, steps=50, rng=0)
    assert gc.plots.trace(CURVED, run, of=of).lines[0].get_ydata() == pytest.approx(read(run.points))


def test_a_path_is_traced_against_its_length():
    oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    f = oracle.landscape
    ax = gc.plots.trace(f, gc.least_action_path(oracle, "p3", "p2"), of="f")
    assert ax.lines[0].get_xydata()[-1] == pytest.approx([f["p3"].point[0] - f["p2"].point[0], f["p2"].value])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gc.plots.landscape(CURVED, plane=("p1", "p2")), "three points"),
        (lambda: gc.plots.landscape(CURVED, plane=("p1", "p1", "p1")), "same point"),
        (lambda: gc.plots.landscape(CURVED, basins=True), "1 or 2 dimensions"),
        (lambda: gc.plots.landscape(gc.landscapes.double_well(2), plane=("p1", "p2", "p3")), "three dimensions"),
        (lambda: gc.plots.paths(CURVED, {"flat": np.zeros((6, 2))}), "A path"),
        (
            lambda: gc.plots.trace(CURVED, gc.trajectory(gc.GaussianOracle(CURVED, 1), "p3", eta=0.01, steps=1), of=3),
            "of",
        ),
    ],
)
def test_bad_requests_are_refused(call, cause):
    with pytest.raises(gc.GCTutorError, match=cause):
        call()
