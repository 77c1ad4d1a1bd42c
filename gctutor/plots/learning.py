"""Scenes of a small learning problem: its data with the fitted curves, and the shape of its noise."""

import numpy as np
from matplotlib.axes import Axes

from gctutor.core.inputs import Array
from gctutor.oracles.base import noise_of
from gctutor.oracles.minibatch import MinibatchOracle
from gctutor.plots.render import draw
from gctutor.plots.scene import INK, MUTED, ORANGE, Area, Dots, Line, Scene, circle, joined, span


def noise_scene(oracle: MinibatchOracle, point: Array) -> Scene:
    """The velocity that each sample gives at a point of a 2-D landscape, beside a Gaussian of the same covariance.

    If a batch has several samples, a dashed ellipse is the Gaussian for their average.
    """
    velocities = -oracle.gradients(point)
    center = velocities.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(velocities.T, bias=True))
    ellipse = center + (circle((0, 0), 2) * np.sqrt(np.maximum(variances, 0))) @ axes.T
    reach = span(np.abs(np.vstack([velocities, ellipse])), margin=0.15)[1]
    scene = Scene((-reach, reach), (-reach, reach), "velocity along x", "along y", equal=True, legend="lower left")
    scene.add(
        Area(ellipse, MUTED, 0.18, "Gaussian, 2σ"),
        Line(joined([np.array([center, v]) for v in velocities]), ORANGE, 1),
        Dots(velocities, ORANGE, size=4, label="one sample"),
        Dots([center], INK, size=2.5),
    )
    if (noise := noise_of(oracle)) and noise.batches and (size := noise.batches.size) > 1:
        scene.add(Line(center + (ellipse - center) / np.sqrt(size), INK, 1.2, dashed=True, label=f"a batch of {size}"))
    return scene


def kicks(oracle: MinibatchOracle, name: str, *, ax: Axes | None = None) -> Axes:
    """The picture of `noise_scene` at a critical point."""
    scene = noise_scene(oracle, oracle.landscape[name].point)
    scene.title = f"The velocities at {name}"
    return draw(scene, ax)
