"""A picture as plain data, so that matplotlib, the widgets' canvas and the alt text show the very same thing.

Sizes and offsets are in pixels. All text is literal.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from gctutor.core.display import listing
from gctutor.core.inputs import Array, Indices

# Okabe and Ito's colour-blind-safe palette. "ink", "muted" and "paper" follow the theme.
BLUE, ORANGE, GREEN, RED, SKY, PINK, YELLOW = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#56B4E9",
    "#CC79A7",
    "#F0E442",
)
PURPLE = "#8E3BB0"  # these two are for what is drawn over a landscape, whose points have blue, red and green
BROWN = "#9C6644"
INK, MUTED, PAPER = "ink", "muted", "paper"
SERIES = (BLUE, RED, GREEN, PINK, ORANGE, SKY, PURPLE, BROWN, INK, MUTED)


@dataclass
class Line:
    points: ArrayLike  # a row of NaN lifts the pen
    color: str = INK
    width: float = 1.8
    dashed: bool = False
    alpha: float = 1.0
    label: str = ""
    arrow: float | None = None  # where to put an arrowhead, as a fraction of the length


@dataclass
class Area:
    points: ArrayLike
    color: str = BLUE
    alpha: float = 0.25
    label: str = ""


@dataclass
class Dots:
    points: ArrayLike
    color: str = INK
    marker: str = "circle"  # or "diamond", "triangle", "square", "star"
    size: float = 5.0  # the radius
    alpha: float = 1.0
    label: str = ""
    hollow: bool = False


@dataclass
class Text:
    point: ArrayLike
    text: str
    color: str = INK
    offset: tuple[float, float] = (0, 0)  # to the right and upwards
    anchor: str = "middle"  # or "start", "end"
    halo: bool = True


@dataclass
class Field:
    """Shaded contours over the whole picture: a line at each whole number, and darker shades at lower ones."""

    bands: Array  # (nx, ny)
    count: int  # the shade fades out between 0 and this band
    tints: Indices | None = None  # on a grid of its own: for each point, an index into `palette`
    palette: tuple[str, ...] = (SKY,)
    scale: tuple[str, float] | None = None  # the name and top of a colour bar from 0; drawn by matplotlib only


@dataclass
class Handle:
    """Something to drag or press, with the pointer or the keyboard."""

    id: str
    point: ArrayLike
    title: str  # the tooltip, and what a screen reader says
    color: str = ORANGE
    marker: str = "circle"
    size: float = 7.0
    selected: bool = False
    draggable: bool = True
    text: str = ""


Mark = Line | Area | Dots | Text | Field | Handle


@dataclass
class Scene:
    xlim: tuple[float, float] = (0, 1)
    ylim: tuple[float, float] = (0, 1)
    xlabel: str = ""
    ylabel: str = ""
    title: str = ""
    marks: list[Mark] = field(default_factory=list)
    xlog: bool = False
    ylog: bool = False
    equal: bool = False
    xticks: bool = True
    yticks: bool = True
    legend: str = "upper left"  # a corner, or "below"
    about: str = ""  # what kind of picture this is, to open its description

    blank: bool = False  # only a notice, and no picture

    def add(self, *marks: Mark) -> "Scene":
        self.marks += marks
        return self


def notice(text: str) -> Scene:
    """An empty picture that says why it is empty."""
    return Scene(marks=[Text((0.5, 0.5), text, MUTED)], xticks=False, yticks=False, blank=True)


def xy(x: ArrayLike, y: ArrayLike) -> Array:
    return np.stack(np.broadcast_arrays(np.atleast_1d(np.asarray(x, float)), np.asarray(y, float)), axis=-1)


def joined(lines: "list[Array] | tuple[Array, ...] | Array") -> Array:
    """Many polylines as one, with the pen lifted between them."""
    gap = np.full((1, 2), np.nan)
    return np.vstack([gap, *(part for line in lines for part in (line, gap))])


def circle(center: ArrayLike, radius: float) -> Array:
    angles = np.linspace(0, 2 * np.pi, 73)
    return np.asarray(center) + radius * xy(np.cos(angles), np.sin(angles))


def span(*values: ArrayLike, margin: float = 0.06, log: bool = False) -> tuple[float, float]:
    """Limits that hold all the finite values, with a margin."""
    data = np.concatenate([np.ravel(np.asarray(v, float)) for v in values])
    data = data[np.isfinite(data) & ((data > 0) | (not log))]
    data = (np.log(data) if log else data) if len(data) else np.array([0.0, 1.0])
    pad = margin * np.ptp(data) or 0.1 * abs(data[0]) or 1.0
    limits = np.array([data.min() - pad, data.max() + pad])
    low, high = np.exp(np.clip(limits, -690, 690)) if log else limits
    return float(low), float(high)


def arrowhead(line: Line) -> Array | None:
    """Two close points of a line, between which its arrowhead lies."""
    points = np.asarray(line.points, float)
    if line.arrow is None or len(points) < 2:
        return None
    lengths = np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))]
    at = lengths[-1] * np.array([line.arrow - 0.01, line.arrow])
    return xy(np.interp(at, lengths, points[:, 0]), np.interp(at, lengths, points[:, 1])) if lengths[-1] else None


def alt_metadata(descriptions: Iterable[str]) -> dict[str, dict[str, str]]:
    """The metadata of a notebook's output that shows these panels."""
    panels = list(descriptions)
    numbered = [f"Panel {number}: {text}" for number, text in enumerate(panels, 1)]
    return {"image/png": {"alt": " ".join(numbered if len(panels) > 1 else panels)}}


