"""The time and memory that each lesson takes on one core (Linux), beside a notebook that only imports gctutor."""

import os
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from gctutor.course import lessons

PEAK = "import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)"


def measure(name, cells, size):
    notebook = nbformat.v4.new_notebook(cells=[*cells, nbformat.v4.new_code_cell(PEAK)])
    start = time.perf_counter()
    NotebookClient(notebook, kernel_name="python3", timeout=600).execute(env=os.environ | {"TQDM_DISABLE": "1"})
    seconds, peak = time.perf_counter() - start, float(notebook.cells[-1].outputs[0].text)
    print(f"{name:36} {seconds:5.1f} s {peak:5.0f} MB   file {size / 1e6:.2f} MB", flush=True)


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    measure("baseline", [nbformat.v4.new_code_cell("import gctutor as gc; gc.plots")], 0)
    for path in map(Path, sys.argv[1:] or lessons.notebooks()):
        measure(path.stem, nbformat.read(path, as_version=4).cells, path.stat().st_size)


if __name__ == "__main__":
    main()
