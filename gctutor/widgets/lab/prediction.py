"""What the theory says about a setup, with its basins followed from one edit to the next."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from gctutor.core.display import coordinates, listing
from gctutor.core.errors import collected_warnings
from gctutor.core.inputs import Indices
from gctutor.landscapes.components import Component
from gctutor.landscapes.landscape import Landscape, survey_of, survey_quietly
from gctutor.plots.terrain import TINTS, tint_indices
from gctutor.theory.transitions import LandscapeGraph, transition_graph
from gctutor.widgets.lab.setup import Setup


@dataclass(frozen=True, eq=False)
class Basins:
    landscape: Landscape
    tints: Indices  # as `tint_indices` gives them
    news: str = ""  # of the goal, if the last edit moved it

    @classmethod
    def of(cls, landscape: Landscape) -> "Basins":
        return cls(landscape, tint_indices(landscape))

    def after(self, landscape: Landscape) -> "Basins":
        """Each minimum takes the colour of the one that it was, and a new one the colour that is least in use."""
        if landscape.dim != self.landscape.dim:
            return Basins.of(landscape)
        old, new = _minima(self.landscape), _minima(landscape)
        distances = cdist([c.point for c in old.values()], [c.point for c in new.values()])
        pairs = linear_sum_assignment(np.sqrt(distances))  # the root favours those that stayed put over a general shift
        old_indices, new_indices = list(old), list(new)
        predecessor = {new_indices[j]: old_indices[i] for i, j in zip(*pairs, strict=True)}

        tints = np.zeros(len(landscape.critical_components) + 1, int)
        tints[list(predecessor)] = self.tints[list(predecessor.values())]
        for index in sorted(new.keys() - predecessor.keys()):
            uses = np.bincount(tints, minlength=len(TINTS))
            tints[index] = 2 + uses[2:].argmin()  # the first two tints stand for no basin and for the goal's

        old_goals = {i for i, c in old.items() if c in self.landscape.global_minima}
        new_goals = {predecessor.get(i) for i, c in new.items() if c in landscape.global_minima}
        return Basins(landscape, tints, "" if new_goals == old_goals else _goal_in_words(landscape))


def _minima(landscape: Landscape) -> dict[int, Component]:
    return {i: c for i, c in enumerate(landscape.critical_components) if c.kind == "minimum"}


def _goal_in_words(landscape: Landscape) -> str:
    places = listing(f"{c.name} at {coordinates(c.point)}" for c in landscape.global_minima)
    return f"The goal has moved: f is now lowest at {places}, and E is the exponent for getting there."


@dataclass(frozen=True, eq=False)
class Prediction:
    setup: Setup
    basins: Basins
    graph: LandscapeGraph
    exponent: float
    basin: str  # of the start
    headline: str
    reason: str
    remarks: list[str]
    warnings: list[str]

    @property
    def caveats(self) -> list[str]:
        return [*survey_of(self.setup.landscape).caveats, *self.warnings]

    @classmethod
    def of(cls, setup: Setup, before: Basins | None = None) -> "Prediction":
        """`before` gives the colours that the basins should keep."""
        landscape, remarks = setup.landscape, []
        with collected_warnings() as warnings:
            survey_quietly(landscape)
            graph = transition_graph(setup.oracle)
            exponent = graph.energy_from(setup.start)
            basin = landscape.basin(setup.start)
            headline = f"Exponent E = {exponent:.4g}"
            if np.isinf(exponent):
                reason = "This noise is too weak ever to leave some well that SGD can reach."
            elif exponent == 0:
                reason = f"No trap lies between the start and {listing(graph.targets)}, so no exponential wait."
            else:
                headline += f", so E/η = {exponent / setup.eta:.3g}"
                typical = graph.energy(basin)
                strays = exponent > typical * (1 + 1e-6)  # by more than rounding
                reason = repr(graph.bottleneck(setup.start if strays else basin))
                if strays:
                    remarks = [f"E is set by rare runs that stray. From {basin} itself it would be {typical:.4g}."]
        basins = before.after(landscape) if before else Basins.of(landscape)
        return cls(setup, basins, graph, exponent, basin, headline, reason, remarks, warnings)
