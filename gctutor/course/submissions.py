"""Finds the notebooks in whatever a learning platform delivers, and accounts for every other file."""

import os
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile

from gctutor.core.errors import GCTutorError
from gctutor.course.files import parse_notebook

_MB = 1_000_000
MOST_BYTES = 100 * _MB  # of one file, and of all that is placed beside one notebook
MOST_DEPTH = 4  # of zips within zips
# The most bytes and files that a zip may unpack to: far more than real work takes, and less than fills a laptop's disk.
_CLASS_ZIP = (4000 * _MB, 50_000)
_STUDENT_ZIP = (500 * _MB, 2000)  # with those of the zips inside
_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800  # of a zip's member
_NAMED_NOTEBOOK = re.compile(r"\.ipynb(\.json|\.txt)*$", re.I)
_CLUTTER = re.compile(r"(^|/)(\.(?!\.?/)[^/]*|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini)(?=/|$)")
# What platforms add to a download, and what an earlier `gctutor grade` has left.
_BOOKKEEPING = re.compile(
    r"(index\.html?|[^/]*(metadata|manifest)\.(ya?ml|xml|json)|[^/]*\.(csv|tsv|xlsx?|ods|log)|readme(\.\w+)?"
    r"|grades[^/]*-feedback(-\d+)?/.*\.txt)",
    re.I,
)
_NO_NOTEBOOK = "it is not a notebook"


@dataclass
class File:
    name: str  # its path within the delivery, zips included
    path: Path | None = None
    problem: str = ""  # why it is not graded
    needs_row: bool = True  # false for what could not be anyone's only work
    companions: dict[str, Path] = field(default_factory=dict)  # by their paths from the notebook


@dataclass
class _Quota:
    size: int
    files: int


def unpack(source: Path, scratch: Path, private: Collection[Path] = ()) -> list[File]:
    """Every file that was delivered. What zips hold is written to `scratch`, under names that are not theirs."""
    if not source.exists():
        raise GCTutorError(f"There is no {source}.")
    if source.is_dir():
        found = [file for entry in _walk(source, private) for file in _opened(entry, scratch)]
    elif _is_zip(source.name, source):
        found = list(_members(File(source.name, source), "", scratch, 1, _Quota(*_CLASS_ZIP)))
    else:
        found = list(_opened(File(source.name, source), scratch))
    work = [file for file in found if file.needs_row]
    clutter = {file.name: file for file in found if not file.needs_row}  # a hidden folder is named once
    files = sorted([*work, *clutter.values()], key=lambda file: file.name)
    _add_companions(files)
    _pass_over_bookkeeping(files)
    return files


def _pass_over_bookkeeping(files: list[File]) -> None:
    """Such a file is nobody's work if it lies in the folder of the whole class, or in one above it."""
    notebook_folders = [PurePosixPath(file.name).parent for file in files if not file.problem]
    for file in files:
        path = PurePosixPath(file.name)
        for folder in path.parents[:2]:
            is_of_class = all(other.is_relative_to(folder) for other in notebook_folders)
            if is_of_class and file.problem and _BOOKKEEPING.fullmatch(str(path.relative_to(folder))):
                file.needs_row = False


def _as_clutter(name: str) -> File | None:
    if match := _CLUTTER.search(name):
        return File(name[: match.end()], problem="it is hidden, or a system's own", needs_row=False)
    return None


def _walk(folder: Path, private: Collection[Path]) -> Iterator[File]:
    errors: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=errors.append):
        closed = [name for name in folders if _CLUTTER.search(name) or Path(parent, name).is_symlink()]
        if not folders and not names and Path(parent) != folder:
            yield File(Path(parent).relative_to(folder).as_posix(), problem="the folder is empty")
        folders[:] = [name for name in folders if name not in closed]
        for path in (Path(parent, name) for name in [*names, *closed]):
            name = path.relative_to(folder).as_posix()
            if Path(os.path.realpath(path)) in private:
                yield File(name, problem="it is your key or roster", needs_row=False)
            else:
                problem = "" if path.is_file() else "it is a link to a folder, a broken link or a device"
                yield _as_clutter(name) or File(name, path, problem)
    for error in errors:
        yield File(Path(error.filename).relative_to(folder).as_posix(), problem=f"it cannot be read: {error.strerror}")


def _is_zip(name: str, path: Path) -> bool:
    """Not by content alone, since a .docx or an .npz is a zip too."""
    suffix = PurePosixPath(name).suffix.lower()
    return suffix == ".zip" or (suffix in ("", ".ipynb") and zipfile.is_zipfile(path))


