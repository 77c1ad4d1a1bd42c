"""A demo whose simulation goes on in the background, with a Stop button."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import ipywidgets as widgets

from gctutor.core.errors import GCTutorError, collected_warnings, warn
from gctutor.widgets.demos.demo import Demo
from gctutor.widgets.runner import Ending, Report, Runner, Work

Result = TypeVar("Result")
Task = tuple[Callable[..., Any], tuple[Hashable, ...]]

_KEPT = 40  # outcomes, so that going back to a setting costs nothing


class _Outcome(NamedTuple):
    value: Any
    warnings: list[str]
    error: GCTutorError | None

    @classmethod
    def of(cls, task: Task, report: Report) -> "_Outcome":
        work, settings = task
        with collected_warnings() as warnings:
            try:
                return cls(work(report, *settings), warnings, None)
            except GCTutorError as error:
                return cls(None, warnings, error)


class SlowDemo(Demo):
    """Its `_view` asks `_result` for whatever takes more than a moment, and is called again when that is ready."""

    def __init__(self) -> None:
        super().__init__()
        self._outcomes: dict[Task, _Outcome] = {}
        self._wanted: Task | None = None  # what the view lacks
        self._running: Task | None = None
        self._is_assembled = False
        self._is_superseded = False  # whether the running task was cancelled for the sake of another
        self._runner = Runner(self, self._prepare, self._ended)
        self._runner.run.layout.display = "none"
        self._runner.stop.tooltip = "Stop working on this setting"
        self._runner.stop.on_click(lambda _: self._give_up())
        self._keeper.on("gone", self._give_up)

    def _assemble(self, controls: Sequence[widgets.Widget], names: Sequence[str], height: int = 330) -> None:
        super()._assemble(controls, names, height)
        self.children[0].children += (widgets.HBox(self._runner.controls),)
        self._is_assembled = True

    def _result(self, work: Callable[..., Result], *settings: Hashable) -> Result | None:
        """`work(report, *settings)`, or None until it is ready. The first view waits for it, for the still picture."""
        task = work, settings
        if task not in self._outcomes:
            if self._is_assembled:
                self._wanted = task
                return None
            self._outcomes[task] = _Outcome.of(task, lambda _fraction: None)
        value, warnings, error = self._outcomes[task]
        for text in warnings:
            warn(text)
        if error:
            raise error
        return cast(Result, value)

    def _refresh(self) -> None:
        self._wanted = None
        try:
            super()._refresh()
        finally:
            self._runner.run.layout.display = "none"
            if self._running and self._running != self._wanted:
                self._is_superseded = True
                self._runner.cancel()
            elif self._wanted and not self._running:
                self._runner.start()

    def _excuse(self) -> str:
        return "Working…" if self._wanted else super()._excuse()

    def _prepare(self) -> Work:
        task = self._running = self._wanted
        self._is_superseded = False
        self._runner.run.layout.display = "none"
        self._relabel("Working…")

        def work(report: Report) -> None:
            if task:
                self._outcomes[task] = _Outcome.of(task, report)

        return work

    def _give_up(self) -> None:
        self._is_superseded = False

    def _ended(self, ending: Ending) -> None:
        self._running = None
        if len(self._outcomes) > _KEPT:
            del self._outcomes[next(iter(self._outcomes))]
        if self._wanted in self._outcomes or (self._wanted and self._is_superseded):
            with self._guard():
                self._refresh()
        elif self._wanted:
            self._runner.run.layout.display = None
            self._relabel(f"{ending.capitalize()}. Press Run, or change a setting.")

    def _relabel(self, banner: str) -> None:
        for canvas in self._canvases:
            canvas.outdated = canvas.outdated and banner

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        self._runner.wait()
        return super()._repr_mimebundle_(**options)

    def __repr__(self) -> str:
        self._runner.wait()
        return super().__repr__()
