"""Scenes of measured times: hitting times, and the rates of counted hops."""

from collections.abc import Callable, Sequence
from itertools import cycle

import numpy as np
from numpy.typing import ArrayLike

from gctutor.core import inputs
from gctutor.core.display import listing
from gctutor.core.errors import GCTutorError, collected_warnings
from gctutor.core.geometry import spread
from gctutor.core.inputs import Array, Mask
from gctutor.experiments.hops import Hops
from gctutor.experiments.runs import HittingTimes
from gctutor.experiments.sweeps import Sweep
from gctutor.plots.scene import (
    BLUE,
    BROWN,
    INK,
    MUTED,
    ORANGE,
    PURPLE,
    RED,
    SERIES,
    SKY,
    Area,
    Dots,
    Line,
    Scene,
    Text,
    joined,
    span,
    xy,
)
from gctutor.theory.transitions import LandscapeGraph

Law = float | Callable[[Array], ArrayLike]

FEWEST = 10  # a rate from fewer hops is too rough to draw


def sweep_scene(sweep: Sweep, exponent: float | None = None, *, compact: bool = False) -> Scene:
    """Every run, the quartiles and the mean at each step size, with the fitted lines unless it is compact."""
    x = 1 / sweep.etas
    width = 0.22 * (np.diff(np.unique(x)).min() if len(set(x)) > 1 else 0.1 * x[0])
    low, high = span(*(r.steps for r in sweep.results), margin=0.04, log=True)
    scene = Scene(span(x - 2 * width, x + 2 * width, margin=0.01), (low, high), "1/η", "steps to arrive", ylog=True)
    scene.ylim = (low, high * (high / low) ** (0.6 if compact else 0.15))
    for center, result in zip(x, sweep.results, strict=True):
        _add_runs(scene, result, center, width, 120 if compact else 500)
    intervals = [xy(center, r.confidence_interval()) for center, r in zip(x, sweep.results, strict=True) if not r.trap]
    _add_traps(scene, sweep, high)

    if not compact and len(set(x[sweep.usable])) > 1:
        with collected_warnings():  # the picture itself marks the step sizes that the fits leave out
            scene.add(*_fits(sweep, exponent))
    label = "mean" if compact else "mean, with its 95% interval"
    if intervals:
        scene.add(Line(joined(intervals), INK, 1.5))
    for these, hollow, name in [(sweep.usable, False, label), (~sweep.usable, True, "biased mean")]:
        if np.isfinite(sweep.means[these]).any():
            scene.add(Dots(xy(x, sweep.means)[these], INK, size=3.5, hollow=hollow, label=name))
    return scene


def _add_traps(scene: Scene, sweep: Sweep, top: float) -> None:
    """An interval with no upper end is an arrow."""
    trapped = [(1 / eta, runs) for eta, runs in zip(sweep.etas, sweep.results, strict=True) if runs.trap]
    traps = listing(dict.fromkeys(runs.trap.name or "outside the box" for _, runs in trapped if runs.trap))
    for number, (center, runs) in enumerate(trapped):
        label = "" if number else f"may be far higher: trap {traps}"
        scene.add(Line(xy(center, [runs.confidence_interval()[0], top]), PURPLE, 1.5, arrow=1, label=label))


def _fits(sweep: Sweep, exponent: float | None) -> list[Line]:
    """The paper's two lines."""
    x = np.linspace(1 / sweep.etas.max(), 1 / sweep.etas.min(), 30)
    lines = []
    fits = [(sweep.fit(), "data", BLUE)]
    if exponent is not None and np.isfinite(exponent):
        fits.append((sweep.fit(exponent), "theory", RED))
    for fit, name, color in fits:
        heights = np.exp(np.clip(fit.intercept + fit.slope * x, -600, 600))
        label = f"{name}: slope {fit.slope:.3g}, R² = {fit.r_squared:.3f}"
        if fit.power is not None:
            label += f"; a power, {fit.power:.2g}, fits as well or better"
        lines.append(Line(xy(x, heights), color, 2.2, dashed=name == "data", label=label))
    return lines


def _add_runs(scene: Scene, result: HittingTimes, center: float, width: float, most: int) -> None:
    times = result.arrivals[:most]
    jitter = spread(np.array([[-width, width]]), len(times))[:, 0]
    scene.add(Dots(xy(center + jitter, times), SKY, size=1.3, alpha=0.5))
    if len(times) and not result.censored:
        lower, median, upper = np.quantile(result.arrivals, [0.25, 0.5, 0.75])
        box = xy(center + width * np.array([-1, 1, 1, -1, -1]), [lower, lower, upper, upper, lower])
        scene.add(Line(joined([box, xy([center - width, center + width], median)]), MUTED, 1))
    lost = [(result.censored, "unfinished", "triangle", ORANGE), (result.diverged, "diverged", "diamond", BROWN)]
    for number, name, marker, color in lost:
        if number:
            side = 1.6 * width * (name == "diverged")  # beside the box, where no mean can hide it
            place = (center + side, float(np.median(result.steps[result.outcomes == name])))
            named = any(getattr(mark, "label", "") == name for mark in scene.marks)
            scene.add(
                Dots([place], color, marker, label="" if named else name), Text(place, f"{number:,}", offset=(0, 13))
            )


