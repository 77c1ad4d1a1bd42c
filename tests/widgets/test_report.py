"""A `GCTutorWarning` is an error in the tests, so every report made outside `pytest.warns` is checked to give none."""

import re
import time
from pathlib import Path

import numpy as np
import pytest

import gctutor as gc
from gctutor.engine.job import Job, affordable_steps
from gctutor.plots.render import still
from gctutor.plots.scene import Area
from gctutor.widgets.report import prediction

# From p3, with σ² = 20, a typical run has the exponent 0.01384 and the mean has 0.14165.
HIDDEN_TRAP = "(x^2 - 4)^2*x^2/10 + 0.9x - 1.2exp(-4(x + 2)^2) - 3.2exp(-4(x - 2)^2)"


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr("gctutor.widgets.report.trial.SECONDS", 0.5)


@pytest.fixture(scope="module")
def quartic():
    return gc.Landscape("x^4 - 3x^2 + x", [(-3, 3)])


@pytest.fixture(scope="module")
def wells_in_space():
    return gc.GaussianOracle(gc.Landscape("(x^2 - 1)^2 + x/4 + y^2 + z^2", [(-2, 2)] * 3), 5)


def verdict(report):
    return report._rows["Verdict"]


def one_run_in(report):
    number = re.search(r"About 1 run in ([\d,.^]+) falls", verdict(report))[1].replace(",", "")
    return float(number.replace("10^", "1e"))


def test_four_dimensions(monkeypatch):
    monkeypatch.undo()
    report = gc.report(gc.GaussianOracle(gc.landscapes.styblinski_tang(4), 50), "p81")
    assert report.exponent == pytest.approx(2 * 25.225059 / 50**2)
    assert np.exp(report.log_steps) == pytest.approx(report.runs.mean, rel=0.3)
    assert "Critical components: 81. Minima among them: 16." in repr(report)
    assert verdict(report).startswith("The routes agree")


def test_a_hopeless_step_size_is_explained_and_a_title_stays_text(camel, monkeypatch):
    monkeypatch.setattr("gctutor.widgets.report.trial.SECONDS", 0.02)
    titled = gc.Landscape(camel.formula, camel.box, title="<script>")
    report = gc.report(gc.GaussianOracle(titled, 50), (0.2, 0.1), eta=1 / 5000, delta=0.1)
    assert report.log_steps == pytest.approx(27.12, abs=0.05)
    assert "unfinished" in repr(report)
    assert "<script>" not in report._html()


def test_no_trap():
    report = gc.report(gc.GaussianOracle(gc.landscapes.himmelblau(), 50), "p4")
    assert (report.exponent, report.runs.censored) == (0, 0)


def test_strays_on_the_way_down_are_named_and_counted(oracle):
    with pytest.warns(gc.GCTutorWarning, match="Rare strays into p5 rule the mean"):
        report = gc.report(oracle, (-1.6, 0.6))
    assert "p5" in report._rows["Bottleneck"]
    assert verdict(report).startswith("The routes disagree")
    settings = {"eta": report.runs.eta, "delta": report.runs.job.finish.delta}
    with pytest.warns(gc.GCTutorWarning, match="trap p5"):
        runs = gc.hitting_times(oracle, (-1.6, 0.6), runs=200, rng=0, **settings)
    assert np.array_equal(report.runs.times, runs.times)
    ends = gc.hitting_times(oracle, (-1.6, 0.6), runs=10_000, targets=["p1", "p5"], rng=1, **settings).ends
    assert one_run_in(report) == pytest.approx(1 / (ends[:, 0] > 0).mean(), rel=0.4)


@pytest.mark.parametrize(
    ("rest", "dim", "method"), [("", 1, "the solver"), ("+ 2y^2 + 2z^2", 3, "Kramers law"), ("+ 2y^2 + z^4", 3, None)]
)
def test_a_confident_interval_far_below_the_mean(rest, dim, method):
    oracle = gc.GaussianOracle(gc.Landscape(HIDDEN_TRAP + rest, [(-3, 3)] * dim), np.sqrt(20))
    with pytest.warns(gc.GCTutorWarning, match="Rare strays into p5 rule the mean.* none fell in.* not to be believed"):
        report = gc.report(oracle, "p3", eta=1 / 200)
    assert report.runs.censored == 0
    assert report.exponent == pytest.approx(0.14165, rel=1e-3)
    assert (report.log_steps is None) if method is None else (method in report._rows["Predicted"])
    f = {c.name: c.value for c in oracle.landscape.critical_components}
    assert np.log(one_run_in(report)) == pytest.approx(200 * 2 * (f["p4"] - f["p2"]) / 20, abs=3)


