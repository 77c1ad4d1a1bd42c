"""What theory and experiments ask of a noise model."""

from typing import NamedTuple

from gctutor._inputs import Array
from gctutor.errors import GCTutorError
from gctutor.landscapes.landscape import Landscape
from gctutor.landscapes.program import Program


class Move(NamedTuple):
    """The cheapest way for the noise to carry SGD through small displacements."""

    cost: Array  # the action, minimised over the time taken
    momentum: Array  # p, with H(x, p) = 0
    time: Array  # the flow time that it takes


class Recipe(NamedTuple):
    """A noise model as data for the compiled kernel. `gctutor.oracles.draw` says what each kind reads."""

    kind: int
    program: Program
    constants: Array
    bumps: Array
    table: Array
    number: float = 0.0


class Oracle:
    """A source of stochastic gradients G(x) = ∇f(x) + Z for a landscape."""

    def __init__(self, landscape: Landscape) -> None:
        if not isinstance(landscape, Landscape):
            raise GCTutorError(f"An oracle needs a Landscape, not a {type(landscape).__name__}.")
        self._landscape = landscape

    @property
    def landscape(self) -> Landscape:
        return self._landscape

    def _recipe(self) -> Recipe:
        raise NotImplementedError

    def _move(self, x: Array, step: Array) -> Move:
        raise NotImplementedError

    def _force(self, x: Array, p: Array) -> Array:
        """∂H/∂x."""
        raise NotImplementedError

    def _stiffness(self, x: Array, p: Array) -> tuple[Array, Array]:
        """The inverse of ∂²H/∂p², and the drift's Jacobian up to sign. They only steer the path solver."""
        raise NotImplementedError

    def _potential(self, values: Array) -> tuple[Array, bool]:
        """U(f) such that every climb costs at least the rise in U, and whether a reversed flow costs just that."""
        raise NotImplementedError


def require_oracle(oracle: Oracle) -> Landscape:
    if not isinstance(oracle, Oracle):
        raise GCTutorError(
            f"Expected an oracle, not a {type(oracle).__name__}. Make one with gc.GaussianOracle(landscape, sigma=1)."
        )
    return oracle.landscape
