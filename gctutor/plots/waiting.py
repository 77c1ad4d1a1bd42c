"""Pictures for lessons 00 and 01: a crossing seen close up, and the round trips behind the camel's start."""

import numpy as np
from matplotlib.axes import Axes

from gctutor.core.inputs import Array
from gctutor.experiments.trajectories import Trajectory
from gctutor.landscapes.landscape import Landscape
from gctutor.plots.render import draw
from gctutor.plots.scene import BLUE, GREEN, INK, MUTED, ORANGE, PURPLE, Area, Dots, Line, Scene, Text, span, xy


def crossing(landscape: Landscape, run: Trajectory, *, last: int, ax: Axes | None = None) -> Axes:
    """The `last` steps of a 1-D run from right to left, shaded from when it was last as far right as its start."""
    counted = run.steps - run.steps[-1]
    steps, x = counted[-last:], run.points[-last:, 0]
    left, end = counted[run.points[:, 0] >= run.points[0, 0]][-1], steps[-1]
    low, high = span(x, [c.point[0] for c in landscape.critical_components], margin=0.1)
    scene = Scene(
        (steps[0], end + 0.08 * last),
        (low, high),
        "step, counted from the arrival",
        "x",
        f"The last {last} steps",
        legend="below",
    )
    scene.add(
        Area([(left, low), (end, low), (end, high), (left, high)], ORANGE, label=f"the crossing: {end - left} steps")
    )
    for c in landscape.critical_components:
        scene.add(Line(xy(steps[[0, -1]], c.point[0]), MUTED, 1.2, dashed=True))
        scene.add(Text((end, c.point[0]), c.name, offset=(8, 0), anchor="start"))
    return draw(scene.add(Line(xy(steps, x), PURPLE, 1.2)), ax)


def round_trips(camel: Landscape, *, ax: Axes | None = None) -> Axes:
    """The three moves that make up a run, over a cut through the camel's five critical points."""
    p1, p2, p3, p4, p5 = places = np.array([(c.point[0], c.value) for c in camel.critical_components])
    x = np.linspace(-3, 2.7, 300)
    slope = camel["p5"].point[1] / p5[0]
    scene = Scene((-3, 3.6), (-9, 6.5), "x", "f along the cut", legend="below")
    scene.add(Line(xy(x, camel(xy(x, slope * x))), MUTED, 2), Dots(places))
    for start, end, top, color, label in [
        (p5, p3, 4.6, BLUE, "1. out of p5: a long wait"),
        (p3, p5, 2.4, ORANGE, "2. back to p5: usual"),
        (p3, p1, 3.8, GREEN, "3. over p2: rare"),
    ]:
        scene.add(Line(_arc(start, end, top), color, 2.4, label=label, arrow=0.55))
    scene.add(*(Text(place, f"p{number}", offset=(0, -15)) for number, place in enumerate(places, 1)))
    scene.add(
        Line(xy([p2[0], 3.1], p2[1]), MUTED, 1, dashed=True), Line(xy([p5[0], 3.1], p5[1]), MUTED, 1, dashed=True)
    )
    scene.add(Line(xy(3.1, [p5[1], p2[1]]), INK, 2), Text((3.1, (p2[1] + p5[1]) / 2), "D", offset=(12, 0)))
    scene.add(Line(xy(2.75, [p5[1], p4[1]]), INK, 2), Text((2.75, (p4[1] + p5[1]) / 2), "C", offset=(12, 0)))
    return draw(scene, ax)


def _arc(start: Array, end: Array, top: float) -> Array:
    """From just above one point to just above another, at the height `top` half-way."""
    t = np.linspace(0, 1, 60)
    chord = start + t[:, None] * (end - start) + (0, 0.4)
    return chord + xy(0 * t, 4 * t * (1 - t) * (top - chord[:, 1].mean()))