def test_a_trap_behind_the_target_is_reached_by_jumping_over_it():
    terms = [f"x^2/2 + 1.05cos(3.79x + 4.65) + ({slope})*x" for slope in (6.03, -2.37, -2.37, -2.37)]
    with pytest.warns(gc.GCTutorWarning, match="Rare strays into p3"):
        report = gc.report(gc.MinibatchOracle(terms, [(-7, 7)]), "p7", eta=0.037, delta=0.15)
    assert (report.graph.targets, report.graph.bottleneck("p7").trap) == (("p5",), "p7")


@pytest.mark.parametrize("seed", range(5))
def test_no_alarm_when_the_routes_agree(quartic, seed):
    start = np.random.default_rng(seed).uniform(0, 2)
    assert verdict(gc.report(gc.GaussianOracle(quartic, 9), start, rng=seed)).startswith("The routes agree")


def test_strays_that_weigh_nothing_at_this_step_size_raise_no_alarm():
    report = gc.report(gc.GaussianOracle(gc.Landscape(HIDDEN_TRAP, [(-3, 3)]), 20), "p3", eta=0.004)
    assert report.graph.bottleneck("p3").detour > 0
    assert verdict(report).startswith("The routes agree")


def test_the_step_size_rises_until_runs_arrive(quartic):
    report = gc.report(gc.GaussianOracle(quartic, 2), 1.2)
    assert np.isfinite(report.runs.times).all()
    assert report.runs.eta < 2 / quartic.hessian(quartic["p1"].point).item()
    assert verdict(report).startswith("The routes agree")


def test_the_iris_mixture_runs_through_theory_solver_and_simulation():
    lengths = np.loadtxt(Path(__file__).parents[1] / "iris_petal_length.csv", skiprows=1)
    loss = "-log(0.333*exp(-(u-x)^2/2)+0.667*exp(-(u-y)^2/2))"
    report = gc.report(gc.MinibatchOracle.from_data(loss, {"u": lengths}, [(0.5, 6.5)] * 2), "p3")
    assert 4.7 < report.exponent <= 4.87
    assert "by the solver" in report._rows["Predicted"]
    assert verdict(report).startswith("The routes agree")
    assert verdict(report).endswith("in front.")


def test_the_step_size_falls_until_runs_survive():
    walls = gc.Landscape("x^2/2 + x^8", [(-1, 1)])
    report = gc.report(gc.GaussianOracle(walls, 1500), 0.5, delta=0.001)
    assert "so it was lowered" in report._rows["Exponent"]
    assert len(report.runs.arrivals) > 180


def test_the_suggested_noise_lets_runs_arrive(quartic):
    report = gc.report(gc.GaussianOracle(quartic, 0.2), 1.2)
    assert "No stable step size" in verdict(report)
    assert report._scenes[-1].xlabel.startswith("size of the noise")
    sigma = float(re.search(r"sigma = ([\d.]+)\.", verdict(report))[1])
    again = gc.report(gc.GaussianOracle(quartic, sigma), 1.2, eta=report.runs.eta)
    assert np.isfinite(again.runs.times).all()
    assert still(report._scenes).startswith(b"\x89PNG")


def test_unfinished_runs_are_allowed_for(quartic):
    report = gc.report(gc.GaussianOracle(quartic, 2), 1.2, eta=0.056)
    assert 0 < report.runs.censored < 100
    assert re.match("The simulated mean is too low.* basin of p3.* agrees with the prediction", verdict(report))


