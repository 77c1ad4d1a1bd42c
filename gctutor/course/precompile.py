"""Compiles the package's Numba code ahead of its first use, so that no student waits for it."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import gctutor as gc


def compile_all() -> None:
    """The census and the simulator first, which lesson 00 needs at once. The rest gives way to whatever else runs."""
    from gctutor.engine.compiled import compile_kernel

    gc.landscapes.three_hump_camel().with_well([1, 1], depth=1, radius=0.5).basin([1, 1])
    compile_kernel()
    if sys.platform != "win32":
        os.nice(19)
    wells = gc.MinibatchOracle([f"(x^2 - 1)^2 + x/4 + ({z})x + (x/2 - 1)^10/99" for z in (5, -5)], [(-2, 2)])
    gc.hitting_times(wells, "p3", eta=0.02, delta=0.1, runs=2)
    gc.log_mean_hitting_time(wells, "p3", eta=0.02, delta=0.1)
    wells.sample([0.0])
    gc.transition_graph(wells).energy("p3")

    pushes = {"u": [4, -4, 0, 0], "v": [0, 0, 4, -4]}
    plane = gc.MinibatchOracle.from_data("(x^2 - 1)^2 + x/4 + y^2 + u*x + v*y", pushes, [(-2, 2)] * 2)
    gc.transition_graph(plane).energy("p3")
    for noise in (plane, gc.GaussianOracle(plane.landscape, sigma=3)):
        gc.log_mean_hitting_time(noise, "p3", eta=0.05, delta=0.2)


@contextmanager
def in_background() -> Iterator["subprocess.Popen[bytes]"]:
    """Run `compile_all` in a silent process, which ends with the block. If it fails, the first use compiles."""
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def end_with_parent() -> None:
    """Exit when the pipe on the standard input closes, which it does even if the parent is killed outright."""
    # On Windows, NumPy cannot be imported while a thread waits on the standard input itself (numpy/numpy#24290).
    pipe = os.dup(sys.stdin.fileno())
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())

    def watch() -> None:
        os.read(pipe, 1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # JupyterLab may well carry on after a Ctrl-C
    end_with_parent()
    compile_all()
