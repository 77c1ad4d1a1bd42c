"""Pictures, drawn with matplotlib. Each function takes ``ax=None`` and returns the axes."""

from gctutor.plots.figures import (
    curves,
    hitting_times,
    hops,
    landscape,
    over_box,
    paths,
    sweep,
    trace,
    trajectory,
    transition_graph,
)
from gctutor.plots.render import panels

__all__ = [
    "curves",
    "hitting_times",
    "hops",
    "landscape",
    "over_box",
    "panels",
    "paths",
    "sweep",
    "trace",
    "trajectory",
    "transition_graph",
]
