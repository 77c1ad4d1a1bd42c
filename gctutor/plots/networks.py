"""The scene of a small directed graph with a cost on each edge."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike

from gctutor.core.display import listing
from gctutor.core.inputs import Array
from gctutor.plots.scene import BLUE, GREEN, MUTED, RED, Dots, Handle, Line, Scene, Text, span
from gctutor.theory.graph import Node


def arc(start: ArrayLike, end: ArrayLike, bend: float = 0.3) -> Array:
    """A curve that bows to its left, so that the edges each way between two nodes do not overlap."""
    start, chord = np.asarray(start, float), np.subtract(end, start)
    t = np.linspace(0, 1, 31)[:, None]
    return start + t * chord + 2 * bend * t * (1 - t) * np.array([-chord[1], chord[0]])


def network_scene(
    places: Mapping[Node, tuple[float, float]],
    costs: Mapping[tuple[Node, Node], float],
    targets: Collection[Node],
    chosen: Collection[tuple[Node, Node]] = (),
    selected: tuple[Node, Node] | None = None,
) -> Scene:
    scene = Scene(xticks=False, yticks=False, equal=True)
    arcs = {}
    scene.about = (
        f"A directed graph with the edges {listing((f'{i} → {j} at {c:.3g}' for (i, j), c in costs.items()), 20)}"
    )
    for i, j in costs:
        arcs[i, j] = arc(places[i], places[j], 0.4 * ((j, i) in costs))
        scene.add(Line(arcs[i, j], *((RED, 3.5) if (i, j) in chosen else (MUTED, 1.3)), arrow=0.82))
    for (i, j), cost in costs.items():
        is_chosen = (i, j) in chosen
        title = f"Edge from {i} to {j}, cost {cost:g}" + ", chosen" * is_chosen
        color = RED if is_chosen else MUTED
        middle = arcs[i, j][14]
        is_selected = (i, j) == selected
        scene.add(
            Handle(f"{i} {j}", middle, title, color, size=18, selected=is_selected, draggable=False, text=f"{cost:.3g}")
        )
    for node, place in places.items():
        scene.add(
            Dots([place], GREEN if node in targets else BLUE, "square", 16),
            Text(place, str(node), halo=False, color="#ffffff"),
        )
    points = np.vstack([*arcs.values(), list(places.values())])
    scene.xlim = span(points[:, 0], margin=0.1)
    scene.ylim = span(points[:, 1], margin=0.14)
    return scene
