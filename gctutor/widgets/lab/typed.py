"""What typing a formula, a box or a number does to a setup."""

from dataclasses import replace

import numpy as np

from gctutor.core import inputs
from gctutor.core.display import listing
from gctutor.core.errors import GCTutorError
from gctutor.functions.formula import infer_names
from gctutor.landscapes.landscape import Landscape, definition_of, edited
from gctutor.widgets.lab.setup import Setup


def is_text(landscape: Landscape) -> bool:
    """Whether its formula says all that there is to its function."""
    return type(landscape) is Landscape and not (definition_of(landscape).code or landscape.data)


def retyped(setup: Setup, formula: str, box: str) -> Setup:
    """Unknown names become parameters, at 1. A formula of another dimension goes on from the setup shelved for it."""
    sides = None if box == box_text(setup.landscape.box) else read_box(box)
    if formula == setup.landscape.formula and (sides is None or len(sides) == setup.landscape.dim):
        return setup if sides is None else _reboxed(setup, sides)
    if not is_text(setup.landscape):
        raise GCTutorError(f"This landscape has {setup.landscape.dim} dimension(s), so its box needs as many ranges.")
    dim, names = infer_names(formula, setup.landscape.params, setup.landscape.dim)
    dim = len(sides) if sides else dim
    base = setup.last_in(dim)
    old = base.landscape
    params = {name: setup.landscape.params.get(name, old.params.get(name, 1.0)) for name in names}
    bounds = np.array(sides) if sides else np.vstack([old.box, np.tile([-2.0, 2.0], (dim, 1))])[:dim]
    try:
        if formula == old.formula and dim == old.dim and not sides:
            return setup.followed_by(base)
        landscape = Landscape(formula, bounds, params, bumps=old.bumps if dim == old.dim else ())
        return setup.followed_by(base.moved_to(landscape))
    except GCTutorError as error:
        hint = "" if box_text(bounds) == box else f" The box would be {box_text(bounds)}."
        if new := [name for name in names if name not in old.params]:
            were_read = "were read as parameters" if len(new) > 1 else "was read as a parameter"
            hint = f" The coordinates are x and y, so {listing(new)} {were_read}, equal to 1."
        raise type(error)(f"{error}{hint}") from None


def consequences(before: Setup, after: Setup) -> list[str]:
    """What `retyped` did without being asked."""
    old, new, notes = before.landscape, after.landscape, []
    if old.dim != new.dim:
        notes.append(f"The landscape is now {new.dim}-D, not {old.dim}-D.")
        if old.bumps:
            notes[0] += f" Its wells and hills are set aside, and come back with Undo or a {old.dim}-D formula."
    if added := [name for name in new.params if name not in old.params]:
        notes.append(f"New parameter{'s' * (len(added) > 1)}: {listing(added)}. The coordinates are x and y.")
    if chosen := [setting for setting in after.settings if setting not in before.settings]:
        notes.append(f"To suit the new landscape, the lab chose afresh: {', '.join(chosen)}.")
    return notes


def _reboxed(setup: Setup, sides: list[list[float]]) -> Setup:
    landscape = edited(setup.landscape, box=sides)
    return replace(setup, landscape=landscape, start=tuple(np.clip(setup.start, *landscape.box.T).tolist()))


def box_text(box: inputs.Array) -> str:
    return "; ".join(f"{low:.10g} to {high:.10g}" for low, high in box)


def read_box(text: str) -> list[list[float]]:
    try:
        sides = [[read_number(end, "") for end in side.split("to")] for side in text.split(";")]
    except GCTutorError:
        sides = [[]]
    if any(len(side) != 2 for side in sides):
        raise GCTutorError("Write the box as a range for each of x, y: -2 to 2; -1.5 to 1.5")
    return sides


def read_number(text: str, what: str) -> float:
    """A decimal, or a fraction of two."""
    try:
        top, bottom = map(float, (text.replace("−", "-") + "/1" * ("/" not in text)).split("/"))
        return inputs.finite(top / bottom, what)
    except (ValueError, ZeroDivisionError):
        raise GCTutorError(f"{what} must be a number such as 0.25, 1/4 or 2.5e-1, not {text!r}.") from None
