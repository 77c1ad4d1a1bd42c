"""Installs the course in .venv, from the versions in uv.lock, and then opens it or tests it.

    python course.py start    open your own copy of the lessons, in gctutor-lessons, in JupyterLab
    python course.py test     run the tests, notebooks included
    python course.py run ...  run any command in the course's environment

Further arguments go to JupyterLab or pytest. This file needs nothing but Python and pip.
"""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
COMMANDS = {
    "start": ["gctutor", "start"],
    "test": ["pytest", "--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder"],
    "run": [],
}


def find_uv() -> str:
    """A private copy of uv, so that nothing is installed in the system's Python."""
    folder = ROOT / ".uv"
    search = os.pathsep.join(str(folder / name) for name in ("bin", "Scripts"))
    if not shutil.which("uv", path=search):
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", str(folder), "uv"]
        subprocess.run(pip, check=True)
    return str(shutil.which("uv", path=search))


def main(arguments: "list[str]") -> int:
    if not arguments or arguments[0] not in COMMANDS:
        print(__doc__)
        return 2
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("The course needs Python 3.11 or newer.")
    if sys.version_info >= (3, 14) and (sys.platform, platform.machine()) == ("darwin", "x86_64"):
        sys.exit("On an Intel Mac the course needs Python 3.11, 3.12 or 3.13, since Numba offers no later one there.")
    name, *rest = arguments
    if name == "start" and (not rest or rest[0].startswith("-")):
        rest.insert(0, str(ROOT / "gctutor-lessons"))
    uv = [find_uv(), "run", "--frozen", "--project", str(ROOT), "--python", sys.executable]
    with subprocess.Popen([*uv, *COMMANDS[name], *rest], cwd=ROOT if name == "test" else None) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:  # the child has it too, and decides whether to stop
                continue


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
