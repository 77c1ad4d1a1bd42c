"""A setup as plain data: in a file, or in the metadata of the lab's cell. Nothing that is read is ever executed."""

import hashlib
import json
from dataclasses import replace
from typing import Any

import numpy as np

from gctutor.core.display import listing
from gctutor.core.errors import GCTutorError
from gctutor.landscapes import files
from gctutor.landscapes.definition import Definition
from gctutor.landscapes.landscape import Landscape, Place, defined, definition_of, definition_to_save, edited, locate
from gctutor.widgets.lab.setup import Setup
from gctutor.widgets.lab.typed import is_text

_SETTINGS = ("start", "eta", "sigma", "delta", "noise", "seed")
_EDITABLE = ("box", "params", "bumps", "title")
_UNREADABLE = "It is damaged, or from a newer gctutor."


def file_content(setup: Setup) -> bytes:
    return files.encoded(definition_to_save(setup.landscape), _settings_of(setup))


def from_file(path: str) -> tuple[Setup, bool]:
    """The setup, and whether its settings had to be chosen because the file held only a landscape."""

    def build(definition: Definition, settings: files.Entries | None) -> tuple[Setup, bool]:
        landscape = defined(definition)
        return (Setup.suggested(landscape), True) if settings is None else (_setup(landscape, settings), False)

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
    is_given = replace(ours, **{name: getattr(given, name) for name in _EDITABLE}).matches(given)
    is_given &= type(setup.landscape) is type(first.landscape) and bool(given.terms or not is_text(first.landscape))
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
