"""Several sweeps in one picture, with their error bars."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from gctutor.experiments.sweeps import Sweep
from gctutor.plots.render import draw
from gctutor.plots.scene import INK, SERIES, Dots, Line, Scene, joined, span, xy

_OPEN = 10  # an interval with no upper end is drawn up to this many times its lower
_STAGGER = 0.008  # of the axis, so that the bars at one step size do not hide one another


def against_plain(
    x: ArrayLike, plain: ArrayLike, sweeps: Mapping[str, Sweep], guesses: Mapping[str, ArrayLike] | None = None
) -> Axes:
    """Each sweep's means over those of `plain` SGD, with 95% intervals. A guess has the colour of its sweep."""
    x, plain = np.asarray(x, float), np.asarray(plain, float)
    scene = Scene(span(x), xlabel="1/η", ylabel="mean steps, over those of plain SGD", ylog=True, legend="below")
    scene.add(Line(xy(x, 1), INK, label="plain SGD"))
    shown: list[ArrayLike] = [0.5, 2 if guesses is None else 1]
    for (label, guess), color in zip((guesses or {}).items(), SERIES, strict=False):
        scene.add(Line(xy(x, guess / plain), color, dashed=True, label=label))
        shown.append(guess / plain)
    for number, ((label, sweep), color) in enumerate(zip(sweeps.items(), SERIES, strict=False)):
        places = x + _STAGGER * np.ptp(x) * (2 * number + 1 - len(sweeps))
        bars = np.array([result.confidence_interval() for result in sweep.results]) / plain[:, None]
        bars[:, 1] = np.where(np.isinf(bars[:, 1]), _OPEN * bars[:, 0], bars[:, 1])
        scene.add(Line(joined([xy(*bar) for bar in zip(places, bars, strict=True)]), color))
        scene.add(Dots(xy(places, sweep.means / plain), color, ("circle", "diamond")[number % 2], 4, label=label))
        shown.append(bars)
    scene.ylim = span(*shown, log=True)
    return draw(scene)
