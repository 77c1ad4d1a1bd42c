"""Processor time of the solver's other questions, as multiples of its mean time for the same problem."""

import os
import time
from functools import partial

import numpy as np

import gctutor as gc

os.environ["TQDM_DISABLE"] = "1"
LINE, PLANE, CAMEL = gc.landscapes.double_well(), gc.landscapes.double_well(2), gc.landscapes.three_hump_camel()
LOSS = "(x^2 - 1)^2 + x/4 + y^2 + u*x + v*y"
PUSHES = {"u": [6, -6, 0, 0], "v": [0, 0, 6, -6]}
CASES = {
    "double well": (gc.GaussianOracle(LINE, 5), 0.01),
    "double well, truncated": (gc.TruncatedGaussianOracle(LINE, 7, 12), 0.002),
    "camel, 1/η = 1,400": (gc.GaussianOracle(CAMEL, 50), 1 / 1400),
    "camel, 1/η = 20,000": (gc.GaussianOracle(CAMEL, 50), 1 / 20_000),
    "plane, variance 25 exp(−x)": (gc.GaussianOracle(PLANE, variance="25 exp(-x)"), 0.005),
    "plane, truncated": (gc.TruncatedGaussianOracle(PLANE, 7, 12), 0.02),
    "plane, minibatch": (gc.MinibatchOracle.from_data(LOSS, PUSHES, PLANE.box), 0.02),
}


def seconds(work):
    """The better of two tries, since the first may compile."""
    tries = []
    for _ in range(2):
        start = time.process_time()
        work()
        tries.append(time.process_time() - start)
    return min(tries)


def ratios(oracle, eta):
    setting = {"eta": eta, "delta": 0.1}
    arrival = partial(gc.arrival_probability, oracle, "p3", **setting)
    saddle = oracle.landscape["p2"].point
    mean = seconds(lambda: gc.log_mean_hitting_time(oracle, "p3", **setting))
    others = [
        lambda: arrival(within=1e15),
        lambda: arrival(within=np.logspace(5, 15, 50)),
        lambda: gc.committor(oracle, "p3", "p1", **setting)(saddle),
        lambda: gc.stationary_law(oracle, eta=eta),
    ]
    return mean, [seconds(work) / mean for work in others]


def main():
    print(f"{'':28}{'mean, s':>12}{'1e15 steps':>12}{'50 budgets':>12}{'committor':>12}{'long run':>12}")
    for name, (oracle, eta) in CASES.items():
        mean, multiples = ratios(oracle, eta)
        print(f"{name:28}{mean:12.3f}" + "".join(f"{multiple:12.1f}" for multiple in multiples), flush=True)


if __name__ == "__main__":
    main()
