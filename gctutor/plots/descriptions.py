"""What a scene shows, in words: the alt text of its picture."""

from collections.abc import Iterable

import numpy as np

from gctutor.core.display import listing
from gctutor.plots.scene import Area, Dots, Field, Handle, Line, Scene, Text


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
