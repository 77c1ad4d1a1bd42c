"""Places labels so that none covers another or leaves the picture. Lengths are in pixels, with y upwards.

This is greedy point-feature label placement: each label in turn takes the cheapest free place among some candidates.

References
----------
Christensen, Marks and Shieber (1995), An empirical study of algorithms for point-feature label placement, ACM
Transactions on Graphics 14, 203–232.
"""

from dataclasses import dataclass, replace

import numpy as np

from gctutor.core.inputs import Array
from gctutor.plots.scene import Dots, Handle, Line, Scene, Text, xy

NEAR = 20  # a label further than this from its point needs a line to it
_GAPS = (7, 12, NEAR, 32, 46, 64)  # from a point to its rings of candidates, each about half as far again
_TURNS = np.linspace(0, 2 * np.pi, 16, endpoint=False)  # the candidates' directions on each ring
_MARKER, _LINE, _FAR = 60, 18, 40  # how far a label would rather move than cover a marker or a line, or need a line
_SIDES = {"start": 0.5, "middle": 0.0, "end": -0.5}  # from a text's anchor to its centre, in widths


@dataclass
class Label:
    text: Text
    point: Array
    size: Array

    @property
    def wanted(self) -> Array:
        """Where its centre is asked to be."""
        return self.point + self.text.offset + [_SIDES[self.text.anchor] * self.size[0], 0]

    @property
    def is_pinned(self) -> bool:
        """Text that is centred on its point, as a name on a node, is part of the drawing."""
        return bool((self.wanted == self.point).all())


def arranged(labels: list[Label], frame: Array, taken: list[Array], ink: tuple[Array, Array], reach: float) -> Array:
    """How far to move each label from where it was asked to be, or NaN if there is no room within `reach`.

    Each in turn takes the cheapest free place on rings round its point. Boxes are (left, bottom, right, top): the
    `frame` to stay in, and those already `taken`. `ink` is as from `ink_of`.
    """
    moves = np.zeros((len(labels), 2))
    taken = [*taken, *(_boxes(k.wanted, k.size) for k in labels if k.is_pinned)]
    gaps = np.repeat([gap for gap in _GAPS if gap <= reach], len(_TURNS))
    directions = np.resize(xy(np.cos(_TURNS), np.sin(_TURNS)), (len(gaps), 2))
    for number, label in enumerate(labels):
        if label.is_pinned:
            continue
        rings = label.point + directions * gaps[:, None] + (1.5 * directions).clip(-1, 1) * label.size / 2
        inside = np.minimum(np.maximum(label.wanted, frame[:2] + label.size / 2), frame[2:] - label.size / 2)
        centers = np.vstack([inside, rings])
        boxes = _boxes(centers, label.size)

        costs = np.linalg.norm(centers - label.wanted, axis=1)
        costs[1:] += 4 + gaps / 2 + _FAR * (gaps > NEAR)
        astride = (np.abs(label.wanted - label.point) < label.size / 4).all()  # it is meant to lie on its line
        for marks, price in zip(ink, (_MARKER, _LINE * (not astride)), strict=True):
            around = _boxes(label.point, 2 * (label.size + reach))[None]
            costs += price * _overlaps(boxes, marks[_overlaps(marks, around)])
        outside = (boxes[:, :2] < frame[:2] - 0.5).any(axis=1) | (boxes[:, 2:] > frame[2:] + 0.5).any(axis=1)
        covers = _overlaps(_boxes(centers, label.size + 3), np.reshape(taken, (-1, 4)))
        costs[outside | covers] = np.inf

        best = costs.argmin()
        if np.isfinite(costs[best]):
            moves[number] = centers[best] - label.wanted
            taken.append(boxes[best])
        else:
            moves[number] = np.nan
    return moves


def ink_of(drawn: list[tuple[Line | Dots | Handle, Array]]) -> tuple[Array, Array]:
    """Boxes over the markers and along the lines, from marks with their points in pixels. Clouds do not count."""
    markers, lines = [np.empty((0, 4))], [np.empty((0, 4))]
    for mark, points in drawn:
        if not isinstance(mark, Line):
            across = 2 * mark.size + 10 if isinstance(mark, Handle) and mark.selected else 1.6 * mark.size  # its ring
            if mark.size >= 3 and len(points) <= 300:
                markers.append(_boxes(points, np.full(2, across)))
        elif len(points) <= 1000:
            per_segment = int(np.clip(600 // max(len(points), 1), 1, 60))
            shares = np.linspace(0, 1, per_segment, endpoint=False)[:, None, None]
            samples = points[:-1] + shares * np.diff(points, axis=0)
            lines.append(_boxes(samples.reshape(-1, 2), np.zeros(2)))
    return np.vstack(markers), np.vstack(lines)


def placed(scene: Scene, width: float, height: float, em: float = 13) -> Scene:
    """A copy with its labels arranged for a plotting area of this size, judging their widths by their lengths."""
    if not any(isinstance(mark, Text) for mark in scene.marks):
        return scene
    area = np.array([width, height], float)
    sides = np.abs(np.diff([scene.xlim, scene.ylim])[:, 0])
    area = sides * (area / sides).min() if scene.equal else area

    def pixels(points: object) -> Array:
        both = np.vstack([np.transpose([scene.xlim, scene.ylim]), np.reshape(np.asarray(points, float), (-1, 2))])
        both = np.where([scene.xlog, scene.ylog], np.log(np.maximum(both, 1e-300)), both.clip(-1e100, 1e100))
        return area * (both[2:] - both[0]) / (both[1] - both[0])

    def size(text: str) -> Array:
        return em * np.array([0.58 * len(text), 1.05])

    texts = [Label(m, pixels(m.point)[0], size(m.text)) for m in scene.marks if isinstance(m, Text)]
    texts = [label for label in texts if ((label.point >= 0) & (label.point <= area)).all()]
    drawn: list[tuple[Line | Dots | Handle, Array]] = [
        (m, pixels(m.point if isinstance(m, Handle) else m.points))
        for m in scene.marks
        if isinstance(m, Line | Dots | Handle)
    ]
    taken = []
    entries = [entry for mark in scene.marks if (entry := getattr(mark, "label", ""))]
    if entries and scene.legend != "below":
        legend = np.array([38 + 0.55 * em * max(map(len, entries)), 1.2 * em * len(entries) + 4])
        far = [scene.legend.endswith("right"), not scene.legend.startswith("lower")]
        taken.append(_boxes(np.where(far, area - legend / 2, legend / 2), legend))
    moves = arranged(texts, np.r_[0, 0, area + 4], taken, ink_of(drawn), reach=32)  # with no line to lead back
    moved: dict[int, list[Text]] = {}
    for label, move in zip(texts, moves, strict=True):
        offset = tuple((label.text.offset + move).tolist())
        moved[id(label.text)] = [replace(label.text, offset=offset)] if np.isfinite(move[0]) else []
    return replace(scene, marks=[new for mark in scene.marks for new in moved.get(id(mark), [mark])])


def _boxes(centers: Array, size: Array) -> Array:
    return np.concatenate([centers - size / 2, centers + size / 2], axis=-1)


def _overlaps(these: Array, those: Array) -> Array:
    """Whether each of these boxes overlaps any of those."""
    a, b = these.T[:, :, None], those.T
    return ((a[0] < b[2]) & (b[0] < a[2]) & (a[1] < b[3]) & (b[1] < a[3])).any(axis=1)
