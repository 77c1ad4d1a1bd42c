"""Gets the kernel ready, and says so when that takes a while."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from gctutor.core.compiling import one_process_at_a_time
from gctutor.core.progress import notice
from gctutor.core.waiting import result_of
from gctutor.engine import kernel
from gctutor.engine.compiled import PLAIN, new_workspace
from gctutor.engine.state import NO_RECORD, Runs, Stretch
from gctutor.oracles.recipes import NO_MEAN, NO_RECIPE
from gctutor.oracles.streams import WORDS

Result = TypeVar("Result")


def compile_kernel() -> None:
    """Load the kernel from the cache, or else compile it. If another process is doing that, wait for its result."""
    if kernel.advance.signatures:
        return
    none = np.empty((0, 1))
    region = kernel.Region(none, np.empty((0, 1, 1)), np.empty(0), 0.0, 0.0)
    runs = Runs.at(none, np.empty(0), np.empty((0, WORDS), np.uint64))
    setting = NO_RECIPE, PLAIN, region, kernel.GoalTest(0, NO_MEAN)
    with one_process_at_a_time(kernel.advance):
        kernel.advance(*setting, Stretch(0, 0, np.empty(0)), runs, runs.active, NO_RECORD, new_workspace(0))


def compiling(work: Callable[[], Result]) -> Result:
    """Do the work on another thread, since LLVM is deaf to Ctrl-C. If interrupted it carries on, for the next call."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    with notice("compiling") as tick:
        return result_of(future, tick)