def histogram(runs: HittingTimes, some: tuple[str, Mask] | None = None) -> Scene:
    """The hitting times on a logarithmic axis, with their median and mean. If no run arrived, what became of them.

    `some` is a label, and the runs to pick out in a colour of their own.
    """
    if not len(runs.arrivals):
        return _lost_runs(runs)
    scene = _bars(runs.arrivals, np.maximum(runs.steps, 1), "steps to arrive", SKY)
    if some:
        scene.add(Area(_outline(runs.times[some[1]], scene.xlim), ORANGE, 1, some[0]))
    for name, value, color in [("median", np.median(runs.arrivals), INK), ("mean", runs.mean, INK)]:
        scene.add(Line(xy(value, scene.ylim), color, dashed=name == "median", label=f"{name} {value:,.0f}"))
    if runs.censored or runs.diverged:
        scene.title = f"Not shown: {_losses(runs)}"
    elif runs.trap:
        scene.title = f"The trap {runs.trap.name or 'outside the box'} may rule the true mean"
    return scene


def add_law(scene: Scene, runs: HittingTimes, law: Law) -> None:
    """Over a `histogram`: the number of runs that the law expects in each of its bins."""
    edges = _edges(scene.xlim)
    budgets = np.ceil(edges) - 1  # a bin holds its left edge
    if runs.censored:
        budgets = np.minimum(budgets, runs.steps[runs.outcomes == "unfinished"].min())
    if callable(law):
        chances, label = inputs.array(law(budgets), "What the law gives"), "predicted"
        if chances.shape != budgets.shape or not ((chances >= 0) & (chances <= 1)).all():
            raise GCTutorError("The law must give P(τ ≤ N), from 0 to 1, for each of an array of budgets N.")
    else:
        mean = inputs.positive(law, "The predicted mean")
        chances, label = -np.expm1(-budgets / mean), f"predicted, mean {mean:,.0f}"
    expected = len(runs.steps) * np.diff(chances)
    scene.add(Line(xy(np.sqrt(edges[:-1] * edges[1:]), expected), RED, 2.2, label=label))
    scene.ylim = (0, max(scene.ylim[1], 1.25 * expected.max()))


def _lost_runs(runs: HittingTimes) -> Scene:
    if runs.censored >= runs.diverged and runs.job and (ball := runs.job.finish.ball):
        distances = ball.target.distance(runs.ends[runs.outcomes == "unfinished"])
        delta = ball.delta
        scene = _bars(distances, np.r_[distances, delta], "distance from the target at the end", ORANGE)
        scene.add(Line(xy(delta, scene.ylim), INK, dashed=True, label=f"δ = {delta:g}"))
    elif runs.censored >= runs.diverged:
        steps = np.maximum(runs.steps[runs.outcomes == "unfinished"], 1)
        scene = _bars(steps, steps, "steps without arriving", ORANGE)
    else:
        steps = runs.steps[runs.outcomes == "diverged"]
        scene = _bars(steps, steps, "steps to diverge", BROWN)
    scene.title = f"None arrived: {_losses(runs)}"
    return scene


def _losses(runs: HittingTimes) -> str:
    return ", ".join(
        f"{n:,} {outcome}" for n, outcome in [(runs.censored, "unfinished"), (runs.diverged, "diverged")] if n
    )


def _bars(values: Array, extent: Array, label: str, color: str) -> Scene:
    limits = span(extent, margin=0.03, log=True)
    outline = _outline(values, limits)
    scene = Scene(limits, (0, 1.25 * max(outline[:, 1].max(), 1)), label, "number of runs", xlog=True)
    return scene.add(Area(outline, color, 0.8))


def _edges(limits: tuple[float, float]) -> Array:
    return np.geomspace(*limits, 37)


def _outline(values: Array, limits: tuple[float, float]) -> Array:
    counts, edges = np.histogram(values, _edges(limits))
    return xy(edges.repeat(2), np.r_[0, counts.repeat(2), 0])


def hops_scene(
    counted: Sequence[Hops], graph: LandscapeGraph, pairs: Sequence[tuple[str, str]], colors: Sequence[str] = SERIES
) -> Scene:
    """Measured rates as dots. Each line has the slope −B_ij, and its height is fitted to the dots."""
    x = np.array([1 / hops.eta for hops in counted])
    scene = Scene(span(x), (1, 2), "1/η", "hops per unit of flow time", ylog=True, legend="lower left")
    everything = []
    for pair, color, marker in zip(pairs, cycle(colors), cycle(["circle", "diamond", "square", "triangle"])):
        counts, rates = np.array([(hops.count(*pair), hops.rate(*pair)) for hops in counted]).T
        seen, cost = counts >= FEWEST, graph.cost(*pair)
        label = f"{pair[0]} → {pair[1]}: B = {cost:.3g}" + " (too rare to count)" * (not seen.any())
        if seen.any() and np.isfinite(cost):
            height = np.mean(np.log(rates[seen]) + cost * x[seen])
            scene.add(Line(xy(x, np.exp(height - cost * x)), color))
        scene.add(Dots(xy(x[seen], rates[seen]), color, marker, 4.5, label=label))
        everything += rates[seen].tolist()
    low, high = span(everything, log=True)
    scene.ylim = (low * (low / high) ** 0.55, high)
    return scene
