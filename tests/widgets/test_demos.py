"""nbval never touches a control, so every one is moved to its extremes here."""

import re

import ipywidgets as widgets
import numpy as np
import pytest

import gctutor as gc
from gctutor.plots.scene import Handle
from gctutor.widgets.canvas import Gesture
from gctutor.widgets.noises import NOISES


def extremes(control):
    if isinstance(control, widgets.Checkbox):
        return [not control.value, control.value]
    if hasattr(control, "options"):
        return list(control.options)
    return [control.min, control.max, control.value] if hasattr(control, "min") else []


def healthy(demo):
    assert "gc-error" not in demo._note.value
    assert not re.search(r"\bnan\b", demo._note.value)
    assert all(np.isfinite([*canvas.scene.xlim, *canvas.scene.ylim]).all() for canvas in demo._canvases)


@pytest.mark.parametrize("name", gc.demos.__all__)
def test_every_control_and_handle_at_its_extremes(name):
    demo = getattr(gc.demos, name)()
    sliders = [control for control in demo._inputs if hasattr(control, "min")]
    for control in demo._inputs:
        if isinstance(control, widgets.Button):
            control.click()
        for value in extremes(control):
            control.value = value
            healthy(demo)
            for slider in sliders[:1] if hasattr(control, "options") else []:
                for setting in extremes(slider)[:2]:
                    slider.value = setting
                    healthy(demo)
    for canvas in demo._canvases:
        scene = canvas.scene
        for handle in [mark for mark in scene.marks if isinstance(mark, Handle)][:3]:
            for kind, x, y in zip(
                ["press", "drag", "drop"], [*scene.xlim, scene.xlim[0]], [*scene.ylim, scene.ylim[1]], strict=True
            ):
                demo._receive(Gesture(kind, handle.id, x, y))
                healthy(demo)
    assert demo._repr_mimebundle_()["image/png"].startswith(b"\x89PNG")


def test_the_tangent_gives_the_gaussians_lagrangian():
    demo = gc.demos.LegendreTransform()
    demo._receive(Gesture("drop", "tangent", 1, 0))
    assert "v = 2.50" in repr(demo)
    assert "L = 1.500" in repr(demo)


def test_a_path_can_come_near_the_least_action_but_not_beat_it():
    demo = gc.demos.PathLab()
    floor = gc.Landscape("(x^2 - 1)^2 + x/5 + (y - x)^2", [(-2, 2)] * 2).orbits
    (orbit,) = [o.points for o in floor if o.lower == "p3"]
    for number, x in enumerate([0.85, 0.65, 0.37]):
        demo._receive(Gesture("drop", str(number), x, np.interp(x, *orbit.T)))
    assert 0 <= float(re.search(r"([-\d.]+)% above", repr(demo))[1]) < 1


def test_the_lab_offers_each_noise(camel):
    lab, exponents = gc.LandscapeLab(camel, start="p3", sigma=50), {}
    for lab._controls.noise.value in NOISES:
        healthy(lab)
        exponents[lab._controls.noise.value] = lab.exponent
    assert exponents["0.4σ along y"] == pytest.approx(0.0040943, rel=1e-3)
    assert len(set(exponents.values())) == len(NOISES)
