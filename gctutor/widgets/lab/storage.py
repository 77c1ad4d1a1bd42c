"""How the lab's work is kept: in the history of Undo, in the metadata of its cell, and in files.

Nothing that is read is ever executed.
"""

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gctutor.core.display import listing
from gctutor.core.errors import GCTutorError, collected_warnings
from gctutor.core.saving import save_bytes
from gctutor.landscapes import files
from gctutor.landscapes.definition import Definition
from gctutor.landscapes.landscape import Landscape, Place, defined, definition_of, definition_to_save, edited, locate
from gctutor.widgets.keeper import Keeper
from gctutor.widgets.lab.controls import set_visible, text_field
from gctutor.widgets.lab.edits import is_text
from gctutor.widgets.lab.prediction import Prediction
from gctutor.widgets.lab.setup import Setup
from gctutor.widgets.panel import button, row

_UNDO_DEPTH = 200  # more steps than one sitting takes. Each holds its landscape in memory

_SETTINGS = ("start", "eta", "sigma", "delta", "noise", "seed")
_EDITABLE = ("box", "params", "bumps", "title")
_UNREADABLE = "It is damaged, or from a newer gctutor."


class History:
    """`arguments` is the fingerprint of those that made `first`."""

    def __init__(self, first: Setup, arguments: str, keeper: Keeper) -> None:
        self.first = self.now = Prediction.of(first)
        self.past: list[Prediction] = []
        self._arguments, self._keeper = arguments, keeper

    def resume(self) -> list[str]:
        """Go on from the cell's record, if it has one, and say so. The record itself stays until the next edit."""
        if (record := self._keeper.claim(self._arguments)) is None:
            return []
        try:
            with collected_warnings():
                left = Prediction.of(from_record(record, self.first.setup), self.first.basins)
                set_aside = [left.setup.followed_by(setup) for setup in left.setup.shelved if setup.landscape.bumps]
                earlier = [Prediction.of(setup, self.first.basins) for setup in set_aside]  # for Undo to bring back
        except GCTutorError as error:
            return [f"The experiment that was kept in this cell could not be opened. {error}"]
        if record.get("arguments") != self._arguments:
            self.past = [left]
            return ["The lab's arguments have changed, so it starts from them. Undo brings back your earlier work."]
        self.past = [self.first, *earlier]
        self.now = left
        return ["This is your experiment as you left it. Reset goes back to the original."]

    def go_to(self, setup: Setup, *, afresh: bool = False) -> None:
        """Unless it starts `afresh`, its basins keep their present colours."""
        if setup.landscape == self.now.setup.landscape:  # whose critical points are already known
            setup = replace(setup, landscape=self.now.setup.landscape)
        if setup != self.now.setup:
            prediction = Prediction.of(setup, None if afresh else self.now.basins)
            self.past = [*self.past[-_UNDO_DEPTH:], self.now]
            self.now = prediction
        self._keep()

    def undo(self) -> None:
        if self.past:
            self.now = self.past.pop()
            self._keep()

    def _keep(self) -> None:
        setup, first = self.now.setup, self.first.setup
        self._keeper.keep(None if setup == first else record_of(setup, first, self._arguments))


class FileControls:
    """A file is only ever replaced by a button of its own, which a second click on Save cannot hit."""

    def __init__(self) -> None:
        self.file = text_field("file", "A file name, relative to the notebook's folder", width="320px")
        self.file.value = "my-experiment.json"
        self.save = button("Save", "Write the landscape, start, settings and seed to the file")
        self.load = button("Load", "Read an experiment or a landscape from the file. Undo takes it back.")
        self.replace = button("Replace the file", "Write over the file that is there", button_style="danger")
        self.row = row(self.file, self.save, self.load, self.replace)
        self.withdraw()

    def withdraw(self) -> None:
        """The offer to replace a file holds only until something else is done."""
        self._offered = ""
        set_visible(self.replace, False)

    def write(self, setup: Setup, *, replacing: bool = False) -> str:
        """Returns what to tell the student."""
        path, content = self._path(), file_content(setup)
        agreed = replacing and path == self._offered
        self.withdraw()
        if os.path.isfile(path) and not (agreed or _holds(path, content)):
            self._offered = path
            set_visible(self.replace, True)
            return f"Not saved: {path} already exists. Change the name, or press “Replace the file”."
        save_bytes(path, content)
        return f"Saved the experiment as {path}."

    def read(self) -> tuple[Setup, str]:
        self.withdraw()
        setup, was_bare = from_file(path := self._path())
        if was_bare:
            return setup, f"{path} holds only a landscape, so the lab chose: {', '.join(setup.settings)}."
        return setup, f"Loaded the experiment from {path}."

    def _path(self) -> str:
        if not (name := self.file.value.strip()):
            raise GCTutorError("Type a file name first, such as my-experiment.json.")
        return os.path.expanduser(name)


