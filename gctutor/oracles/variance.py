"""A noise variance given as a formula of the position and of f."""

import numpy as np
from scipy.integrate import tanhsinh

from gctutor.core.display import coordinates
from gctutor.core.errors import GCTutorError, warn
from gctutor.core.inputs import Array
from gctutor.core.sampling import spread
from gctutor.functions.derivatives import stabilised
from gctutor.functions.formula import parse
from gctutor.functions.lowering import lowered
from gctutor.functions.names import coordinate_names, symbol
from gctutor.functions.program import TapeProgram
from gctutor.functions.singularities import find_zero
from gctutor.landscapes.landscape import Landscape, function_of

_TRIED_POINTS = 2048  # from the least of whose variances a zero is searched for; they take under a millisecond


class Variance:
    def __init__(self, formula: str, landscape: Landscape) -> None:
        if "f" in landscape.params:
            raise GCTutorError("In a variance, f stands for the landscape's value. Rename the parameter called f.")
        self.formula, self.landscape = formula, landscape
        expression = parse(formula, landscape.dim, ["f", *landscape.params])
        axes = [symbol(name) for name in coordinate_names(landscape.dim)]
        tape, output = lowered(expression, [*axes, symbol("f")], [symbol(name) for name in landscape.params])
        self.program = TapeProgram(*tape.rewritten([output], stabilised), landscape.dim + 1)
        self.constants = function_of(landscape).constants
        self.of_height_alone = not expression.has(*axes)
        self._require_positive(landscape.box)

    def _require_positive(self, box: Array) -> None:
        points = np.vstack([spread(box, _TRIED_POINTS), box.T])
        values = self(points)
        is_valid = (values > 0) & np.isfinite(values)
        worst = np.argmin(np.nan_to_num(values, nan=-np.inf, posinf=-np.inf))
        place = find_zero(self, points, box) if is_valid.all() else points[worst]
        if place is not None:
            raise GCTutorError(
                f"The variance must be positive and finite throughout the box, but it is "
                f"{float(self(place)):z.3g} at {coordinates(place)}."
            )

    def __call__(self, x: Array) -> Array:
        return self._at(x, self.landscape(x))

    def _at(self, x: Array, heights: Array) -> Array:
        return self.program(np.concatenate([x, heights[..., None]], axis=-1), self.constants)[..., 0]

    def potential(self, heights: Array) -> Array:
        """2 ∫ df/σ²(f), from the lowest critical value. From far above, rounding would swallow the barriers."""
        if not heights.size:
            return heights
        origin = min(component.value for component in self.landscape.critical_components)
        nowhere = np.zeros(self.landscape.dim)
        integral = tanhsinh(
            lambda f: 2 / self._at(np.broadcast_to(nowhere, (*f.shape, len(nowhere))), f), origin, heights, rtol=1e-10
        )
        if not (integral.success | np.isclose(heights, origin, rtol=1e-12, atol=1e-300)).all():
            warn("The integral of 1/variance over f did not converge, so transition costs may be inaccurate.")
        return np.nan_to_num(integral.integral)