def _opened(file: File, scratch: Path, depth: int = 0, quota: _Quota | None = None) -> Iterator[File]:
    if file.path and not file.problem:
        if _is_zip(file.name, file.path):
            quota = quota or _Quota(*_STUDENT_ZIP)
            yield from _members(file, f"{file.name}/", scratch, depth + 1, quota, shared=True)
            return
        try:
            file.problem = _problem(file.name, file.path)
        except OSError as error:
            file.problem = f"it cannot be read: {error.strerror}"
    yield file


def _problem(name: str, path: Path) -> str:
    if path.stat().st_size > MOST_BYTES:
        return f"it is over {MOST_BYTES // _MB} MB"
    if _NAMED_NOTEBOOK.search(name):
        return ""
    if re.search(r"\.(7z|rar|tar|tgz|gz|bz2|xz)$", name, re.I):
        return "only zip archives are opened"
    with suppress(GCTutorError):
        parse_notebook(path.read_bytes())
        return ""
    return _NO_NOTEBOOK


def _members(
    archive: File, prefix: str, scratch: Path, depth: int, quota: _Quota, shared: bool = False
) -> Iterator[File]:
    """The zips inside a student's share its quota. In the class's zip each has its own, and so spoils no other."""
    try:
        if depth > MOST_DEPTH:
            raise GCTutorError(f"zips are opened only {MOST_DEPTH} deep")
        with zipfile.ZipFile(str(archive.path)) as opened:
            members = [(prefix + _member_name(info), info) for info in opened.infolist() if not info.is_dir()]
            sizes = [info.file_size for name, info in members if not _refused(name, prefix, info)]
            if not members:
                raise GCTutorError("the zip is empty")
            if sum(sizes) > quota.size or len(sizes) > quota.files:
                raise GCTutorError("unpacked, it would be too large or hold too many files")
            quota.size -= sum(sizes)
            quota.files -= len(sizes)
            for name, info in members:
                file = _refused(name, prefix, info) or _extracted(name, opened, info, scratch)
                yield from _opened(file, scratch, depth, quota if shared else None)
    except GCTutorError as error:
        yield File(archive.name, problem=str(error))
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        yield File(archive.name, problem="the zip is damaged or cannot be read")


def _member_name(info: zipfile.ZipInfo) -> str:
    name = info.filename
    if not info.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
            name = name.encode("cp437").decode()
    return unicodedata.normalize("NFC", name.replace("\\", "/").removeprefix("./"))


def _refused(name: str, prefix: str, info: zipfile.ZipInfo) -> File | None:
    if re.search(r"^/|^\w:|(^|/)\.\.(/|$)", name.removeprefix(prefix)):
        return File(name, problem="its path leads out of the zip")
    if clutter := _as_clutter(name):
        return clutter
    if info.flag_bits & _ENCRYPTED_FLAG:
        return File(name, problem="it needs a password")
    if info.file_size > MOST_BYTES:
        return File(name, problem=f"it is over {MOST_BYTES // _MB} MB")
    return None


def _extracted(name: str, archive: zipfile.ZipFile, info: zipfile.ZipInfo, scratch: Path) -> File:
    try:
        with archive.open(info) as member, NamedTemporaryFile(dir=scratch, delete=False) as copy:
            copy.write(member.read(info.file_size + 1))
    except Exception as error:  # each method of compression has errors of its own
        return File(name, problem=f"it could not be unpacked: {error}")
    return File(name, Path(copy.name))


def _add_companions(files: list[File]) -> None:
    """A notebook may load what came in its own folder or zip, but not what lies in the folder of the whole class."""
    notebooks = [file for file in files if not file.problem]
    folders = [PurePosixPath(file.name).parent for file in notebooks]
    others = [(PurePosixPath(f.name), f, f.path) for f in files if f.problem == _NO_NOTEBOOK and f.path]
    for notebook, folder in zip(notebooks, folders, strict=True):
        notebooks_inside = sum(other.is_relative_to(folder) for other in folders)
        if 1 < notebooks_inside == len(notebooks):  # the folder of the whole class
            continue
        beside = [(name, file, path) for name, file, path in others if name.is_relative_to(folder)]
        if sum(path.stat().st_size for _, _, path in beside) > MOST_BYTES:
            continue
        for name, file, path in beside:
            notebook.companions[str(name.relative_to(folder))] = path
            file.problem = f"{_NO_NOTEBOOK}, but the notebook beside it could read it"
            file.needs_row = notebooks_inside > 1 or len(notebooks) == 1  # it may be another student's
