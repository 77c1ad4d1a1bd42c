"""One page on a problem of one's own: what the theory says about it, beside a short simulation."""

from dataclasses import dataclass, field
from html import escape

import numpy as np
from IPython.display import display

from gctutor import _inputs
from gctutor._display import coordinates, listing
from gctutor._inputs import Array, Seed
from gctutor.errors import GCTutorError, collected_warnings
from gctutor.experiments.hitting import hitting_times
from gctutor.experiments.job import Job
from gctutor.experiments.runs import HittingTimes
from gctutor.experiments.solver.solve import log_mean_hitting_time
from gctutor.experiments.splitting import splitting
from gctutor.experiments.target import Target
from gctutor.landscapes.landscape import Landscape, Place, Targets
from gctutor.oracles.base import Oracle, require_oracle
from gctutor.plots import terrain
from gctutor.plots.graphs import by_height
from gctutor.plots.render import still
from gctutor.plots.scene import INK, Dots, Line, Scene, Text, span, xy
from gctutor.plots.times import histogram
from gctutor.theory.assumptions import Assumptions, assumptions
from gctutor.theory.kramers import log_kramers_time
from gctutor.theory.transitions import LandscapeGraph, transition_graph

_RUNS, _BUDGET = 200, 400_000_000


@dataclass(frozen=True, eq=False)
class Report:
    """The result of `report`. `log_steps` is the predicted ln E[τ], or None if no method applied."""

    graph: LandscapeGraph
    assumptions: Assumptions
    exponent: float
    log_steps: float | None
    runs: HittingTimes
    _rows: dict[str, str] = field(repr=False)
    _scenes: list[Scene] = field(repr=False)

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {text}" for name, text in self._rows.items())

    def _ipython_display_(self) -> None:
        display({"image/png": still(self._scenes), "text/plain": "Landscape, graph and hitting times"}, raw=True)
        display({"text/html": self._html(), "text/plain": repr(self)}, raw=True)

    def _html(self) -> str:
        cell = 'style="text-align: left"'
        rows = "".join(f"<tr><th>{name}</th><td {cell}>{escape(text)}</td></tr>" for name, text in self._rows.items())
        details = f"<details><summary>Evidence on the assumptions</summary>{self.assumptions._repr_html_()}</details>"
        return f"<table>{rows}</table>{details}"


def report(
    oracle: Oracle,
    start: Place,
    *,
    eta: float | None = None,
    delta: float | None = None,
    targets: Targets = None,
    rng: Seed = 0,
) -> Report:
    """The landscape, assumptions, graph, bottleneck, exponent and predicted steps, beside a short simulation.

    By default η is a stable step size with E/η near 6, and δ is about the spread of SGD round the target.
    The prediction comes from the solver, the Eyring–Kramers law or splitting: the first of them that applies.
    """
    landscape = require_oracle(oracle)
    point = landscape._locate(start)
    with collected_warnings() as warnings:
        graph, checks = transition_graph(oracle, targets), assumptions(oracle)
        exponent, basin = graph.energy_from(point), landscape.basin(point)
        eta, delta = _settings(graph, point, exponent, eta, delta)
        steps = _BUDGET // (_RUNS * Job.of(oracle, point, eta, delta, targets).effort) + 1
        trap = graph.bottleneck(basin) if np.isfinite(graph.energy(basin)) else "Some well can never be left."
    with collected_warnings():  # the result's own text reports any lost runs
        runs = hitting_times(oracle, point, eta=eta, delta=delta, runs=_RUNS, targets=targets, max_steps=steps, rng=rng)
    log_steps, prediction = (
        _predict(oracle, point, eta, delta, targets, rng) if np.isfinite(exponent) else (np.inf, "Infinite.")
    )

    components = landscape.critical_components
    minima = sum(c.kind == "minimum" for c in components)
    doubts = [f"{f.label} {f.verdict} ({f.statement})" for f in checks if f.verdict != "holds"]
    rows = {
        "Problem": f"{oracle!r}, from {coordinates(point)} in the basin of {basin}, to {listing(graph.targets)}.",
        "Landscape": f"Critical components: {len(components)}. Minima among them: {minima}.",
        "Assumptions": "; ".join([*doubts, "the rest hold" if doubts else "All hold"]) + ", on numerical evidence.",
        "Bottleneck": str(trap or f"None from {basin}."),
        "Exponent": f"E(Q|x) = {exponent:.4g}. At η = {eta:g}, with δ = {delta:g}, E/η = {exponent / eta:.3g}.",
        "Predicted": prediction,
        "Simulated": repr(runs),
    }
    if caveats := dict.fromkeys([*landscape._survey.caveats, *warnings]):
        rows["Caveats"] = " ".join(caveats)
    scenes = [_overview(graph, point, basin), by_height(graph, basin, costs=False), histogram(runs)]
    return Report(graph, checks, exponent, log_steps, runs, rows, scenes)