def test_diverged_runs_are_drawn_and_explained(quartic):
    report = gc.report(gc.GaussianOracle(quartic, 1), 3, eta=0.1)
    assert "Diverged: 200 of 200" in verdict(report)
    assert report._scenes[-1].xlabel == "steps to diverge"
    assert any(isinstance(mark, Area) and np.asarray(mark.points)[:, 1].any() for mark in report._scenes[-1].marks)


@pytest.mark.parametrize("start", [(0.1, 0.5, -0.5), "p2"])
def test_a_prediction_from_any_point_in_three_dimensions(wells_in_space, start):
    report = gc.report(wells_in_space, start, eta=0.015)
    runs = gc.hitting_times(wells_in_space, start, eta=0.015, delta=report.runs.job.finish.delta, runs=2000, rng=1)
    assert np.exp(report.log_steps) == pytest.approx(runs.mean, rel=0.25)
    assert verdict(report).startswith("The routes agree")


def test_the_search_for_a_small_ball_is_told_from_the_climb(wells_in_space):
    report = gc.report(wells_in_space, "p3", eta=0.02, delta=0.025)
    assert re.match("The routes disagree.* The cause is the search for a ball", verdict(report))


def test_long_steps_are_shown_to_be_the_cause(monkeypatch):
    landscape = gc.Landscape("x^4 - 3x^2 + x + y^2 + z^2", [(-3, 3)] * 3)
    report = gc.report(gc.GaussianOracle(landscape, 2), "p3", eta=0.1, delta=0.5)
    assert "the step size is too large" in report._rows["Eyring–Kramers"]
    assert "by splitting" in report._rows["Predicted"] and verdict(report).startswith("The routes agree")

    monkeypatch.setattr("gctutor.theory.kramers._MOST_ERROR", np.inf)  # should the law ever fail to refuse
    report = gc.report(gc.GaussianOracle(landscape, 2), "p3", eta=0.1, delta=0.5)
    assert re.match("The routes disagree.* these steps are too long", verdict(report))


@pytest.mark.parametrize("error", [-1, 1])
def test_no_cause_is_made_up(quartic, monkeypatch, error):
    solve = prediction.log_mean_hitting_time
    monkeypatch.setattr(prediction, "log_mean_hitting_time", lambda *args, **kw: solve(*args, **kw) + error)
    assert re.match("The routes disagree.* No cause was found", verdict(gc.report(gc.GaussianOracle(quartic, 9), 1.2)))


def test_diverged_runs_are_not_called_chance():
    report = gc.report(gc.GaussianOracle(gc.landscapes.double_well(), 3), "p3", eta=0.2)
    assert re.match("The routes disagree.* The cause is those diverged runs", verdict(report))


def test_a_box_that_cuts_off_the_global_minimum():
    oracle = gc.GaussianOracle(gc.Landscape("(x^2 - 1)^2 + x/4", [(-0.5, 2)]), 5)
    with pytest.warns(gc.GCTutorWarning, match=r"The cause is the box.* at \(-1.03\)"):
        assert "The cause is the box" in verdict(gc.report(oracle, 0.4, eta=0.002))


def test_runs_that_are_lost_on_a_plain(monkeypatch):
    monkeypatch.setattr("gctutor.widgets.report.trial.SECONDS", 0.1)
    craters = gc.Landscape("-exp(-4(x - 1)^2 - 4y^2) - 2exp(-4(x + 1)^2 - 4y^2)", [(-2, 2)] * 2)
    assert "The cause is a plain" in verdict(gc.report(gc.GaussianOracle(craters, 4), (1, 0), eta=0.04))


def test_a_start_in_the_goal(oracle, wells_in_space):
    for report in [gc.report(oracle, (-2.533, 1.013)), gc.report(wells_in_space, "p1", delta=0.1)]:
        assert (report.exponent, np.exp(report.log_steps), report.runs.mean) == (0, 0, 0)
        assert "τ = 0" in repr(report)
        assert still(report._scenes).startswith(b"\x89PNG")


