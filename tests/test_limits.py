"""Oversized input is refused, in a process with caps on its memory and processor time."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
import numpy as np
import gctutor as gc

box, camel = [(-1, 1)] * 2, gc.landscapes.three_hump_camel()
oracle = gc.GaussianOracle(camel, 50)
formulas = [
    "9^9^9^9", "x^9^9^9", "(9x)^99^99", "((9^99)^99)^99 + x", "2^(x + 9^99)", "x + 1e99999999", "x*" * 3000 + "x",
    "(" * 999 + "x" + ")" * 999, "sin(" * 99 + "x" + ")" * 99, "x" + "^x" * 999, "exp(exp(exp(exp(9)))) + x",
    "*".join(f"sin({k}x + y)" for k in range(1, 250)), "sin(9999x) + sin(9999y)",
]
attempts = [lambda text=text: gc.Landscape(text, box).critical_components for text in formulas] + [
    lambda: gc.hitting_times(oracle, "p3", eta=1e-3, delta=0.1, runs=10**12),
    lambda: gc.sweep(oracle, "p3", etas=np.full(10**5, 1e-3), delta=0.1),
    lambda: gc.trajectory(oracle, "p3", eta=1e-3, steps=10**18),
    lambda: gc.log_mean_hitting_time(oracle, "p3", eta=1e-12, delta=0.1),
    lambda: gc.log_mean_hitting_time(gc.GaussianOracle(gc.landscapes.double_well(), 1), "p3", eta=1e-12, delta=0.1),
    lambda: gc.splitting(oracle, "p3", eta=1e-12, delta=0.1),
    lambda: gc.transition_graph(oracle).energy_from(np.zeros((10**6, 2))),
    lambda: gc.quasipotential(oracle, "p3")(np.zeros((10**6, 2))),
    lambda: gc.TransitionGraph(np.ones((30, 30)), [0]).all_forests(),
    lambda: gc.MinibatchOracle.from_data("u*x", {"u": np.arange(10**6)}, box),
]
for number, attempt in enumerate(attempts):
    print(number, flush=True)
    try:
        attempt()
    except gc.GCTutorError:
        continue
    raise SystemExit("accepted")
"""


def test_refusals_under_a_cap():
    pytest.importorskip("resource")
    ran = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False)
    assert ran.returncode == 0, f"attempt {ran.stdout.split()[-1:]}: {ran.stderr[-1500:]}"


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, gctutor; print(sorted({'numba', 'sympy', 'matplotlib', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"
