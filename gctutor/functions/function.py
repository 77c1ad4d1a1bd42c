"""The function that SGD minimises: a mean over rows of data, plus bumps."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gctutor.core.inputs import Array
from gctutor.functions.bumps import bump_derivative, bump_rounding
from gctutor.functions.program import Program


class Feature(NamedTuple):
    """An inner expression whose stationary points are the centres of bells, funnels and steps."""

    calculus: "Calculus"
    reads_data: bool


class Calculus(ABC):
    """What is known of a function of one point and one row of data, however it was given.

    Each program's inputs are the coordinates and then one row of data. Its constants are the parameters.
    """

    @property
    @abstractmethod
    def value(self) -> Program: ...

    @property
    @abstractmethod
    def gradient(self) -> Program: ...

    @property
    @abstractmethod
    def gradient_and_value(self) -> Program: ...

    @property
    @abstractmethod
    def hessian(self) -> Program:
        """Row by row."""

    @abstractmethod
    def rounding(self, points: Array, constants: Array, rows: Array, order: int) -> Array:
        """Bounds on the rounding error in the mean value (order 0) or gradient (1), along the last axis."""

    @abstractmethod
    def require_finite(self, box: Array, constants: Array, rows: Array) -> None:
        """Raise if the function has a pole, overflows or is not a number in the box. Asked at construction."""

    @abstractmethod
    def require_smooth(self, box: Array, constants: Array, rows: Array) -> None:
        """Raise if it has a kink in the box. Asked only before a census: SGD needs just a finite gradient there."""

    @abstractmethod
    def latex(self, constants: Array, samples: int, extra: str) -> str:
        """f as it was understood: a mean over `samples` rows unless that is zero, then `extra`, then the parameters."""

    @property
    def features(self) -> Sequence[Feature]:
        return ()


@dataclass(frozen=True, eq=False)
class Function:
    """The methods take points of shape (..., dim), and do not check them."""

    dim: int
    calculus: Calculus
    constants: Array  # the values of the parameters
    rows: Array  # of data; one empty row if there is none
    bumps: Array  # rows of (height, radius, *center)

    def __call__(self, x: Array) -> Array:
        return self._with_bumps(self.calculus.value.mean(x, self.constants, self.rows)[..., 0], x, 0)[()]

    def gradient(self, x: Array) -> Array:
        return self._with_bumps(self.calculus.gradient.mean(x, self.constants, self.rows), x, 1)

    def hessian(self, x: Array) -> Array:
        entries = self.calculus.hessian.mean(x, self.constants, self.rows)
        return self._with_bumps(entries.reshape(*x.shape, self.dim), x, 2)

    def rounding(self, x: Array, order: int) -> Array:
        """Bounds on the rounding error in the value (order 0) or the gradient (1), along the last axis."""
        noise = self.calculus.rounding(x, self.constants, self.rows, order)
        return noise + bump_rounding(self.bumps, x, order)[..., None] if len(self.bumps) else noise

    def latex(self) -> str:
        count = len(self.bumps)
        extra = rf" + \text{{{count} bump{'s' * (count > 1)}}}" if count else ""
        return self.calculus.latex(self.constants, len(self.rows) if self.rows.size else 0, extra)

    def _with_bumps(self, result: Array, x: Array, order: int) -> Array:
        return result + bump_derivative(self.bumps, x, order) if len(self.bumps) else result
