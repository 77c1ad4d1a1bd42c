"""nbval never touches a control, so every one is moved to its extremes here."""

import re
import threading

import ipywidgets as widgets
import numpy as np
import pytest
from demoing import settled

import gctutor as gc
from gctutor.plots.scene import Handle
from gctutor.widgets.canvas import Gesture
from gctutor.widgets.demos.demo import BackgroundDemo
from gctutor.widgets.lab.setup import NOISES


def extremes(control):
    if isinstance(control, widgets.Checkbox):
        return [not control.value, control.value]
    if hasattr(control, "options"):
        return [option[1] if isinstance(option, tuple) else option for option in control.options]
    return [control.min, control.max, control.value] if hasattr(control, "min") else []


def healthy(demo):
    assert "gc-error" not in settled(demo)._note.value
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


@pytest.mark.parametrize("name", [n for n in gc.demos.__all__ if issubclass(getattr(gc.demos, n), BackgroundDemo)])
def test_each_simulation_is_in_the_background_and_can_be_stopped(name, monkeypatch):
    demo, threads = getattr(gc.demos, name)(), set()

    def stop(_fraction):
        threads.add(threading.current_thread())
        raise KeyboardInterrupt

    monkeypatch.setattr(demo._runner, "_report", stop)
    for control in demo._inputs:
        for value in extremes(control)[:1]:
            control.value = value
    assert settled(demo)._runner.run.layout.display is None
    assert threads and threading.current_thread() not in threads


def test_the_lab_offers_each_noise(camel):
    lab, exponents = gc.LandscapeLab(camel, start="p3", sigma=50), {}
    for lab._controls.noise.value in NOISES:
        healthy(lab)
        exponents[lab._controls.noise.value] = lab.exponent
    assert exponents["0.4σ along y"] == pytest.approx(0.0040943, rel=1e-3)
    assert len(set(exponents.values())) == len(NOISES)
