import io
import sys
from types import ModuleType

import pytest

from gctutor.core.progress import no_progress, progress_bar


def written(monkeypatch, *, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    with progress_bar(3) as bar:
        bar.update()
        bar.refresh()
    return stream.getvalue()


@pytest.mark.parametrize(("terminal", "switch", "shows"), [(True, "", True), (False, "", False), (True, "1", False)])
def test_a_bar_shows_only_in_a_terminal_and_can_be_switched_off(monkeypatch, terminal, switch, shows):
    monkeypatch.setenv("TQDM_DISABLE", switch)
    assert ("1/3" in written(monkeypatch, terminal=terminal)) == shows
    with no_progress():
        assert written(monkeypatch, terminal=terminal) == ""


@pytest.mark.parametrize("ipython", [None, ModuleType("IPython")], ids=["not imported", "half imported"])
def test_a_bar_works_while_another_thread_imports_ipykernel(monkeypatch, ipython):
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    assert "1/3" in written(monkeypatch, terminal=True)
