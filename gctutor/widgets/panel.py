"""What all the widgets share: a note for results and errors, guarded callbacks, and a still picture."""

import base64
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

import ipywidgets as widgets
import traitlets
from IPython.display import display

from gctutor.core.errors import GCTutorError, collected_warnings
from gctutor.core.progress import no_progress
from gctutor.plots.render import still
from gctutor.plots.scene import Scene, alt_metadata, describe
from gctutor.widgets.canvas import Canvas
from gctutor.widgets.keeper import RESUME, Keeper


def row(*children: widgets.Widget) -> widgets.HBox:
    return widgets.HBox(children).add_class("gc-row")


def column(*children: widgets.Widget, weight: float = 1) -> widgets.VBox:
    return widgets.VBox(children, layout={"flex": f"{weight} 1 0"}).add_class("gc-column")


def button(label: str, tooltip: str = "", **traits: Any) -> widgets.Button:
    return widgets.Button(description=label, tooltip=tooltip, layout={"width": "auto"}, **traits)


def slider(label: str, value: float, low: float, high: float, step: float, **traits: Any) -> widgets.FloatSlider:
    defaults = {"continuous_update": False, "readout_format": ".3g", "layout": {"width": "250px"}}
    return widgets.FloatSlider(value, min=low, max=high, step=step, description=label, **defaults | traits)


class Panel(widgets.VBox):
    """Subclasses fill `children` and `_canvases`, and put their result, as lines of plain text, in `_summary`."""

    def __init__(self) -> None:
        self._keeper = Keeper()
        super().__init__()
        self._keeper.panel = self.model_id
        self.add_class("gc-panel")
        self._note = widgets.HTML().add_class("gc-note")
        self._canvases: Sequence[Canvas] = ()
        self._summary: list[str] = []
        self._warnings: list[str] = []
        self._lock = threading.RLock()  # callbacks, cells and background runs may be on different threads
        self._muted = False

    @traitlets.validate("children")
    def _with_keeper(self, proposal: Any) -> tuple[widgets.Widget, ...]:
        return (*(child for child in proposal["value"] if child is not self._keeper), self._keeper)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Show errors and warnings in the panel. From a callback they would go to a log that nobody reads."""
        with self._lock, collected_warnings() as warnings, no_progress():
            problem = ""
            try:
                yield
            except GCTutorError as error:
                problem = str(error)
            except (Exception, SystemExit) as error:
                problem = f"Unexpected {type(error).__name__}: {error}"
                raise
            finally:
                self._show_note(problem, warnings)

    def _show_note(self, problem: str, warnings: list[str]) -> None:
        lines = [("gc-error", problem)] if problem else []
        lines += [("gc-warning", text) for text in dict.fromkeys([*warnings, *self._warnings])]
        lines += [("gc-summary", text) for text in self._summary]
        self._note.value = "".join(f'<p class="{kind}">{escape(text)}</p>' for kind, text in lines)

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Set controls without their callbacks firing."""
        before, self._muted = self._muted, True
        try:
            yield
        finally:
            self._muted = before

    def _on(self, control: widgets.Widget, action: Callable[[], object]) -> None:
        def respond(_event: object) -> None:
            with self._lock:
                if not self._muted:
                    with self._guard():
                        action()

        if isinstance(control, widgets.Button):
            control.on_click(respond)
        else:
            control.observe(respond, "value")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """The live widget, and a picture of it for readers without a kernel."""
        picture = still(self._still_scenes())
        alt = escape(self._alt()["image/png"]["alt"])
        image = f'<img alt="{alt}" src="data:image/png;base64,{base64.b64encode(picture).decode()}">'
        stills = {"text/html": f"{image}<p>{RESUME}</p>", "image/png": picture, "text/plain": repr(self)}
        return super()._repr_mimebundle_(**options) | stills

    def _ipython_display_(self) -> None:
        display(self._repr_mimebundle_(), raw=True, metadata=self._alt())

    def _still_scenes(self) -> list[Scene]:
        return [canvas.scene for canvas in self._canvases if not canvas.scene.blank]

    def _alt(self) -> dict[str, dict[str, str]]:
        return alt_metadata(map(describe, self._still_scenes()))

    def __repr__(self) -> str:
        return " ".join([f"{type(self).__name__}:", *self._summary])
