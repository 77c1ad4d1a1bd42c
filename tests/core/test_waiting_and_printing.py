import os
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from gctutor.core.progress import as_completed, result_of


def test_a_wait_comes_up_for_air_until_the_result_is_there():
    future = Future()
    assert result_of(future, meanwhile=lambda: future.set_result(7)) == 7


def test_the_works_own_timeout_is_raised_and_not_waited_on():
    future = Future()
    with pytest.raises(TimeoutError, match="mine"):
        result_of(future, meanwhile=lambda: future.set_exception(TimeoutError("mine")))


def test_futures_come_as_they_finish():
    gate = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        slow, quick = pool.submit(gate.wait, 60), pool.submit(int)
        finished = as_completed([slow, quick])
        assert next(finished) is quick
        gate.set()
        assert list(finished) == [slow]


@pytest.mark.parametrize(("encoding", "eta"), [("cp1252", r"\u03b7"), ("utf-8", "η")])
def test_a_result_prints_into_a_pipe_of_any_encoding(encoding, eta):
    code = "import sys, gctutor as gc; print(gc.Sweep.load(sys.argv[1]))"
    saved = os.path.join(os.path.dirname(__file__), "..", "experiments", "sweep_version1.npz")
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    done = subprocess.run([sys.executable, "-c", code, saved], env=environment, capture_output=True, check=True)
    assert eta in done.stdout.decode(encoding)
