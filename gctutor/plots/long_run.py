"""Pictures of where SGD settles, and of the tree theorem's proof."""

import numpy as np
from matplotlib.axes import Axes

from gctutor.oracles.base import Oracle
from gctutor.plots.chains import diagram, in_a_row
from gctutor.plots.scene import BLUE, INK, ORANGE, Area, Dots, Line, Scene, Text, span, xy
from gctutor.solver.long_run import StationaryLaw

_ARROW = 0.1  # the length of the longest arrow of noise, as a share of the picture's width


def settling_scenes(oracle: Oracle, law: StationaryLaw) -> list[Scene]:
    """A landscape on a line with arrows for the size of the noise in each well, and the density in the long run."""
    f = oracle.landscape
    minima = [c for c in f.critical_components if c.kind == "minimum"]
    limits = span([c.point for c in minima], margin=0.32)
    x = np.linspace(*limits, 400)
    heights = [c.value for c in f.critical_components]
    landscape = Scene(limits, span(heights, margin=0.45), "x", "f", "The landscape and its noise")
    landscape.add(Line(xy(x, f(x[:, None])), INK))

    density = law.density(x[:, None])
    settled = Scene(limits, (0, 1.2 * density.max()), "x", "density", "Where SGD is in the long run")
    settled.add(Area(xy(np.r_[x[0], x, x[-1]], np.r_[0, density, 0]), BLUE, 0.4), Line(xy(x, density), BLUE))

    sizes = np.sqrt(oracle.covariance([c.point for c in minima])).ravel()
    for c, size in zip(minima, sizes, strict=True):
        bottom = np.array([c.point[0], c.value])
        reach = np.array([_ARROW * np.ptp(limits) * size / sizes.max(), 0])
        landscape.add(*(Line([bottom, bottom + way], ORANGE, 2.5, arrow=1) for way in (reach, -reach)))
        landscape.add(Dots([bottom], BLUE), Text(bottom, f"{c.name}: σ = {size:.2g}", offset=(0, -17)))
        top = (c.point[0], float(law.density(c.point)))
        settled.add(Text(top, f"{c.name}: {law.shares[c.name]:.1%}", offset=(0, 16)))
    return [landscape, settled]


def settling(oracle: Oracle, law: StationaryLaw) -> Axes:
    return in_a_row(settling_scenes(oracle, law), 3.8)


def two_cuts() -> Axes:
    """A cycle with tails through i, between the two trees that are left when one of its edges at i is cut."""
    places = {"i": (0.0, 1.0), "k": (1.2, 1.0), "j": (0.6, 0.0), "h": (1.9, 0.0)}
    cycle = [("i", "k"), ("k", "j"), ("j", "i")]
    edges = [*cycle, ("h", "k")]
    cuts = [
        ("Cut i → k: a tree towards i", cycle[0]),
        ("A cycle with tails, through i", None),
        ("Cut j → i: a tree towards j", cycle[2]),
    ]
    scenes = []
    for title, cut in cuts:
        arrows = {edge: "" for edge in edges if edge != cut}
        scenes.append(diagram(places, arrows, cut[0] if cut else "", title, [] if cut else cycle))
    return in_a_row(scenes, 2.8)
