import csv
import re
import subprocess
import sys
import zipfile

import nbformat
import pytest
from lessons import LESSONS, ROOT, cells

from gctutor.course import precompile
from gctutor.course.cli import main


def test_copying_never_overwrites(tmp_path):
    mine = tmp_path / LESSONS[1].name
    mine.write_text("my work")
    assert main(["copy", str(tmp_path)]) == 0
    assert mine.read_text() == "my work"
    assert (tmp_path / LESSONS[0].name).read_bytes() == LESSONS[0].read_bytes()
    assert main(["copy", str(mine)]) == 1


@pytest.mark.parametrize(
    ("typed", "folder", "passed", "address"),
    [
        ("--no-browser", "gctutor-lessons", "--no-browser", ""),
        ("--port 9999 --ip 127.0.0.1", "gctutor-lessons", "--port 9999 --ip 127.0.0.1", ""),
        ("--port 9999 mine -y", "mine", "--port 9999 -y", ""),
        ("--no-browser mine", "mine", "--no-browser", ""),
        ("mine --notebook-dir .", "mine", "--notebook-dir .", "mine/"),
    ],
)
def test_start_opens_the_first_lesson(tmp_path, monkeypatch, typed, folder, passed, address):
    opened = []
    monkeypatch.setattr("jupyterlab.labapp.main", opened.append)
    monkeypatch.setenv("JUPYTER_CONFIG_PATH", "")
    monkeypatch.chdir(tmp_path)
    assert main(["start", *typed.split()]) == 0
    first = tmp_path.resolve() / folder / LESSONS[0].name
    assert opened == [[str(first), f"--LabApp.default_url=/lab/tree/{address}{first.name}", *passed.split()]]
    assert first.exists()


def test_compiling_ends_with_the_command_however_that_ends():
    with precompile.in_background() as child:
        assert child.poll() is None
    assert child.poll() is not None
    with precompile.in_background() as child:
        child.stdin.close()  # as when the command is killed
        assert child.wait(60) == 0


@pytest.mark.parametrize("content", [b"", b"[1]", b"{}", b"\xff\x00\x80", b'{"nbformat": 4, "cells": 3}'])
def test_refresh_refuses_what_is_no_notebook(tmp_path, capsys, content):
    (tmp_path / "a.ipynb").write_bytes(content)
    assert main(["refresh", str(tmp_path / "a.ipynb")]) == 1
    assert "a.ipynb is not a notebook" in capsys.readouterr().err
    assert (tmp_path / "a.ipynb").read_bytes() == content


def test_the_student_copy_has_hints_and_no_solutions(tmp_path):
    main(["copy", str(tmp_path), "--no-solutions"])
    for lesson in LESSONS:
        text = (tmp_path / lesson.name).read_text(encoding="utf-8")
        assert not re.search("(?i)<summary>[^<]*(solution|should see|answer)", text)
        assert text.count("<details") == text.count("</details>")
        assert len(cells(tmp_path / lesson.name, "hint")) == len(cells(lesson, "exercise"))


def test_grading_survives_broken_notebooks_and_keeps_names_as_text(tmp_path):
    def hand_in(name, *sources):
        code = [nbformat.v4.new_code_cell(source) for source in ["import gctutor as gc", *sources]]
        (tmp_path / name).write_text(nbformat.writes(nbformat.v4.new_notebook(cells=code)), encoding="utf-8-sig")

    right, wrong = "gc.check('00-factor', 403.4)", "gc.check('00-factor', 2)"
    hand_in("=1+1.ipynb", wrong, "1/0", right, "gc.check('01-trade', ...)")
    hand_in("dies.ipynb", "import os; os._exit(1)")
    hand_in("zoë loops.ipynb", wrong, "import time\nwhile True: time.sleep(1)")
    (tmp_path / "cut short.ipynb").write_text('{"cells": [')
    table = tmp_path / "grades.csv"
    assert main(["grade", str(tmp_path), "--output", str(table), "--timeout", "25", "--jobs", "3"]) == 0
    assert list(csv.reader(table.read_text(encoding="utf-8-sig").splitlines())) == [
        ["notebook", "outcome", "correct", "00-factor", "01-trade"],
        ["'=1+1.ipynb", "ran, with errors in 1 cell(s)", "1", "correct", "not attempted"],
        ["cut short.ipynb", "could not be run (JSONDecodeError)", "0", "", ""],
        ["dies.ipynb", "the kernel died", "0", "", ""],
        ["zoë loops.ipynb", "ran out of time", "0", "not yet", ""],
    ]
    assert main(["grade", str(tmp_path), "--output", str(table)]) == 1


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("https://github.com/owner/name", "gh/owner/name"),
        ("git@github.com:owner/name.git", "gh/owner/name"),
        ("github.com/owner/name/", "gh/owner/name"),
        ("https://gitlab.com/group/sub/name.git", "gl/group%2Fsub%2Fname"),
        ("https://example.org/name.git", "git/https%3A%2F%2Fexample.org%2Fname.git"),
    ],
)
def test_binder_links(capsys, address, expected):
    assert main(["links", address]) == 0
    found = re.findall(r"\((https://mybinder.org/v2/.*)\)", capsys.readouterr().out)
    prefix = f"https://mybinder.org/v2/{expected}/HEAD?urlpath=lab%2Ftree%2Fnotebooks%2F"
    assert found == [prefix + lesson.name for lesson in [LESSONS[0], *LESSONS]]


@pytest.mark.parametrize(
    "address",
    [
        *("", "../course", "https://github.com/owner", "https://me:token@example.org/name", "https://[oops/name"),
        *("https://example.org:port/name", "gitlab.com/group", "https://gitlab.com/group/name/-/tree/main"),
        *("https://example.org/group/name/src/branch/main", "github.com/a/b --ref=", "github.com/a/b --ref=a..b"),
    ],
)
def test_addresses_that_binder_cannot_use(capsys, address):
    assert main(["links", *address.split(" ")]) == 1
    assert "token" not in capsys.readouterr().err


def test_the_site_builds_without_warnings_and_needs_no_network(tmp_path):
    pytest.importorskip("myst_nb")
    assert main(["site", str(tmp_path)]) == 0
    page = (tmp_path / f"{LESSONS[3].stem}.html").read_text(encoding="utf-8")
    assert 'class="math' in page
    assert not re.search(r'src="https?:', page)
    assert (tmp_path / "_static" / "mathjax" / "tex-chtml.js").exists()
    assert "log_mean_hitting_time" in (tmp_path / "searchindex.js").read_text(encoding="utf-8")


def test_the_wheel_carries_the_lessons_and_the_canvas(tmp_path):
    pytest.importorskip("hatchling")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    assert list((tmp_path / "installed").glob("*.data/data/share/jupyter/labextensions/gctutor-slides/package.json"))
    script = (
        "import gctutor as gc, gctutor.course.cli as c; c.main(['copy', 'mine']); gc.LandscapeLab; print(gc.__file__)"
    )
    ran = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path / "installed", capture_output=True, text=True, check=True
    )
    assert str(tmp_path) in ran.stdout
    assert (tmp_path / "installed/gctutor/course/releases/0.1.0.json").exists()
    assert (tmp_path / "installed/gctutor/course/jupyter/labconfig/default_setting_overrides.json").exists()
    assert sorted(p.name for p in (tmp_path / "installed" / "mine").glob("*.ipynb")) == [p.name for p in LESSONS]
