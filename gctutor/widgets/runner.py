"""Run and Stop buttons for work that goes on in the background."""

import contextvars
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import Literal

import ipywidgets as widgets

from gctutor.core.errors import collected_warnings
from gctutor.core.progress import no_progress, result_of
from gctutor.widgets.panel import Panel, button

Progress = Callable[[float], None]  # takes the fraction done, and raises KeyboardInterrupt once Stop has been pressed
Work = Callable[[Progress], None]
Ending = Literal["finished", "stopped", "failed"]


class Runner:
    """Does a panel's work on another thread, one piece at a time.

    `prepare` is called when Run is pressed, and returns the work. `ended` is called however the work ends, once Run
    is free again and with the panel's lock held, so it may start the next piece.
    """

    def __init__(self, panel: Panel, prepare: Callable[[], Work], ended: Callable[[Ending], None]) -> None:
        self.run = button("Run", "Simulate SGD", button_style="primary", icon="play")
        self.stop = button("Stop", "Stop, and keep the runs so far", icon="stop", disabled=True)
        self.bar = widgets.FloatProgress(max=1, layout={"width": "70px", "visibility": "hidden"})
        self.controls = (self.run, self.stop, self.bar)
        self.thread: threading.Thread | None = None
        self._panel, self._prepare, self._ended = panel, prepare, ended
        self._stopping = threading.Event()
        self._latest: Future[None] | None = None
        panel._on(self.run, self.start)
        self.stop.on_click(lambda _: self.cancel())
        panel._keeper.on("gone", self.cancel)  # the cell was run again, cleared or deleted, and Stop went with it

    def start(self) -> None:
        if self.run.disabled:
            return
        work = self._prepare()
        self._stopping.clear()
        self._show_busy(True)
        done: Future[None] = Future()
        # ipykernel finds where to send a widget's update in a context variable, which a new thread would lack.
        context = contextvars.copy_context()
        thread = threading.Thread(target=context.run, args=(self._in_background, work, done), daemon=True)
        try:
            thread.start()
        except RuntimeError:  # the system has no thread to spare
            self._end("failed")
            raise
        self.thread, self._latest = thread, done

    def cancel(self) -> None:
        self._stopping.set()

    def wait(self) -> None:
        """Return once the work has ended, and any further work that its ending started."""
        while self._latest and not self._latest.done() and self.thread is not threading.current_thread():
            result_of(self._latest)

    def _in_background(self, work: Work, done: Future[None]) -> None:
        try:
            self._do(work)
        except BaseException:  # the panel has the message, and JupyterLab's log gets the traceback
            traceback.print_exc()
        finally:
            done.set_result(None)

    def _do(self, work: Work) -> None:
        try:
            with collected_warnings(), no_progress():  # the work shows its own caveats beside its results
                work(self._report)
        except KeyboardInterrupt:
            self._end("stopped")
        except BaseException:
            with self._panel._guard():  # shows the error
                self._end("failed")
                raise
        else:
            self._end("finished")

    def _end(self, ending: Ending) -> None:
        with self._panel._lock:
            self._show_busy(False)
            self._ended(ending)

    def _show_busy(self, is_busy: bool) -> None:
        self.run.disabled = is_busy
        self.stop.disabled = not is_busy
        self.bar.value = 0
        self.bar.layout.visibility = "visible" if is_busy else "hidden"

    def _report(self, fraction: float) -> None:
        if self._stopping.is_set():
            raise KeyboardInterrupt
        self.bar.value = fraction
