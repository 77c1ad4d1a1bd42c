"""Reads the commands and the code that the README and the manual show."""

import re
from typing import NamedTuple

from lessons import ROOT

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
_PROGRAM = r"(?:gctutor|python3?|py|pip|uv|pytest|conda|mamba|micromamba|jupyter|git|bash)"
_SHELL_BLOCK = re.compile(
    r"^ *```(?:sh|bash|shell|console)\n(?P<lines>.*?)^ *```\n"
    r"(?:\n```text\n(?P<printed>.*?)^```\n)?"
    r"(?:\n(?P<table>(?:\|[^\n]*\n)+))?",
    re.M | re.S,
)


class Example(NamedTuple):
    """Commands typed in one shell. A text block right after them is what they print, and a table their grades."""

    commands: tuple[str, ...]
    printed: str = ""
    table: str = ""


def shell_examples(text):
    for block in _SHELL_BLOCK.finditer(text):
        lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in block["lines"].splitlines())
        yield Example(tuple(filter(None, lines)), block["printed"] or "", block["table"] or "")
    for command in re.findall(rf"(?<!`)`({_PROGRAM}\s[^`]+)`", text):
        yield Example((" ".join(command.split()),))


def python_blocks(text):
    return re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)


def table_rows(table):
    heading, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return [dict(zip(heading, row, strict=True)) for row in rows]
