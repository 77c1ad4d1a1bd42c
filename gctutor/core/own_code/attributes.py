"""Refuses to set an attribute that nothing would read, such as the `sigma` of an oracle that has been made."""

import sys
from dataclasses import FrozenInstanceError
from types import FrameType
from typing import Any, ClassVar, TypeVar

from gctutor.core.display import listing
from gctutor.core.errors import GCTutorError
from gctutor.core.own_code.bytecode import Usage
from gctutor.core.own_code.reach import Described, Reach, attributes, own_classes

_Frozen = TypeVar("_Frozen", bound=type)

_BY_COMPUTED_NAME = {"vars", ".__dict__"}  # code that names one of these may read any attribute


class IgnoredAttribute(GCTutorError, AttributeError):
    """An assignment that would have had no effect."""


class Guarded(Described):
    """Its own methods may set anything. From outside, only what those methods read may be set."""

    _replaceable: ClassVar[tuple[str, ...]] = ()  # what gctutor itself looks up on the object each time

    def __setattr__(self, name: str, value: Any) -> None:
        is_free = name.startswith("_") or name in self._replaceable or _is_in_method_of(self, sys._getframe())
        if not is_free and (cure := self._why_ignored(name)):
            raise IgnoredAttribute(f"Setting {name} on this {type(self).__name__} would change nothing. {cure}")
        super().__setattr__(name, value)

    def _why_ignored(self, name: str) -> str:
        """With the cure, or nothing if the assignment would take effect."""
        usage = own_usage(self)
        has_setter = any(isinstance(vars(kind).get(name), property) for kind in own_classes(type(self)))
        if has_setter or f".{name}" in usage.read | usage.written or usage.read & _BY_COMPUTED_NAME:
            return ""
        others = [other for other in attributes(self) if f".{other}" in usage.read and other != "landscape"]
        advice = f"set {listing(others)}, or " if others else ""
        return f"Its methods never read that attribute: {advice}make a new {type(self).__name__} with the value."


def explained(kind: _Frozen) -> _Frozen:
    """For a frozen dataclass, whose own refusal of an assignment does not say what to do instead."""
    refusing: Any = kind.__setattr__

    def __setattr__(self: Any, name: str, value: Any) -> None:
        try:
            refusing(self, name, value)
        except FrozenInstanceError:
            raise IgnoredAttribute(
                f"Setting {name} on this {type(self).__name__} would change nothing. It is fixed once it is made. "
                f"Make another {type(self).__name__}, and pass it the new value."
            ) from None

    kind.__setattr__ = __setattr__  # type: ignore[assignment, method-assign]
    return kind


def own_usage(item: Any) -> Usage:
    """Of the methods that a user wrote for it, but for those that only make it or show it."""
    members = [pair for kind in own_classes(type(item)) for pair in vars(kind).items()]
    methods = [member for name, member in members if name == "__call__" or not name.startswith("__")]
    return Reach(*methods, *filter(callable, attributes(item).values())).usage


def _is_in_method_of(item: Any, frame: FrameType | None) -> bool:
    while frame and frame.f_code.co_name == "__setattr__":
        frame = frame.f_back
    if frame is None or not frame.f_code.co_argcount:
        return False
    return hasattr(type(item), frame.f_code.co_name) and frame.f_locals.get(frame.f_code.co_varnames[0]) is item
