"""What a function does with the names that outlive a call, read from its bytecode, so that no branch is missed.

A variable goes by its name, as in "count", and an attribute of any object by a dot and its name, as in ".count".
"""

import dis
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

_LOGGING = {"append", "appendleft", "extend", "add"}  # methods that put something into a container, and return nothing
_CHANGING = {*_LOGGING, "pop", "popleft", "clear", "update", "setdefault", "insert", "remove", "discard", "fill"}
_CONSTRUCTORS = ("__init__", "__post_init__")


@dataclass
class Usage:
    read: set[str] = field(default_factory=set)  # not counting a tally such as `self.calls += 1` or `log.append(x)`
    assigned: set[str] = field(default_factory=set)
    assigned_on_self: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)  # in place, as by `a[0] = 1` or `a.pop()`

    @property
    def written(self) -> set[str]:
        return self.assigned | self.changed


def defaults_of(function: FunctionType) -> dict[str, Any]:
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    last_first = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    return dict(last_first) | (function.__kwdefaults__ or {})


def usage_of(function: FunctionType) -> Usage:
    """A constructor writes only to the new object, so its writes are left out."""
    usage = _usage(function.__code__, (*function.__code__.co_freevars, *defaults_of(function)))
    return Usage(usage.read) if function.__name__ in _CONSTRUCTORS else usage


def with_inner(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_inner(constant)


@lru_cache(maxsize=1024)
def _usage(code: CodeType, lasting: tuple[str, ...]) -> Usage:
    """`lasting` names the variables of the closure, and the arguments that have defaults."""
    usage = Usage()
    for part in with_inner(code):
        steps = [step for step in dis.get_instructions(part) if step.opname not in ("EXTENDED_ARG", "PUSH_NULL")]
        _note_reads(usage, steps, lasting)
        _note_assignments(usage, steps, lasting)
        usage.read.update(f".{text}" for text in part.co_consts if isinstance(text, str))  # as getattr takes them
    return usage


def _note_reads(usage: Usage, steps: list[dis.Instruction], lasting: tuple[str, ...]) -> None:
    containers = _item_containers(steps)
    aliases: dict[str, str | None] = {}  # after `s = self.seen`, a change to s is one to .seen
    for i, step in enumerate(steps[:-1]):
        if step.opname == "STORE_FAST":
            aliases[step.argval] = _name(steps[i - 1], "LOAD", lasting)
        name = _name(step, "LOAD", lasting)
        if step.opname.startswith("LOAD_FAST"):
            name = aliases.get(step.argval, name)
        if name is None:
            continue
        method = steps[i + 1].argval if steps[i + 1].opname in ("LOAD_ATTR", "LOAD_METHOD") else None
        if i in containers or method in _CHANGING:
            usage.changed.add(name)
        if not (i in containers or method in _LOGGING or _is_tally(steps, i, lasting)):
            usage.read.add(name)


def _note_assignments(usage: Usage, steps: list[dis.Instruction], lasting: tuple[str, ...]) -> None:
    for i, step in enumerate(steps):
        if not step.opname.startswith("STORE_FAST") and (name := _name(step, "STORE", lasting)):
            usage.assigned.add(name)
            if name.startswith(".") and steps[i - 1].argrepr.endswith("self"):
                usage.assigned_on_self.add(name)


def _name(step: dis.Instruction, verb: str, lasting: tuple[str, ...]) -> str | None:
    """What the instruction loads or stores, unless that is a local variable."""
    action, _, kind = step.opname.partition("_")
    if action != verb:
        return None
    if kind in ("ATTR", "METHOD", "SUPER_ATTR"):
        return f".{step.argval}"
    is_lasting = kind == "GLOBAL" or (kind.startswith(("DEREF", "FAST")) and step.argval in lasting)
    return step.argval if is_lasting else None


def _item_containers(steps: list[dis.Instruction]) -> set[int]:
    """The places at which the `a` of an `a[i] = ...` is loaded: the last load that starts where that target does."""
    last_load, places = {}, set()
    for i, step in enumerate(steps):
        start = step.positions and (step.positions.lineno, step.positions.col_offset)
        if step.opname.startswith("LOAD_"):
            last_load[start] = i
        elif step.opname in ("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR") and start in last_load:
            places.add(last_load[start])
    return places


def _is_tally(steps: list[dis.Instruction], i: int, lasting: tuple[str, ...]) -> bool:
    """Whether this is the load in `a.b += anything` or in `a += 1`, which goes nowhere but back into itself."""
    if steps[i].opname == "LOAD_ATTR":
        return steps[i - 1].opname == "COPY"
    following = steps[i + 1 : i + 4]
    if len(following) < 3:
        return False
    _, operation, store = following
    return operation.argrepr == "+=" and _name(store, "STORE", lasting) == steps[i].argval
