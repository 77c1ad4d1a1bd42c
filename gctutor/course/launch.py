"""Chooses the folder of lessons that `gctutor start` means, and opens a lesson in JupyterLab."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from gctutor.core.errors import GCTutorError
from gctutor.course import copies, lessons

FOLDER = Path("gctutor-lessons")
_CONFIG = Path(__file__).with_name("jupyter")  # JupyterLab's defaults under this command: no pop-up about news


def folder_and_options(arguments: Sequence[str]) -> tuple[Path, list[str]]:
    """The folder is the first word that is neither an option of JupyterLab's nor the value of one."""
    from jupyter_server.serverapp import ServerApp
    from jupyterlab.labapp import LabApp

    flags = {"", *LabApp.flags, *ServerApp().flags}
    for i, word in enumerate(arguments):
        before = arguments[i - 1] if i else ""
        is_value = before.startswith("-") and "=" not in before and before.lstrip("-") not in flags
        if not word.startswith("-") and not is_value:
            return _named_folder(word), [*arguments[:i], *arguments[i + 1 :]]
    return _enclosing_folder() or FOLDER, list(arguments)


def _named_folder(name: str) -> Path:
    """`gctutor start mine`, typed again from inside mine, means that same folder."""
    folder = Path(name)
    enclosing = _enclosing_folder()
    if enclosing and folder == Path(enclosing.name) and not folder.exists():
        return enclosing
    return folder


def _enclosing_folder() -> Path | None:
    """The student's folder of lessons, if the working directory is that or lies inside it."""
    here = Path.cwd().resolve()
    if here == lessons.folder().resolve():
        return here.parent / FOLDER  # not the masters, nor inside them
    if _holds_lesson(here) and not FOLDER.is_dir():  # a hand-out may be a single lesson
        return here
    for folder in [here, *here.parents]:
        is_whole_copy = (folder / lessons.GLOSSARY).exists() and _holds_lesson(folder)
        if is_whole_copy or (folder / copies.EDITIONS).exists():
            return folder
    return None


def _holds_lesson(folder: Path) -> bool:
    return any((folder / path.name).exists() for path in lessons.notebooks())


def jupyterlab(lesson: Path, options: list[str]) -> None:
    """Both the browser and the address that is printed open the lesson."""
    from jupyterlab.labapp import main

    lesson = lesson.parent.resolve() / lesson.name
    parser = argparse.ArgumentParser(prog="gctutor start", allow_abbrev=False)
    parser.add_argument("--notebook-dir", "--ServerApp.root_dir", dest="root", type=Path, default=lesson.parent)
    parser.add_argument("--LabApp.default_url", dest="address")
    given, _ = parser.parse_known_args(options)
    root = given.root.expanduser().resolve()
    if not lesson.is_relative_to(root):
        raise GCTutorError(f"JupyterLab could not reach the lessons in {lesson.parent} from {given.root}.")
    if not given.address:
        options = [f"--LabApp.default_url=/lab/tree/{quote(lesson.relative_to(root).as_posix())}", *options]
    config_path = [os.environ.get("JUPYTER_CONFIG_PATH"), str(_CONFIG)]
    os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(filter(None, config_path))
    main([str(lesson), *options])
