"""Finds the signs of work in a lesson, to keep answers out of what a class is given."""

from nbformat import NotebookNode

from gctutor.core.errors import GCTutorError
from gctutor.course import lessons
from gctutor.course.files import read_notebook, tagged


def require_no_answers() -> None:
    places = [
        f"{path.name}, cell {number}"
        for path in lessons.notebooks()
        for number, cell in enumerate(read_notebook(path).cells, 1)
        if _holds_answer(cell)
    ]
    if places:
        raise GCTutorError(
            f"Nothing was copied, since answers have been typed into the masters in {lessons.folder()}: "
            f"{'; '.join(places)}. Keep that work with `gctutor copy my-work`, and then put the masters back, "
            "in a clone with `git restore notebooks`."
        )


def changes_to_masters() -> list[str]:
    """The signs that someone has worked in a master, as a student would."""
    messages = []
    for path in lessons.notebooks():
        cells = read_notebook(path).cells
        numbers = [str(number) for number, cell in enumerate(cells, 1) if _is_work(cell)]
        if numbers:
            messages.append(f"{path} has answers or added cells, which will be included: cell {', '.join(numbers)}.")
        if any(map(_shows_live_widget, cells)):
            messages.append(f"{path} was saved with live widgets. `gctutor refresh` restores their pictures.")
    return messages


def was_used(notebook: NotebookNode) -> bool:
    """Whether it has an answer or an added cell, or was saved by a front end, when any cell may have been changed.

    A front end notes the kernel's Python version, which `gctutor refresh` leaves out of the masters.
    """
    return "version" in notebook.metadata.get("language_info", {}) or any(map(_is_work, notebook.cells))


def _is_work(cell: NotebookNode) -> bool:
    return _holds_answer(cell) or (_is_added(cell) and bool(cell.source.strip()))


def _is_added(cell: NotebookNode) -> bool:
    """Each of a lesson's own cells has a slide type, and a new cell has none."""
    return "slideshow" not in cell.metadata


def _holds_answer(cell: NotebookNode) -> bool:
    if not tagged(cell, "exercise"):
        return _is_added(cell) and cell.cell_type == "code" and "check(" in cell.source
    shown = [output.get("data", {}).get("text/plain", "") for output in cell.get("outputs", [])]
    return "..." not in cell.source or any(text.startswith(("Correct.", "Not yet.")) for text in shown)


def _shows_live_widget(cell: NotebookNode) -> bool:
    return any("widget-view" in kind for output in cell.get("outputs", []) for kind in output.get("data", {}))
