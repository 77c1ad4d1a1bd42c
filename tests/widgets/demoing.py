"""Works a demo's controls, and reads what it then shows."""

import re

import numpy as np

from gctutor.widgets.canvas import Gesture
from gctutor.widgets.demos.demo import BackgroundDemo


def settled(demo):
    if isinstance(demo, BackgroundDemo):
        demo._runner.wait()
    return demo


def adjust(demo, **values):
    """Set the control `demo._name` for each name, and wait for the result."""
    for name, value in values.items():
        getattr(demo, f"_{name}").value = value
    return settled(demo)


def click(demo, *handles):
    for handle in handles:
        demo._receive(Gesture("press", handle))
        demo._receive(Gesture("tap", handle))
    return settled(demo)


def drop(demo, handle, x, y=0.0):
    demo._receive(Gesture("drop", handle, x, y))
    return settled(demo)


def mark(demo, kind, label, canvas=1):
    """The points of the one mark whose label starts so."""
    (found,) = [m for m in demo._canvases[canvas].scene.marks if isinstance(m, kind) and m.label.startswith(label)]
    return np.asarray(found.points, float)


def read(demo, phrase):
    """The number that the demo's text has in the place of the # in `phrase`."""
    pattern = re.escape(phrase).replace(r"\#", r"(-?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?)")
    (found,) = re.findall(pattern, repr(demo))
    return float(found.replace(",", ""))
