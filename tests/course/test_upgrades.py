"""The files lesson05_*.json are lesson 05 as earlier releases copied it, less its outputs."""

import os
import re
import shutil
from contextlib import nullcontext
from pathlib import Path

import nbformat
import pytest
from jupyterlab_server.settings_utils import _get_overrides
from lessons import LESSONS, ROOT, cells

import gctutor as gc
from gctutor.course import copies, lessons, precompile
from gctutor.course.cli import main
from gctutor.course.files import tagged

NAME = LESSONS[5].name
MINE = Path("mine", NAME)
BESIDE = MINE.with_stem(f"{MINE.stem}_new_{gc.__version__}")


@pytest.fixture(autouse=True)
def master(tmp_path, monkeypatch):
    (folder := tmp_path / "notebooks").mkdir()
    for path in [LESSONS[0], LESSONS[5], LESSONS[0].with_name("glossary.md")]:
        shutil.copy(path, folder)
    monkeypatch.setattr(lessons, "folder", lambda: folder)
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    return folder / NAME


def change(path, *edits):
    notebook = nbformat.read(path, as_version=4)
    for edit in edits:
        edit(notebook)
    nbformat.write(notebook, path)
    return path.read_bytes()


def old_copy(release, *edits):
    shutil.copy(Path(__file__).with_name(f"lesson05_{release}.json"), MINE)
    return change(MINE, *edits)


def exercise(notebook):
    return next(cell for cell in notebook.cells if tagged(cell, "exercise"))


def run_and_save(notebook):
    notebook.metadata.language_info["version"] = "3.12.1"
    exercise(notebook).outputs = [nbformat.v4.new_output("stream", text="Not attempted.")]
    exercise(notebook).metadata["scrolled"] = True
    notebook.cells.append(nbformat.v4.new_code_cell(""))


def drop_solutions(notebook):
    notebook.cells = [cell for cell in notebook.cells if not tagged(cell, "solution")]


def revise(notebook):
    notebook.cells[0].source += " Revised."


WORK = {
    "answer": lambda notebook: exercise(notebook).update(source=exercise(notebook).source.replace("...", "1")),
    "note": lambda notebook: notebook.cells.append(nbformat.v4.new_markdown_cell("A note")),
    "lab": lambda notebook: exercise(notebook).metadata.update(gctutor_labs={"0": {"wells": [1]}}),
    "slides": lambda notebook: notebook.cells[0].metadata.update(slideshow={"slide_type": "skip"}),
    "deletion": lambda notebook: notebook.cells.pop(1),
}


@pytest.mark.parametrize("edits", [[], [run_and_save]], ids=["untouched", "run"])
def test_an_old_lesson_without_work_is_renewed(master, edits):
    old = old_copy("0_1_0", *edits)
    assert copies.update(Path("mine")).renewed == [NAME]
    assert MINE.read_bytes() == master.read_bytes()
    assert [path.read_bytes() for path in Path("mine", copies.REPLACED).iterdir()] == [old]


@pytest.mark.parametrize("work", WORK)
def test_an_old_lesson_with_work_is_kept_and_named(master, capsys, work):
    old = old_copy("0_1_0", WORK[work])
    for _ in range(2):
        assert main(["copy", "mine"]) == 0
        assert re.search(f"{NAME} is out of date.*{BESIDE.name}", capsys.readouterr().out)
        assert (MINE.read_bytes(), BESIDE.read_bytes()) == (old, master.read_bytes())
    continued = change(BESIDE, WORK[work])
    main(["copy", "mine"])
    assert BESIDE.read_bytes() == continued


@pytest.mark.parametrize("work", WORK)
def test_work_in_today_s_lesson_is_not_out_of_date(work):
    main(["copy", "mine"])
    mine = change(MINE, WORK[work])
    assert not copies.update(Path("mine")).outdated
    assert MINE.read_bytes() == mine


def test_the_second_release_s_lessons_are_known_too(master):
    old_copy("0_2_0", run_and_save)
    revised = change(master, revise)
    main(["copy", "mine"])
    assert MINE.read_bytes() == revised


@pytest.mark.parametrize("edits", [[], [WORK["answer"]]], ids=["untouched", "answered"])
def test_an_old_handout_gains_no_solutions(edits):
    old_copy("0_1_0", drop_solutions, *edits)
    main(["copy", "mine"])
    newest = BESIDE if edits else MINE
    assert [cell.source for cell in cells(newest, "exercise")] == [c.source for c in cells(LESSONS[5], "exercise")]
    assert not [path for path in Path("mine").rglob("*.ipynb") if cells(path, "solution")]


def test_a_copy_follows_its_own_masters_and_not_another_installation_s(master, monkeypatch):
    main(["copy", "mine"])
    revised = change(master, revise)
    main(["copy", "mine"])
    assert MINE.read_bytes() == revised
    monkeypatch.setattr(lessons, "folder", lambda: ROOT / "notebooks")
    main(["copy", "mine"])
    assert MINE.read_bytes() == revised


@pytest.mark.parametrize("edits", [[WORK["answer"]], [revise, run_and_save]])
def test_work_that_was_rescued_from_a_master_is_not_renewed(master, edits):
    work = change(master, *edits)
    main(["copy", "mine"])
    shutil.copy(LESSONS[5], master)
    main(["copy", "mine"])
    assert MINE.read_bytes() == work


def test_each_earlier_release_has_its_editions(capsys):
    newest, *earlier = re.findall(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"), re.M)
    assert set(earlier) <= {path.stem for path in copies.RELEASES.iterdir()}
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"gctutor {newest}\n"


@pytest.fixture
def start(monkeypatch):
    """Returns the notebook that `gctutor start` opens."""
    opened = []
    monkeypatch.setattr("jupyterlab.labapp.main", opened.append)
    monkeypatch.setattr(precompile, "in_background", nullcontext)
    monkeypatch.setenv("JUPYTER_CONFIG_PATH", "")

    def start(*arguments):
        assert main(["start", *arguments]) == 0
        return Path(opened[-1][0])

    return start


@pytest.mark.parametrize(("inside", "arguments"), [("mine", []), ("mine/data", []), ("mine", ["mine"])])
def test_start_inside_the_lessons_nests_no_copy(start, inside, arguments):
    first = start("mine")
    Path(inside).mkdir(exist_ok=True)
    os.chdir(inside)
    assert start(*arguments) == first
    assert list(first.parent.rglob(lessons.FIRST)) == [first]


def test_start_among_the_masters_opens_copies_beside_them(start, tmp_path):
    os.chdir("notebooks")
    assert start() == tmp_path.resolve() / "gctutor-lessons" / lessons.FIRST


def test_a_second_start_returns_to_the_lesson_in_use(start):
    first = start("mine")
    assert start("mine") == first == Path("mine", lessons.FIRST).resolve()
    change(first, run_and_save)
    os.utime(first, (1e9, 1e9))
    change(MINE, run_and_save)
    assert start("mine") == MINE.resolve()


def test_start_asks_nothing_about_news(start):
    start("mine")
    overrides, _ = _get_overrides("no such folder")
    assert overrides["@jupyterlab/apputils-extension:notification"]["fetchNews"] == "false"
