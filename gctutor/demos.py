"""The widgets of the lessons. Each is made with no arguments, and shown by being the last line of a cell."""

from gctutor.widgets.demos.breaking import BreakAssumptions
from gctutor.widgets.demos.hopping import HopCounter
from gctutor.widgets.demos.legendre import LegendreTransform
from gctutor.widgets.demos.pathfinding import PathLab

__all__ = ["BreakAssumptions", "HopCounter", "LegendreTransform", "PathLab"]
