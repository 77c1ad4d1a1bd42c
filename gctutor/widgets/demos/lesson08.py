"""Lesson 08: the depth and order of wells, and the law of the noise."""

from gctutor.landscapes.examples import chain_of_wells
from gctutor.oracles.gaussian import GaussianOracle
from gctutor.plots import terrain
from gctutor.plots.graphs import by_height
from gctutor.plots.scene import Scene
from gctutor.theory.bounds import depth_bound
from gctutor.theory.transitions import transition_graph
from gctutor.widgets.demos.demo import Demo, menu
from gctutor.widgets.panel import slider

_WELLS = ("p1", "p3", "p5", "p7")


class WellDepths(Demo):
    """Set the depths of four wells in a row, and compare the exponent with Theorem 3's bound.

    It takes no arguments. :doc:`/08_what_makes_a_landscape_hard` says what to try.

    Examples
    --------
    >>> import gctutor as gc
    >>> demo = gc.demos.WellDepths()  # as the last line of a cell, demo shows the widget
    """

    def __init__(self) -> None:
        super().__init__()
        narrow = {"width": "205px"}
        self._depths = [
            slider(name, depth, 0.5, 6, 0.25, layout=narrow) for name, depth in zip(_WELLS, (1, 5, 2, 4), strict=True)
        ]
        self._start = menu("start", _WELLS, 110)
        self._noise = menu("variance", ["2", "2 + 2(f − min f)"], 210)
        self._assemble([*self._depths, self._start, self._noise], ["Landscape", "Transition graph"], 300)

    def _view(self) -> tuple[list[Scene], list[str]]:
        depths = [control.value for control in self._depths]
        start = self._start.value
        landscape = chain_of_wells(depths)
        if self._noise.value == "2":
            oracle = GaussianOracle(landscape, 2**0.5)
        else:
            oracle = GaussianOracle(landscape, variance=f"2 + 2(f + {max(depths)})")
        graph = transition_graph(oracle)
        energy = graph.energy(start)
        reason = graph.bottleneck(start) or "The start is a global minimum."
        bound = depth_bound(oracle)
        fit = "loose" if bound.value > 1.001 * energy else "tight"  # to the three figures that are shown
        lines = [f"E(Q|{start}) = {energy:.3g}. {reason}", f"Theorem 3: {bound!r}. It is {fit}."]
        left = terrain.terrain(landscape, basins=True).add(*terrain.critical_marks(landscape))
        return [left, by_height(graph, start, costs=False)], lines
