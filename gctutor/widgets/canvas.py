"""A widget that draws a scene in the browser and reports what the pointer and keyboard do to it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import anywidget
import numpy as np
import traitlets
from matplotlib.ticker import MaxNLocator

from gctutor.plots.labels import placed
from gctutor.plots.scene import Field, Line, Mark, Scene, arrowhead, describe

_AXES = 60  # pixels of the width, and of the height, that draw.js gives, roughly, to the axes and the title
_X_TICKS = 6  # at most, so that their labels fit side by side in half of a laptop's screen
_PIXELS_PER_Y_TICK = 55  # about four lines of text between one label and the next


def static(*names: str) -> str:
    return "\n".join((files("gctutor.widgets") / "static" / name).read_text(encoding="utf-8") for name in names)


@dataclass(frozen=True)
class Gesture:
    """`kind` is "click" (on the background), "key", or on the handle `id`: "press", then "drag" and "drop"
    if it moves, or "tap" if it does not."""

    kind: str
    id: str = ""
    x: float = 0.0
    y: float = 0.0
    key: str = ""


class Canvas(anywidget.AnyWidget):
    _esm = static("field.js", "draw.js", "solid.js", "film.js", "gestures.js", "canvas.js")
    _css = static("canvas.css")

    picture = traitlets.Dict().tag(sync=True)
    height = traitlets.Int().tag(sync=True)
    width = traitlets.Int(450).tag(sync=True)  # set by the browser
    name = traitlets.Unicode().tag(sync=True)
    clickable = traitlets.Bool(False).tag(sync=True)
    outdated = traitlets.Unicode("").tag(sync=True)  # a banner over a faded picture
    film = traitlets.Dict().tag(sync=True)  # a run to play over the picture, as film.js describes it

    def __init__(self, name: str, height: int, respond: Callable[[Gesture], None] | None = None, **traits: Any) -> None:
        super().__init__(name=name, height=height, **traits)
        self.scene = Scene()
        self._respond = respond
        self._lock = threading.RLock()
        self.on_msg(self._receive)

    def show(self, scene: Scene) -> None:
        with self._lock:
            self.scene = scene
            self.picture = self._picture_of(scene)

    @traitlets.observe("width")
    def _resized(self, _change: object) -> None:
        with self._lock:
            if "marks" in self.picture:
                self.show(self.scene)

    def _picture_of(self, scene: Scene) -> dict[str, Any]:
        width = max(self.width - _AXES, self.height / 2)
        marks = placed(scene, width, self.height - _AXES).marks
        picture = vars(scene) | {"marks": [_encode(mark) for mark in marks], "description": describe(scene)}
        picture["xlim"] = list(map(float, scene.xlim))
        picture["ylim"] = list(map(float, scene.ylim))
        y_ticks = max(self.height // _PIXELS_PER_Y_TICK, 3)
        picture["xticks"] = _ticks(scene.xlim, scene.xlog, _X_TICKS) if scene.xticks else []
        picture["yticks"] = _ticks(scene.ylim, scene.ylog, y_ticks) if scene.yticks else []
        return picture

    def show_solid(self, solid: dict[str, Any]) -> None:
        """A surface that can be turned, as solid.js describes it. `scene` stays, for the still picture."""
        with self._lock:
            self.picture = {"solid": solid, "description": "The surface of f, coloured by basin. Arrow keys turn it."}

    def _receive(self, _widget: Any, content: dict[str, Any], _buffers: Any) -> None:
        try:
            if self._respond:
                self._respond(Gesture(**content))
        finally:
            self.send({"kind": "done"})  # the browser holds back further drags until it hears this


def _encode(mark: Mark) -> dict[str, Any]:
    encoded = vars(mark) | {"type": type(mark).__name__}
    if isinstance(mark, Field):
        tints = np.zeros((1, 1)) if mark.tints is None else mark.tints
        encoded |= {"bands": mark.bands.astype("<f4").tobytes(), "shape": mark.bands.shape}
        return encoded | {"tints": tints.astype("u1").tobytes(), "tintShape": tints.shape}
    if isinstance(mark, Line):
        head = arrowhead(mark)
        encoded["arrow"] = None if head is None else head.tolist()
    name = "points" if "points" in encoded else "point"
    return encoded | {name: np.asarray(encoded[name], "<f8").tobytes()}


def _ticks(limits: tuple[float, float], log: bool, most: int) -> list[tuple[float, str]]:
    if log and limits[1] > 100 * limits[0]:
        powers = MaxNLocator(most, integer=True).tick_values(*np.log10(limits))
        raised = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
        ticks = [(10.0**p, "10" + f"{p:z.0f}".translate(raised)) for p in map(float, powers) if abs(p) < 300]
    else:
        values = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(*limits)
        if log and limits[1] > 8 * limits[0]:
            values = np.outer(10.0 ** (np.floor(np.log10(limits[0])) + np.arange(3)), [1, 3]).ravel().tolist()
        ticks = [(float(value), f"{value:z,.8g}".replace("-", "−")) for value in values]
    return [tick for tick in ticks if limits[0] <= tick[0] <= limits[1]]
