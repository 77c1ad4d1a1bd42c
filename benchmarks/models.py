"""The search and the transition graph of learning problems, in processor seconds beside a fixed baseline.

Run `python benchmarks/models.py`, or give parts of the cases' names to run only those.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import gctutor as gc
from gctutor.core.errors import collected_warnings


def phase_retrieval(dim: int, rows: int, seed: int) -> gc.MinibatchOracle:
    rng = np.random.default_rng(seed)
    signal, a = rng.normal(size=dim), rng.normal(size=(rows, dim))
    data = {"a": a, "y": (a @ signal) ** 2 / (signal @ signal)}
    return gc.MinibatchOracle.from_data(lambda x, a, y: ((a @ x) ** 2 - y) ** 2 / 4, data, [(-2, 2)] * dim)


def network(units: int, inputs: int, seed: int) -> gc.MinibatchOracle:
    """One hidden layer of tanh units with weight decay, on 150 noisy samples of a smooth function."""
    rng = np.random.default_rng(seed)
    u = rng.normal(size=(150, inputs))
    v = np.sin(2 * u[:, 0]) + u[:, 1] * u[:, -1] / 2 + 0.3 * rng.normal(size=150)

    def loss(x: np.ndarray, u: np.ndarray, v: float) -> float:
        weights, biases, outputs = np.split(x[:-1], [units * inputs, units * (inputs + 1)])
        return (outputs @ np.tanh(weights.reshape(units, inputs) @ u + biases) + x[-1] - v) ** 2 / 2 + 1e-3 * x @ x

    return gc.MinibatchOracle.from_data(loss, {"u": u, "v": v}, [(-5, 5)] * (units * (inputs + 2) + 1))


CASES: dict[str, Callable[[], gc.MinibatchOracle]] = {
    "phases 8": partial(phase_retrieval, 8, 22, 1),
    "phases 30": partial(phase_retrieval, 30, 90, 0),
    "phases 50": partial(phase_retrieval, 50, 170, 0),
    "phases 50, more rows": partial(phase_retrieval, 50, 250, 0),
    "network 13": partial(network, 3, 2, 0),
    "network 25": partial(network, 4, 4, 0),
    "network 49": partial(network, 8, 4, 0),
}


def timed(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(name: str, oracle: gc.MinibatchOracle) -> None:
    with collected_warnings() as warnings:
        searching = timed(lambda: oracle.landscape.critical_components)
        graph = gc.transition_graph(oracle)
        solving, energies = timed(graph.energies), graph.energies()
    minima = [c.name for c in oracle.landscape.critical_components if c.kind == "minimum"]
    print(
        f"{name}: {len(minima)} minima and {len(energies) - len(minima)} saddles in {searching:.1f} s, "
        f"energies in {solving:.1f} s; from {minima[-1]}, {energies[minima[-1]]:.4g}",
        *(warning[:200] for warning in warnings),
        sep="\n    ",
        flush=True,
    )


if __name__ == "__main__":
    matrices = np.random.default_rng(0).normal(size=(2000, 50, 50))
    print(f"baseline: 2,000 eigendecompositions of size 50 in {timed(partial(np.linalg.eigh, matrices)):.2f} s")
    for name, make in CASES.items():
        if any(part in name for part in sys.argv[1:] or [""]):
            measure(name, make())
