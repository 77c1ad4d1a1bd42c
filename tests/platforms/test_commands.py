"""Every command that a page shows is run as typed: here if it is quick and needs no network, or by the workflow."""

import csv
import re
import shutil
import zipfile
from urllib.request import ProxyHandler, build_opener

import nbformat
import pytest
import yaml
from as_a_user import activated, run, served
from lessons import LESSONS, ROOT
from pages import PAGES, Example, shell_examples, table_rows

STAND_INS = {
    "[DIR]": "mine",
    "DIR": "mine",
    "SUBMISSIONS": "handed-in.zip",
    "REPO_URL": "https://github.com/owner/name",
}
PLACEHOLDER = re.compile(r"\[?\b[A-Z_]{3,}\b\]?|\.\.\.")


def runs_here(command):
    return command.startswith(("cd ", "gctutor ")) and not command.startswith("gctutor site ")


EXAMPLES = sorted({example for text in PAGES.values() for example in shell_examples(text)})
HERE = [example for example in EXAMPLES if all(map(runs_here, example.commands))]
ELSEWHERE = sorted({command for example in EXAMPLES if example not in HERE for command in example.commands})
STARTS = [example for example in HERE if example.commands[-1].startswith("gctutor start")]


def typed(command):
    """With its placeholders filled in. Where the page only names a command, this asks for its help."""
    if re.fullmatch(r"gctutor (?!start)\w+", command):
        return f"{command} --help"
    return PLACEHOLDER.sub(lambda found: STAND_INS[found[0]], command)


def title(example):
    return "; ".join(example.commands)


@pytest.fixture
def desk(tmp_path):
    """A folder with the examples, and with the files that a teacher brings."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("grades*"))
    (tmp_path / "roster.csv").write_text("id,name\ns1001,Student A\n")
    answer = nbformat.v4.new_code_cell("import gctutor as gc\ngc.check('00-factor', 403.4)")
    with zipfile.ZipFile(tmp_path / "handed-in.zip", "w") as archive:
        archive.writestr("s1001.ipynb", nbformat.writes(nbformat.v4.new_notebook(cells=[answer])))
    return tmp_path


def grades(folder):
    (path,) = folder.rglob("grades.csv")
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.mark.parametrize("example", [example for example in HERE if example not in STARTS], ids=title)
def test_a_command_gives_what_the_page_shows(example, desk):
    line = " && ".join(map(typed, example.commands))
    printed = run(line, desk)
    assert printed == example.printed if example.printed else printed.strip()
    if example.table:
        shown = table_rows(example.table)
        assert [{column: row[column] for column in shown[0]} for row in grades(desk)] == shown
    if "grade handed-in.zip" in line:
        assert [row["00-factor"] for row in grades(desk)] == ["correct"]


@pytest.mark.parametrize("example", STARTS, ids=title)
def test_start_prints_an_address_that_serves_the_lessons(example, tmp_path):
    (command,) = example.commands
    with served(typed(command).split(), activated(), tmp_path) as address:
        assert f"/lab/tree/{LESSONS[0].name}" in address
        with build_opener(ProxyHandler({})).open(address.replace("/lab/tree/", "/files/")) as answer:
            assert answer.read() == LESSONS[0].read_bytes()


def workflow_lines():
    jobs = yaml.safe_load((ROOT / ".github/workflows/ci.yml").read_text(encoding="utf-8"))["jobs"]
    scripts = [step.get("run", "") for job in jobs.values() for step in job["steps"]]
    return [line.strip() for script in scripts for line in script.splitlines() if not line.strip().startswith("#")]


def is_in_workflow(command):
    """As a line of its own, or as the command that press_run.py starts."""
    pattern = ".+".join(map(re.escape, PLACEHOLDER.split(command)))
    return any(re.fullmatch(rf"(.*press_run\.py )?{pattern}", line) for line in workflow_lines())


@pytest.mark.parametrize("command", ELSEWHERE)
def test_any_other_command_is_run_by_the_workflow(command):
    assert is_in_workflow(command), "add it to .github/workflows/ci.yml"


def test_a_command_that_nothing_runs_would_be_noticed():
    page = "Try `pip install\nother`.\n\n```sh\nmake all  # builds\n```\n\n```text\nDone.\n```\n"
    examples = list(shell_examples(page))
    assert examples == [Example(("make all",), "Done.\n"), Example(("pip install other",))]
    assert not any(runs_here(command) or is_in_workflow(command) for (command,), _, _ in examples)
    assert STARTS and any(example.table for example in HERE)
