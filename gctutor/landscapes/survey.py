"""Everything that is computed about a landscape's shape, and the caveats that go with it."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gctutor._display import coordinates
from gctutor._inputs import Indices
from gctutor.landscapes.completeness import beyond_the_box, index_mismatch
from gctutor.landscapes.components import Components
from gctutor.landscapes.critical import MAX_STARTS, Search
from gctutor.landscapes.flow import Flow
from gctutor.landscapes.newton import UnitLandscape
from gctutor.landscapes.orbits import trace
from gctutor.landscapes.sampling import spread

if TYPE_CHECKING:
    from gctutor.landscapes.landscape import Landscape

_MISSED = "The search may have missed critical points: "


class Survey:
    def __init__(self, landscape: "Landscape") -> None:
        self.landscape, self.caveats = landscape, []
        unit = UnitLandscape(landscape)
        search = Search(unit)
        search.widen()
        for _ in range(3):
            growing = search.widen()
            while growing and search.starts < MAX_STARTS:
                growing = search.widen()
            self.components = search.components()
            self.flow = Flow(landscape, self.components)
            self.orbits, self.separatrices, strays = trace(self.flow)
            strays = strays[np.abs(unit.unit(strays) - 0.5).max(axis=1) < 0.5]
            mismatch = index_mismatch(unit, self.components)
            if search.plateau or search.starts >= MAX_STARTS or not (mismatch or len(strays)):
                break
            search.try_from(unit.unit(strays), reach=1e-3)
            search.look_closer()

        minima = [c for c in self.components if c.kind == "minimum"]
        lowest = min((c.value for c in minima), default=np.inf)
        # Rounding in f grows with the size of the terms that make it up, of which its typical size is a guide.
        typical = np.quantile(np.abs(landscape(spread(landscape.box, 256))), 0.25)
        self.rounding = float(16 * np.finfo(float).eps * max(typical, abs(lowest) if minima else 0))
        self.global_minima = Components(c for c in minima if c.value <= lowest + self.rounding)

        if search.plateau:
            self.caveats.append("Part of the box is level to within rounding, and critical points there are left out.")
        elif growing:
            self.caveats.append(f"{_MISSED}it was still finding new ones after {search.starts:,} starts.")
        elif mismatch:
            self.caveats.append(
                f"{_MISSED}the indices of those found add up to {mismatch[0]}, but the gradient on the boundary "
                f"calls for {mismatch[1]}. A smaller box is searched more finely."
            )
        elif len(strays):
            self.caveats.append(f"{_MISSED}the gradient flow stops at {coordinates(strays[0])}, where none was found.")
        if outside := beyond_the_box(unit, self.flow, lowest - 4 * self.rounding):
            self.caveats.append(outside)

    @cached_property
    def basin_map(self) -> Indices:
        """For pictures of a 2-D landscape: the index of the component that each point of a grid flows to."""
        return self.flow.basin_map((41, 31), levels=2)
