"""The masters of the lessons: where they are, and their form without solutions."""

import re
import shutil
from pathlib import Path

import nbformat

from gctutor.course.files import read_notebook, tagged

FIRST = "00_start_here.ipynb"
GLOSSARY = "glossary.md"
# A folded answer inside a cell that also asks the question.
_FOLDED_ANSWER = re.compile(
    r"\s*<details>\s*<summary>\s*(what you should see|(model |the )?(answer|solution))s?\b.*?</details>", re.I | re.S
)


def folder() -> Path:
    """A wheel carries the lessons inside the package. A checkout keeps them beside it."""
    package = Path(__file__).parents[1]
    return package / "lessons" if (package / "lessons").is_dir() else package.parent / "notebooks"


def notebooks() -> list[Path]:
    return sorted(folder().glob("[0-9][0-9]_*.ipynb"))


def masters() -> list[Path]:
    return [*notebooks(), folder() / GLOSSARY]


def title(path: Path) -> str:
    heading = read_notebook(path).cells[0].source.splitlines()[0]
    return str(heading.removeprefix("# "))


def copy(destination: Path) -> None:
    """The masters as they are, into a folder that holds nobody's work. For a student's folder, see `copies`."""
    for path in masters():
        shutil.copyfile(path, destination / path.name)


def without_solutions(path: Path) -> bytes:
    if path.suffix != ".ipynb":
        return path.read_bytes()
    notebook = read_notebook(path)
    notebook.cells = [cell for cell in notebook.cells if not tagged(cell, "solution")]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _FOLDED_ANSWER.sub("", cell.source)
    notebook.cells = [cell for cell in notebook.cells if cell.source.strip()]
    return str(nbformat.writes(notebook)).encode()
