"""Lesson 15: the noise decides where SGD settles."""

from gctutor.landscapes.landscape import Landscape
from gctutor.oracles.gaussian import GaussianOracle
from gctutor.plots.long_run import settling_scenes
from gctutor.plots.scene import Scene
from gctutor.solver.long_run import stationary_law
from gctutor.theory.transitions import transition_graph
from gctutor.widgets.demos.demo import Demo
from gctutor.widgets.panel import slider


class Balance(Demo):
    """Move the noise from one well to the other, and see where SGD spends its time.

    It takes no arguments. :doc:`/15_the_long_run` says what to try.

    Examples
    --------
    >>> import gctutor as gc
    >>> demo = gc.demos.Balance()  # as the last line of a cell, demo shows the widget
    """

    def __init__(self) -> None:
        super().__init__()
        self._lean = slider("c", 0, -1, 1.2, 0.05)
        self._tilt = slider("tilt", 0.25, 0.05, 0.75, 0.05)
        self._inverse_eta = slider("1/η", 100, 60, 300, 20)
        self._assemble([self._lean, self._tilt, self._inverse_eta], ["Landscape and noise", "The long run"], 300)

    def _view(self) -> tuple[list[Scene], list[str]]:
        landscape = Landscape("(x^2 - 1)^2 + a*x", [(-2, 2)], params={"a": self._tilt.value})
        oracle = GaussianOracle(landscape, variance=f"25exp({-self._lean.value:.2f}x)")
        law = stationary_law(oracle, eta=1 / self._inverse_eta.value)
        energies = transition_graph(oracle).long_run_energies()
        winner, loser = sorted(["p1", "p3"], key=energies.__getitem__)
        lines = [
            f"The energy of {winner} is the lower, by {energies[loser]:.4f}.",
            f"At this step size SGD spends {law.shares['p1']:.1%} of its time in the better well, p1.",
        ]
        return settling_scenes(oracle, law), lines
