"""Ties a panel to the notebook round it: its keys, its picture in the saved file, and what it keeps in its cell."""

import inspect
import json
import linecache
import os
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython import get_ipython

from gctutor.widgets.canvas import static

RESUME = "This is a still picture. To use it, run the notebook in JupyterLab down to this cell."
RECORDS = "gctutor_labs"  # the key in a cell's metadata


class Keeper(anywidget.AnyWidget):
    """The part of a panel that talks to the notebook. records.js writes the record, or refuses edits if it cannot."""

    _esm = static("saving.js", "records.js", "keeper.js")
    _css = static("panel.css")

    panel = traitlets.Unicode().tag(sync=True)  # the id of the panel's model
    resume = traitlets.Unicode(RESUME).tag(sync=True)
    still_style = traitlets.Unicode(static("canvas.css")).tag(sync=True)

    slot = traitlets.Dict().tag(sync=True)  # where the record belongs. Empty for a panel that keeps none
    record = traitlets.Dict().tag(sync=True)  # empty until the first edit. Its "content" is None to clear the slot
    cells_run = traitlets.List(traitlets.Unicode()).tag(sync=True)  # since the claim. A view in any other is a copy
    is_superseded = traitlets.Bool(False).tag(sync=True)  # whether a later run of the cell has taken its slots

    def __init__(self) -> None:
        super().__init__()
        self._listeners: defaultdict[str, list[Callable[[], object]]] = defaultdict(list)
        self.on_msg(lambda _widget, event, _buffers: self.receive(event))

    def on(self, event: str, action: Callable[[], object]) -> None:
        """The events are "undo", for Ctrl+Z in the panel, and "gone", when no view of the panel is left."""
        self._listeners[event].append(action)

    def receive(self, event: str) -> None:
        for action in self._listeners[event]:
            action()

    def claim(self, arguments: str) -> Any:
        """Take a slot in the running cell's metadata, and return what it holds, which is not to be trusted.

        `arguments` is a fingerprint of the panel's arguments. It tells apart the records of a cell with several labs.
        """
        run = current_run()
        twins = sum(keeper.slot["arguments"] == arguments for keeper in run.keepers)
        label = f"{arguments} {twins}"
        name = run.slot_for(label)
        self.slot = {
            "cell": run.cell,
            "key": RECORDS,
            "name": name,
            "arguments": arguments,
            "label": label,
            "line": _running_line(),
        }
        self.cells_run = [run.cell]
        if name in run.edited:
            self.record = {"content": run.records[name]}
        run.keepers.append(self)
        return run.records.get(name)

    def keep(self, content: dict[str, Any] | None) -> None:
        """Put plain data in the slot, or empty it."""
        self.record = {"content": content and content | {"label": self.slot["label"]}}


@dataclass
class CellRun:
    """One execution of a cell, with the records that it found and the keepers that have claimed its slots."""

    request: str = ""  # the id of the message that asked for it
    cell: str = ""  # the cell's id, if the front end sent one
    records: dict[str, Any] = field(default_factory=dict)  # by the name of the slot
    edited: set[str] = field(default_factory=set)  # slots that were written from this kernel
    keepers: list[Keeper] = field(default_factory=list)

    def slot_for(self, label: str) -> str:
        """The free slot whose record has this label, or else the first free one of "0", "1" and so on."""
        taken = {keeper.slot["name"] for keeper in self.keepers}
        for name, record in self.records.items():
            if name not in taken and isinstance(record, dict) and record.get("label") == label:
                return name
        return next(name for name in map(str, count()) if name not in taken)

    def take_over(self, earlier: "CellRun") -> None:
        """An edit made just before the cell was run again has reached the kernel, but not yet the cell's metadata."""
        for keeper in earlier.keepers:
            keeper.is_superseded = True
            if keeper.record:
                self.records[keeper.slot["name"]] = keeper.record["content"]
                self.edited.add(keeper.slot["name"])


_latest_runs: dict[str, CellRun] = {}  # by the cell's id, for the cells that have made a lab
_lookups: Counter[str] = Counter()  # for each source text, how many runs have looked it up in the saved file


def current_run() -> CellRun:
    """JupyterLab sends a cell's id and metadata with its code.

    A program that runs a whole notebook sends only the code. Then the cell is looked up in the file that
    JPY_SESSION_NAME names, if it names one.
    """
    shell = get_ipython()
    message = shell.kernel.get_parent() if hasattr(shell, "kernel") else {}
    if "code" not in message.get("content", {}):
        return CellRun()
    request, metadata = message["header"]["msg_id"], message["metadata"]
    cell = metadata.get("cellId", "")
    earlier = _latest_runs.get(cell)
    if earlier and earlier.request == request:
        return earlier

    if not cell:
        metadata = _saved_metadata(message["content"]["code"])
    records = metadata.get(RECORDS)
    run = CellRun(request, cell, dict(records) if isinstance(records, dict) else {})
    if earlier and cell:
        run.take_over(earlier)
    if not _latest_runs:
        shell.events.register("pre_run_cell", _note_cell_run)
    _latest_runs[cell] = run
    return run


def _note_cell_run(execution: Any) -> None:
    for run in _latest_runs.values():
        for keeper in run.keepers:
            if execution.cell_id and execution.cell_id not in keeper.cells_run:
                keeper.cells_run = [*keeper.cells_run, execution.cell_id]


def _saved_metadata(code: str) -> dict[str, Any]:
    """Cells with the same source are taken to be run in their order."""
    _lookups[code] += 1
    try:
        cells = json.loads(Path(os.environ["JPY_SESSION_NAME"]).read_bytes())["cells"]
        alike = [cell for cell in cells if cell["cell_type"] == "code" and "".join(cell["source"]) == code]
        return dict(alike[_lookups[code] - 1]["metadata"])
    except (LookupError, OSError, TypeError, ValueError):
        return {}


def _running_line() -> str:
    """The line of the cell that is being run, or "" if there is none."""
    shell = get_ipython()
    frames = [entry for entry in inspect.stack(context=0) if shell and entry.frame.f_globals is shell.user_global_ns]
    if not frames:
        return ""
    outermost = frames[-1]
    line = linecache.getline(outermost.filename, outermost.lineno).strip()
    return "" if "get_ipython()" in line else line  # a magic, such as %time, as IPython has rewritten it