def test_an_infinite_exponent(quartic, monkeypatch):
    monkeypatch.setattr("gctutor.widgets.report.trial.SECONDS", 0.05)
    oracle = gc.TruncatedGaussianOracle(quartic, 1, 1)
    report = gc.report(oracle, 1.2)
    assert (report.exponent, report.log_steps, report.runs.censored) == (np.inf, np.inf, 200)
    assert "all in the basin of p3" in verdict(report)
    with pytest.warns(gc.GCTutorWarning, match="Rare strays into p3.* never leaves"):
        assert gc.report(oracle, 0.1).runs.censored == 0


def test_a_ring_as_the_target():
    report = gc.report(
        gc.GaussianOracle(gc.Landscape("(x^2 + y^2 - 1)^2 + z^2", [(-2, 2)] * 3), 2), (0.2, 0, 1), eta=0.01
    )
    assert np.isfinite(report.runs.times).all()
    assert np.exp(report.log_steps) == pytest.approx(report.runs.mean, rel=0.15)


def test_dear_steps_are_fewer(quartic):
    def steps(oracle):
        return affordable_steps(Job.of(oracle, 1.0, 0.01, 0.1), 200, 2.5)

    class Slow(gc.Oracle):
        def sample(self, x, rng):
            began = time.process_time()
            while time.process_time() < began + 0.002:
                pass
            return self.landscape.gradient(x)

    def with_rows(count):
        fit = gc.Landscape("cos(x - u) + x^2", [(-3, 3)], data={"u": np.linspace(0, 1, count)})
        return steps(gc.GaussianOracle(fit, 1))

    assert with_rows(100) < steps(gc.GaussianOracle(quartic, 1)) / 10
    assert with_rows(100) / with_rows(1000) == pytest.approx(10, rel=0.2)  # a step costs in proportion to the rows
    assert steps(Slow(quartic)) <= 2 * 2.5 / 0.002


def test_the_law_stands_beside_the_solver_or_says_why_not():
    oracle = gc.GaussianOracle(gc.landscapes.double_well(), 5)
    steps = np.exp(gc.log_kramers_time(oracle, "p3", eta=0.02))
    assert gc.report(oracle, "p3", eta=0.02)._rows["Eyring–Kramers"].startswith(f"{steps:,.0f} steps")
    assert re.match("No figure.*too low", gc.report(oracle, "p3", eta=0.04)._rows["Eyring–Kramers"])


def test_phase_retrieval_in_eight_dimensions(monkeypatch):
    monkeypatch.undo()
    data = gc.landscapes.dataset("phase_retrieval")
    columns = {"a": data["a"], "y": (data["a"] @ data["signal"]) ** 2}
    oracle = gc.MinibatchOracle.from_data(lambda x, a, y: ((a @ x) ** 2 - y) ** 2 / 4, columns, [(-1.5, 1.5)] * 8)
    report = gc.report(oracle, -oracle.landscape["p2"].point, eta=0.02, delta=0.2)
    assert np.exp(report.log_steps) == pytest.approx(5.1e4, rel=0.05)
    assert re.match("The routes agree.* in front", verdict(report))
    assert "found by a search" in repr(report)


def test_copies_that_the_noise_tells_apart():
    landscape = gc.Landscape(lambda x: np.sum((x[:3] ** 2 - 1) ** 2) + x[0] / 4 + np.sum(x[3:] ** 2), [(-2, 2)] * 7)
    report = gc.report(gc.GaussianOracle(landscape, cov=np.diag([25, 25, 16, 9, 9, 9, 9])), "p2", eta=0.02)
    assert any(name.endswith("b") for name in report.graph.nodes)
    assert report.exponent == pytest.approx(0.060946, rel=1e-3)  # the double well's
    assert np.exp(report.log_steps) == pytest.approx(report.runs.mean, rel=0.4)
    gc.plots.transition_graph(report.graph, "p2")


def test_noise_that_lacks_a_direction_is_named():
    terms = [f"(x1^2 - 1)^2 + x1/4 + x2^2 + x3^2 + x4^2 + x5^2 + x6^2 + x7^2 + ({z}) x2" for z in (-3, 3)]
    report = gc.report(gc.MinibatchOracle(terms, [(-2, 2)] * 7), "p2")
    assert report.exponent == np.inf and "lacks some directions" in verdict(report)
    assert report._scenes[0].title == "In the plane through p2, p3 and p1"
