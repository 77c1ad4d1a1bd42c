"""The function of a subclass of `Landscape` that has its own value, gradient or Hessian."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gctutor.core import inputs
from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import spread
from gctutor.core.inputs import Array
from gctutor.functions.function import bump_derivative
from gctutor.functions.python_code import first_mismatch
from gctutor.functions.user_code import UserCode

METHODS = ("__call__", "gradient", "hessian")  # in the order of their derivatives

_PROBES = 7  # points of the box at which the methods are compared


def keeping_bumps(method: Callable[..., Array], order: int) -> Callable[..., Array]:
    """A subclass's method describes f without wells and hills. They are added here, whether it calls super or not."""

    @inputs.pointwise
    @wraps(method)
    def with_bumps(self: Any, x: ArrayLike, *arguments: Any, **options: Any) -> Array:
        if not self.bumps:
            return method(self, x, *arguments, **options)
        bumps = bump_derivative(self._function.bumps, inputs.vectors(x, self.dim, "x"), order)
        return method(self._bare, x, *arguments, **options) + bumps

    return with_bumps


def method_codes(landscape: Any, own: list[str]) -> list[UserCode]:
    """Its value and gradient, and its Hessian if that is its own, as batched functions."""
    name = type(landscape).__name__
    return [
        UserCode(getattr(landscape, method), order, landscape.dim, batched=True, what=f"{name}.{method}")
        for order, method in enumerate(METHODS if "hessian" in own else METHODS[:2])
    ]


def require_consistent(landscape: Any, own: list[str]) -> None:
    """Raise unless the methods take many points at once, and each is the derivative of the one before."""
    name, box, dim = type(landscape).__name__, landscape.box, landscape.dim
    points = spread(box, _PROBES + (dim == _PROBES), skip=1)
    for method in own:
        _require_vectorised(getattr(landscape, method), f"{name}.{method}", points, (dim,) * METHODS.index(method))
    if mismatch := first_mismatch(method_codes(landscape, own), points, np.empty(0), box):
        order, where = mismatch
        what = "value and gradient" if order == 1 else "gradient and Hessian"
        raise GCTutorError(
            f"The {what} of {name} do not agree. {where} Override __call__ and gradient together, or pass the "
            "function to gc.Landscape, which differentiates it. To alter the steps alone, write a gc.Rule."
        )


def _require_vectorised(method: Callable[[Array], Any], name: str, points: Array, shape: tuple[int, ...]) -> None:
    advice = f"{name} must take points of shape (..., dim), so write x[..., 0] for the first coordinate."
    try:
        together, singly = np.asarray(method(points[None])), np.array([[method(point) for point in points]])
    except (IndexError, TypeError, ValueError) as error:
        raise GCTutorError(f"{advice} It raised {type(error).__name__}: {error}") from error
    if not together.shape == singly.shape == (1, len(points), *shape):
        raise GCTutorError(f"{advice} For shape {points[None].shape}, it returned shape {together.shape}.")
    if not np.isfinite(singly).all():
        raise GCTutorError(f"{name} is not a finite number throughout the box.")
    if not np.allclose(together, singly, atol=1e-9 * np.abs(singly).max()):
        raise GCTutorError(f"{advice} It gives other results for many points at once than for one at a time.")