def describe(scene: Scene) -> str:
    texts = [mark.text for mark in scene.marks if isinstance(mark, Text | Handle) and mark.text]
    if scene.blank:
        return " ".join(texts)
    axes = [
        f"{label or 'values'} from {low:z.3g} to {high:z.3g}{' on a logarithmic scale' * log}"
        for label, (low, high), log, shown in [
            (scene.xlabel, scene.xlim, scene.xlog, scene.xticks),
            (scene.ylabel, scene.ylim, scene.ylog, scene.yticks),
        ]
        if shown
    ]
    drawn = [_named(mark) for mark in scene.marks if isinstance(mark, Line | Dots | Area) and mark.label]
    sentences = [
        scene.title.replace("\n", ". "),
        scene.about or _kind(scene),
        f"Axes: {'; '.join(axes)}" * bool(axes),
        f"Drawn: {'; '.join(drawn)}" * bool(drawn),
        f"Labels: {listing(texts, 12)}" * bool(texts),
    ]
    return " ".join(sentence.rstrip(".") + "." for sentence in sentences if sentence)


def _kind(scene: Scene) -> str:
    for mark in scene.marks:
        if isinstance(mark, Field) and mark.scale:
            return f"A colour map of {mark.scale[0] or 'a function'}"
        if isinstance(mark, Field):
            return "A contour map, darker where lower"
    return "A plot" if scene.xticks and scene.yticks else "A diagram"


def _named(mark: Line | Dots | Area) -> str:
    if isinstance(mark, Area):
        return f"{mark.label} (shaded)"
    points = np.asarray(mark.points, float)
    points = points[np.isfinite(points).all(axis=-1)]
    if isinstance(mark, Dots):
        shape = "dot" if mark.marker == "circle" else mark.marker
        return f"{mark.label} ({len(points):,} {shape}{'s' * (len(points) != 1)})"
    is_graph = len(points) > 1 and points.shape[1] == 2 and (np.diff(points[:, 0]) > 0).all()
    course = f" from {points[0, 1]:z.3g} to {points[-1, 1]:z.3g}" if is_graph else ""
    return f"{mark.label} (a {'dashed ' * mark.dashed}line{course})"
