"""The scene of counted hops beside their costs."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from gctutor.experiments.hops import Hops
from gctutor.plots.scene import SERIES, Dots, Line, Scene, span, xy
from gctutor.theory.transitions import LandscapeGraph

FEWEST = 10  # a rate from fewer hops is too rough to draw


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
