"""Pictures for lessons 03 and 04: a Lagrangian's walls, the cheapest speed, and where escapes cross a border."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from scipy.optimize import brentq

from gctutor.core.geometry import norm
from gctutor.core.inputs import Array
from gctutor.oracles.base import Oracle
from gctutor.plots.render import draw, panels
from gctutor.plots.scene import BLUE, INK, MUTED, ORANGE, RED, SERIES, Area, Dots, Line, Scene, Text, span, xy
from gctutor.theory.quasipotentials import quasipotential


def walls(oracles: Mapping[str, Oracle], low: float, high: float, *, ax: Axes | None = None) -> Axes:
    """Two Lagrangians at x = 0. The second is infinite outside the velocities from `low` to `high`."""
    left, right, top = low - 1, high + 1.5, 2.5
    scene = Scene((left, right), (0, top), "average velocity v", "L(0, v)", legend="below")
    for (name, oracle), color, ends in zip(oracles.items(), SERIES, [(left, right), (low, high)], strict=False):
        v = np.linspace(*ends, 401)
        curve = xy(v, oracle.lagrangian([0], v[:, None]))
        scene.add(Line(curve, color, 2.4, label=name))
    for (edge, height), side in zip(curve[[0, -1]], (left, right), strict=True):
        scene.add(Area([(edge, 0), (side, 0), (side, top), (edge, top)], color, 0.1))
        scene.add(Line([(edge, height), (edge, top)], color, 2, dashed=True, arrow=0.98), Dots([(edge, height)], color))
        scene.add(Text(((edge + side) / 2, 0.55 * top), "L = ∞", color))
    return draw(scene, ax)


def cheapest_speed(oracle: Oracle, x: float) -> Axes:
    """At a point where f rises to the right: the root p* of H, and the line of slope p* that touches L."""
    at = np.array([x])
    root = brentq(lambda p: oracle.hamiltonian(at, np.array([p])), 1e-6, 50)
    speed = float(oracle.hamiltonian(at, np.array([root + 1e-6]))) / 1e-6
    p = root * np.linspace(-0.4, 1.4, 201)
    v = speed * np.linspace(-1.6, 2.4, 201)
    h = oracle.hamiltonian(at, p[:, None])
    cost = oracle.lagrangian(at, v[:, None])
    first = Scene(span(p), span(h), "momentum p", "H(x, p)", "H is zero twice", legend="below").add(
        Line(xy(span(p), 0), MUTED, 0.8),
        Line(xy(p, h), BLUE, 2.4),
        Line(xy(p[120:190], speed * (p[120:190] - root)), INK, 1.4, dashed=True, label="tangent, of slope v*"),
        Dots([(root, 0)], ORANGE),
        Text((root, 0), "p*", offset=(10, -13)),
    )
    second = Scene(span(v), span(cost, -0.3 * root * speed), "velocity v", "L(x, v)", legend="below").add(
        Line(xy(span(v), 0), MUTED, 0.8),
        Line(xy(v, cost), BLUE, 2.4),
        Line(xy(v, root * v), RED, 1.8, label="the line p* v, through the origin"),
        Dots([(speed, root * speed)], ORANGE),
        Text((speed, root * speed), "v = v*", offset=(22, -13)),
    )
    second.title = "L lies above the line, and touches it once"
    left, right = panels(2)
    draw(first, left)
    return draw(second, right)


def border_crossings(oracle: Oracle, start: str, saddle: str, escapes: Sequence[Array], *, eta: float) -> Axes:
    """The cost of reaching each point of a border with one saddle, beside where escapes last crossed it.

    Places on the border are told by y, so it has to run from the bottom of the picture to the top, left of `start`.
    """
    landscape = oracle.landscape
    border = np.vstack(landscape.separatrices)
    border_x, border_y = border[border[:, 1].argsort()].T
    y = np.linspace(-1.2, 1.2, 49)
    middle = landscape[saddle].point
    points = xy(np.interp(y, border_y, border_x), y)
    costs = np.array(quasipotential(oracle, start)(points))
    at = norm(points - middle).argmin()
    for side in (costs[: at + 1], costs[at:][::-1]):  # the slide towards the saddle is free, which a grid can miss
        np.minimum.accumulate(side, out=side)
    least = costs[at]
    crossed = [path[path[:, 0] > np.interp(path[:, 1], border_y, border_x)][-1, 1] for path in escapes]
    counts, edges = np.histogram(crossed, y[::4])
    first = Scene((y[0], y[-1]), (0, 3 * least), "y along the border", f"B({start}, ·)", "The cost of crossing there")
    first.add(Area(xy(y[[0, -1, -1, 0]], least + eta * np.array([0, 0, 1, 1])), MUTED, label="within η of the least"))
    first.add(Line(xy(y, costs), BLUE, 2.4))
    second = Scene(first.xlim, (0, 1.15 * counts.max()), first.xlabel, "escapes", "Where the escapes crossed")
    second.add(Area(xy(np.repeat(edges, 2), np.r_[0, np.repeat(counts, 2), 0]), ORANGE, 0.7))
    for scene, ax in zip((first, second), panels(2), strict=True):
        scene.legend = "below"
        draw(scene.add(Line(xy(middle[1], scene.ylim), INK, 1.2, dashed=True, label=f"the saddle {saddle}")), ax)
    return ax