def _holds(path: str, content: bytes) -> bool:
    return os.access(path, os.R_OK) and os.path.getsize(path) == len(content) and Path(path).read_bytes() == content


def file_content(setup: Setup) -> bytes:
    return files.encoded(definition_to_save(setup.landscape), _settings_of(setup))


def from_file(path: str) -> tuple[Setup, bool]:
    """The setup, and whether its settings had to be chosen because the file held only a landscape."""

    def build(definition: Definition, settings: files.Entries | None) -> tuple[Setup, bool]:
        landscape = defined(definition)
        if settings is None:
            return Setup.suggested(landscape), True
        return _setup(landscape, settings), False

    return files.load_with_settings(path, build)


def fingerprint(landscape: Landscape, start: Place | None, numbers: dict[str, float]) -> str:
    """Of a lab's arguments. They are rounded, since another machine may compute their last digits otherwise."""
    point = start if start is None or isinstance(start, str) else locate(landscape, start).round(9).tolist()
    bumps = [[*np.round(bump.center, 9).tolist(), bump.height, bump.radius] for bump in landscape.bumps]
    data = {name: [column.shape, float(np.abs(column).sum())] for name, column in landscape.data.items()}
    text = json.dumps([definition_of(landscape).fields() | {"bumps": bumps}, data, point, numbers], sort_keys=True)
    rounded = json.loads(text, parse_float=lambda number: f"{float(number):z.7g}")
    return hashlib.sha256(json.dumps(rounded).encode()).hexdigest()[:16]


def record_of(setup: Setup, first: Setup, arguments: str) -> dict[str, Any]:
    shelved = [_entries_of(old, first) for old in setup.shelved]
    return {"version": 1, "arguments": arguments, **_entries_of(setup, first), "shelved": shelved}


def from_record(record: Any, first: Setup) -> Setup:
    if not isinstance(record, dict) or record.get("version") != 1 or not isinstance(record.get("shelved", []), list):
        raise GCTutorError(_UNREADABLE)
    shelved = tuple(_from_entries(entries, first) for entries in record.get("shelved", []))
    return replace(_from_entries(record, first), shelved=shelved)


def _entries_of(setup: Setup, first: Setup) -> dict[str, Any]:
    """Code and data that the cell supplies are not copied: the record says that its function is the `given` one."""
    ours, given = definition_of(setup.landscape), definition_of(first.landscape)
    unedited = replace(ours, **{name: getattr(given, name) for name in _EDITABLE})
    is_same_function = unedited.matches(given) and type(setup.landscape) is type(first.landscape)
    needs_the_cell = bool(given.terms) or not is_text(first.landscape)
    is_given = is_same_function and needs_the_cell
    landscape = files.outline_of(ours) if is_given else files.entries_of(ours)
    return {"given": is_given, "landscape": landscape, "settings": _settings_of(setup)}


def _from_entries(entries: Any, first: Setup) -> Setup:
    if not isinstance(entries, dict) or not all(
        isinstance(entries.get(key), dict) for key in ("landscape", "settings")
    ):
        raise GCTutorError(_UNREADABLE)
    arguments = files.arguments_from(entries["landscape"], "the record")
    if entries.get("given"):
        landscape = edited(first.landscape, **{name: arguments[name] for name in _EDITABLE if name in arguments})
    else:
        landscape = defined(Definition.checked(**arguments))
    return _setup(landscape, entries["settings"])


def _settings_of(setup: Setup) -> files.Entries:
    return {name: getattr(setup, name) for name in _SETTINGS} | {"start": list(setup.start)}


def _setup(landscape: Landscape, settings: files.Entries) -> Setup:
    if set(settings) != set(_SETTINGS):
        raise GCTutorError(f'"settings" must have just {listing(_SETTINGS)}.')
    start = tuple(locate(landscape, settings["start"]).tolist())
    return Setup(landscape, start, **{name: settings[name] for name in _SETTINGS[1:]})
