"""Pictures, drawn with matplotlib. Each function takes ``ax=None`` and returns the axes."""

from gctutor.plots.figures import curves, hitting_times, landscape, sweep, trace, trajectory, transition_graph
from gctutor.plots.render import panels

__all__ = ["curves", "hitting_times", "landscape", "panels", "sweep", "trace", "trajectory", "transition_graph"]
