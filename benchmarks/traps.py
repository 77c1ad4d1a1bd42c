"""Counts the misses and false alarms of `HittingTimes.trap` on random landscapes, against the solver's mean.

python benchmarks/traps.py [gaussian | minibatch | truncated | plane | anisotropic] [cases] [first seed]
"""

import sys
import time
import warnings
from collections import Counter

import numpy as np

import gctutor as gc

RUNS, MOST_STEPS = 300, 100_000
RULED, HARMLESS = 2, 1.15  # the true mean over the sample's: above one an alarm is due, and below the other it is false


def random_oracle(kind: str, rng: np.random.Generator) -> gc.Oracle:
    """Three to five wells of random depths and widths in a bowl."""
    count = rng.integers(3, 6)
    centers = np.linspace(-2, 2, count) + rng.uniform(-0.2, 0.2, count)
    wells = zip(rng.uniform(0.3, 3, count), rng.uniform(5, 12, count), centers, strict=True)
    formula = "0.05x^4" + "".join(f" - {depth:.2f}exp(-{k:.1f}(x - ({c:.2f}))^2)" for depth, k, c in wells)
    formula += f" + {rng.uniform(0, 1.5):.2f}exp(-8(x - ({rng.uniform(-1.5, 1.5):.2f}))^2)"
    if kind == "minibatch":
        return gc.MinibatchOracle([f"{formula} + ({slope})*x" for slope in (-9, -3, 1, 11)], [(-3.5, 3.5)])
    if kind in ("plane", "anisotropic"):
        landscape = gc.Landscape(f"{formula} + 3(y - 0.3sin(2x))^2", [(-3.5, 3.5), (-2, 2)])
        return gc.GaussianOracle(landscape, cov=np.diag([25, 25 if kind == "plane" else 6]))
    landscape = gc.Landscape(formula, [(-3.5, 3.5)])
    return gc.TruncatedGaussianOracle(landscape, 6, 10) if kind == "truncated" else gc.GaussianOracle(landscape, 5)


def outcome(kind: str, seed: int) -> tuple[str, str]:
    """From a shallow well or a random point, to the global minimum or now and then another."""
    rng = np.random.default_rng(seed)
    oracle = random_oracle(kind, rng)
    minima = sorted((c for c in oracle.landscape.critical_components if c.kind == "minimum"), key=lambda c: c.value)
    start = minima[-1].point if rng.random() < 0.6 else rng.uniform(-1, 1, oracle.landscape.dim) * 2
    target = minima[int(rng.random() < 0.2 and len(minima) > 2)]
    settings = {"eta": 1 / rng.uniform(50, 250) / (1 + (kind == "minibatch")), "delta": 0.1, "targets": target}
    pilot = gc.hitting_times(oracle, start, runs=16, max_steps=MOST_STEPS // 5, rng=rng, **settings)
    if len(pilot.arrivals) < 12:
        return "too slow", ""
    log_truth = gc.log_mean_hitting_time(oracle, start, **settings)
    runs = gc.hitting_times(oracle, start, runs=RUNS, max_steps=MOST_STEPS, rng=rng, **settings)
    estimate = runs.estimate()
    excess = log_truth - np.log(runs.steps.mean())
    details = f"seed {seed}: ln(truth / sample) = {excess:.2f}, {runs.censored} unfinished, {runs.trap!r}"
    if runs.trap:
        return "false alarm" if excess < np.log(HARMLESS) else "alarm", details
    if np.log(estimate.low or 1) <= log_truth <= np.log(estimate.high):
        return "covered", details
    return "miss" if log_truth > np.log(RULED * estimate.mean) else "near miss", details


def main(kind: str = "gaussian", cases: str = "100", first: str = "0") -> None:
    warnings.simplefilter("ignore")
    counts, seed, began = Counter[str](), int(first), time.process_time()
    while counts.total() < int(cases):
        try:
            result, details = outcome(kind, seed)
        except gc.GCTutorError:  # the solver refuses, or the start is in the goal
            result = "too slow"
        if result != "too slow":
            counts[result] += 1
        if "miss" in result or "false" in result:
            print(result, details)
        seed += 1
    print(kind, dict(counts), f"{time.process_time() - began:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
