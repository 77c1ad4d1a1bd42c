"""Links that open the course on mybinder.org, and what a student is told there."""

import re
from urllib.parse import quote, urlsplit

import nbformat

from gctutor.core.errors import GCTutorError
from gctutor.course import lessons

_NO_REF = re.compile(r"[\x00-\x20~^:?*\[\\]|\.\.|//|^[/.-]|[/.]$")  # what Git forbids in a name
_PAGE = re.compile(r"/-(/|$)|^[^/]+/[^/]+/(tree|blob|src)/")  # of a branch or file, on GitLab, Gitea and Bitbucket
_PUBLIC = "Give the repository's public address, without a login, as in https://github.com/OWNER/NAME."
_NOTICE = (
    "> ⚠ **Binder does not keep your work.** After ten idle minutes it ends the session and deletes your files, even "
    "saved ones. Before you leave, press **Download** in this notebook's toolbar. That still works after the session "
    "has ended, unless you reload or close the page. To go on another day, drag the downloaded file into the file "
    "browser, which is behind the folder icon on the left."
)


def add_notices() -> None:
    """Say under each lesson's title how to keep one's work. This changes the masters, so only `postBuild` calls it."""
    for path in lessons.notebooks():
        notebook = nbformat.read(path, as_version=4)
        notice = nbformat.v4.new_markdown_cell(_NOTICE, metadata={"slideshow": {"slide_type": "skip"}})
        notebook.cells.insert(1, notice)
        nbformat.write(notebook, path)


def links(repository: str, ref: str = "HEAD") -> str:
    """Markdown: a badge that opens the first lesson, and a link for each lesson."""
    if not ref or _NO_REF.search(ref):
        raise GCTutorError(f"--ref takes a branch, tag or commit, such as main, and {ref!r} is none.")
    base = f"https://mybinder.org/v2/{_provider_and_name(repository)}/{quote(ref, safe='')}?urlpath="

    def link(name: str) -> str:
        return base + quote(f"lab/tree/notebooks/{name}", safe="")

    lines = [f"[![Open on Binder](https://mybinder.org/badge_logo.svg)]({link(lessons.FIRST)})", ""]
    return "\n".join(lines + [f"- [{lessons.title(path)}]({link(path.name)})" for path in lessons.notebooks()])


def _provider_and_name(repository: str) -> str:
    address = re.sub(r"^git@([^:/]+):", r"https://\1/", repository.strip())
    try:
        parts = urlsplit(address if "://" in address else f"https://{address}")._replace(query="", fragment="")
        has_login = parts.username is not None or parts.port == 0  # reading the port also checks it
    except ValueError:
        raise GCTutorError(_PUBLIC) from None
    host, path = (parts.hostname or "").removeprefix("www."), parts.path.strip("/").removesuffix(".git")
    is_host = re.fullmatch(r"[\w-]+(\.[\w-]+)+", host)
    if parts.scheme not in ("http", "https") or not is_host or not path or has_login or re.search(r"\s", address):
        raise GCTutorError(_PUBLIC)
    depth = path.count("/")
    if _PAGE.search(path) or "//" in path or {"github.com": depth != 1, "gitlab.com": depth == 0}.get(host):
        raise GCTutorError(f"Give the repository itself, https://{host}/OWNER/NAME, and any branch with --ref.")
    if host == "github.com":
        return f"gh/{quote(path)}"
    if host == "gitlab.com":
        return f"gl/{quote(path, safe='')}"
    return f"git/{quote(parts.geturl(), safe='')}"
