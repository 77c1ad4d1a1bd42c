"""Runs a command as a person would: in a fresh process, without the settings of the tests."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

SET_BY_TESTS = ("OPENBLAS_NUM_THREADS", "PYTEST_", "TQDM_")
ADDRESS = re.compile(r"http://(?:localhost|127\.0\.0\.1):\d+/\S*token=\w+(?=\s)")
JUPYTER_CONFIG = {"ServerApp": {"allow_root": True}, "LabApp": {"open_browser": False}}


def activated():
    """The environment of a shell in which the course's Python has been activated."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(SET_BY_TESTS)}
    return variables | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}


def run(command, folder):
    """What the system's shell prints. The command must succeed, and write nothing to the error stream."""
    done = subprocess.run(command, shell=True, cwd=folder, env=activated(), capture_output=True)
    printed, complaints = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
    assert done.returncode == 0 and not complaints, printed + complaints
    return printed.replace("\r\n", "\n")


@contextmanager
def served(words, variables, folder="."):
    """Yields the address that a command prints as it starts JupyterLab. The server ends with the block."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as config:
        Path(config, "jupyter_config.json").write_text(json.dumps(JUPYTER_CONFIG))
        variables = variables | {"JUPYTER_CONFIG_DIR": config, "JUPYTER_RUNTIME_DIR": config}
        program = shutil.which(words[0], path=variables["PATH"])
        log = Path(config, "log")
        with log.open("wb") as stream:
            server = psutil.Popen([program, *words[1:]], cwd=folder, env=variables, stdout=stream, stderr=stream)
        try:
            yield _printed_address(server, log)
        finally:
            _kill_tree(server)


def _printed_address(server, log):
    deadline = time.monotonic() + 300  # the command may have to install the course first
    while server.poll() is None and time.monotonic() < deadline:
        if found := ADDRESS.search(log.read_text(errors="replace")):
            return found[0]
        time.sleep(0.2)
    raise AssertionError("JupyterLab did not start:\n" + log.read_text(errors="replace"))


def _kill_tree(parent):
    if parent.poll() is None:
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        parent.wait()
