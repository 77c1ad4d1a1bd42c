"""The depth of each well of a 1-D landscape, drawn as water."""

import numpy as np
from matplotlib.axes import Axes

from gctutor.landscapes.landscape import Landscape
from gctutor.plots.render import draw
from gctutor.plots.scene import GREEN, INK, RED, SKY, Area, Dots, Line, Scene, Text, span, xy
from gctutor.theory.bounds import spurious_minima


def flooded(landscape: Landscape, *, names: bool = True, title: str = "", ax: Axes | None = None) -> Axes:
    """Water stands wherever it cannot drain to a global minimum. Each spurious well is marked with its depth."""
    low, high = landscape.box[0]
    x = np.union1d(np.linspace(low, high, 1500), [c.point[0] for c in landscape.critical_components])
    f, level = landscape(x[:, None]), np.full(len(x), np.inf)
    for goal in landscape.global_minima:
        at = np.searchsorted(x, goal.point[0])
        level = np.minimum(level, np.r_[np.maximum.accumulate(f[:at][::-1])[::-1], np.maximum.accumulate(f[at:])])
    scene = Scene((x[0], x[-1]), span([c.value for c in landscape.critical_components], margin=0.15), "x", "f", title)
    scene.add(Area(np.vstack([xy(x, level), xy(x, f)[::-1]]), SKY, 0.35), Line(xy(x, f), INK))
    for well in spurious_minima(landscape):
        where = well.point[0]
        surface = np.interp(well.point[0], x, level)
        scene.add(Line(xy(where, [well.value, surface]), RED))
        scene.add(Text((where, surface), "depth " * names + f"{surface - well.value:.2g}", RED, (0, 10)))
        if names:
            scene.add(Text((where, well.value), well.name, offset=(0, -12)))
    for goal in landscape.global_minima:
        scene.add(
            Dots(xy(goal.point, goal.value), GREEN, "star"), Text((*goal.point, goal.value), "goal", offset=(0, -16))
        )
    return draw(scene, ax)
