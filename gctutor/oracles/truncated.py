"""Gaussian gradient noise cut off at a radius."""

from __future__ import annotations

import numpy as np

from gctutor.core import inputs
from gctutor.landscapes.landscape import Landscape, function_of
from gctutor.oracles.base import oracle_landscape
from gctutor.oracles.builtin import BuiltinOracle
from gctutor.oracles.laws.truncated import TruncatedLaw
from gctutor.oracles.noise import Noise


class TruncatedGaussianOracle(BuiltinOracle):
    r"""Stochastic gradients ∇f(x) + Z, with Gaussian noise that is cut off at a radius.

    .. math:: Z \sim N(0, σ^2 I) \quad \text{given } ‖Z‖ ≤ R

    SGD cannot climb where the slope is steeper than the radius. The methods are those of `Oracle`.

    Parameters
    ----------
    landscape : Landscape
        The function f.
    sigma : float
        The standard deviation σ before the cut.
    radius : float
        The bound R on the noise.

    See Also
    --------
    GaussianOracle

    Examples
    --------
    No average of the steps is faster than the radius allows:

    >>> import gctutor as gc
    >>> oracle = gc.TruncatedGaussianOracle(gc.landscapes.double_well(), sigma=5, radius=3)
    >>> oracle.lagrangian(1.0, [[1.0], [4.0]]).round(2)
    array([0.29,  inf])
    """

    def __init__(self, landscape: Landscape, sigma: float, radius: float) -> None:
        function = function_of(oracle_landscape(landscape))
        sigma = inputs.magnitude(sigma, "sigma")
        radius = inputs.magnitude(radius, "radius")
        noise = Noise(function, covariance=sigma**2 * np.eye(landscape.dim), radius=radius)
        super().__init__(noise, TruncatedLaw(landscape, sigma, radius))

    def _details(self) -> list[str]:
        return [f"sigma={self._sampled_noise.sigma:g}", f"radius={self._sampled_noise.radius:g}"]