def _settings(
    graph: LandscapeGraph, start: Array, exponent: float, eta: float | None, delta: float | None
) -> tuple[float, float]:
    landscape = graph.oracle.landscape
    goals = landscape._targets(graph.targets)
    if eta is None:
        points = np.vstack([start, *(c.point for c in landscape.critical_components)])
        stable = 0.1 / max(np.abs(np.linalg.eigvalsh(landscape.hessian(points))).max(), 1e-100)
        eta = float(f"{min(stable, exponent / 6 or stable / 10):.2g}")
    eta = _inputs.positive(eta, "The step size eta")
    if delta is None:
        variance = np.trace(graph.oracle.covariance(goals[0].point))
        spread = np.sqrt(eta * variance / (2 * max(np.linalg.eigvalsh(landscape.hessian(goals[0].point))[-1], 1e-100)))
        others = np.vstack([start, *(c.point for c in landscape.critical_components if c not in goals)])
        delta = float(
            f"{min(max(spread, 1.1 * eta * np.sqrt(variance)), Target.of(goals).distance(others).min() / 3) or 1:.2g}"
        )
    return eta, delta


def _predict(
    oracle: Oracle, x: Array, eta: float, delta: float, targets: Targets, rng: Seed
) -> tuple[float | None, str]:
    methods = {
        "the solver": lambda: log_mean_hitting_time(oracle, x, eta=eta, delta=delta, targets=targets),
        "the Eyring–Kramers law": lambda: log_kramers_time(oracle, x, eta=eta, targets=targets),
        "splitting": lambda: np.log(
            splitting(oracle, x, eta=eta, delta=delta, targets=targets, repeats=6, rng=rng).mean
        ),
    }
    refusals = []
    for name, method in methods.items():
        with collected_warnings() as warnings:
            try:
                value = float(method())
            except GCTutorError as error:
                refusals.append(str(error))
                continue
        steps = f"{np.exp(value):,.0f}" if value < 16 else f"10^{value / np.log(10):.1f}"
        return value, " ".join([f"{steps} steps, by {name}.", *warnings])
    return None, " ".join(["No method applies.", *refusals])


def _overview(graph: LandscapeGraph, start: Array, basin: str) -> Scene:
    """The map or, above two dimensions, f along straight lines through the nodes of the cheapest forest's route."""
    landscape: Landscape = graph.oracle.landscape
    if landscape.dim <= 2:
        scene = terrain.terrain(landscape, basins=True).add(*terrain.critical_marks(landscape))
        return scene.add(Dots(terrain.on_terrain(landscape, start), INK, "square", 4, label="start"))
    with collected_warnings():
        following, route = dict(graph.forest().edges), [basin]
    while route[-1] in following:
        route.append(following[route[-1]])
    corners = np.array([start, *(landscape[name].point for name in route)])
    distances = np.r_[0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1))]
    along = np.linspace(0, distances[-1], 400)
    heights = landscape(np.column_stack([np.interp(along, distances, column) for column in corners.T]))
    scene = Scene(span(along), span(heights, margin=0.12), "distance along the cheapest route", "f").add(
        Line(xy(along, heights))
    )
    return scene.add(
        *(Text((d, landscape[name].value), name, offset=(0, 12)) for d, name in zip(distances[1:], route, strict=True))
    )
