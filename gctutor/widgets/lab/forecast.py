"""What the theory says about a setup, in a picture and in words."""

from dataclasses import dataclass

import numpy as np

from gctutor._display import listing
from gctutor.plots.graphs import by_height
from gctutor.plots.scene import Scene
from gctutor.theory.transitions import transition_graph
from gctutor.widgets.lab.setup import Setup


@dataclass(frozen=True)
class Forecast:
    exponent: float
    scene: Scene
    sentence: str

    @classmethod
    def of(cls, setup: Setup) -> "Forecast":
        graph = transition_graph(setup.oracle)
        exponent, basin = graph.energy_from(setup.start), setup.landscape.basin(setup.start)
        typical = graph.energy(basin)
        sentence = f"Exponent E = {exponent:.4g}"
        if np.isinf(exponent):
            sentence += ": this noise is too weak ever to leave some well that SGD can reach."
        elif exponent == 0:
            sentence += f": no trap lies between the start and {listing(graph.targets)}, so no exponential wait."
        else:
            sentence += f", so E/η = {exponent / setup.eta:.3g}."
            if exponent > typical * (1 + 1e-6):
                sentence += f" Rare runs that stray from the start set it; from {basin} it would be {typical:.4g}."
            if typical:
                sentence += f" {graph.bottleneck(basin)}"
        scene = by_height(graph, basin, costs=False)
        scene.title = "Transition graph"
        return cls(exponent, scene, sentence)
