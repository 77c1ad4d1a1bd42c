"""How near `splitting` comes to the solver's value, and how often its 95% intervals cover that value."""

import os
import time

import numpy as np

import gctutor as gc

os.environ["TQDM_DISABLE"] = "1"


def finite_sum(errors):
    return gc.MinibatchOracle([f"(x^2 - 1)^2 + 0.75x + ({z})x" for z in errors], [(-2, 2)])


camel = gc.landscapes.three_hump_camel()
for name, oracle, inverse_eta, seeds in [
    ("errors (3, -1, -1, -1)", finite_sum((3, -1, -1, -1)), 100, 20),
    ("errors (-3, 1, 1, 1)", finite_sum((-3, 1, 1, 1)), 60, 20),
    ("camel, sigma = 50", gc.GaussianOracle(camel, 50), 5000, 10),
    ("camel, diag(400, 2500)", gc.GaussianOracle(camel, cov=np.diag([400, 2500])), 1000, 5),
]:
    setting = {"start": "p3", "eta": 1 / inverse_eta, "delta": 0.1}
    truth, start = np.exp(gc.log_mean_hitting_time(oracle, **setting)), time.perf_counter()
    estimates = [gc.splitting(oracle, **setting, rng=seed) for seed in range(seeds)]
    covered = sum(low < truth < high for low, high in (estimate.confidence_interval() for estimate in estimates))
    ratios = np.array([estimate.mean for estimate in estimates]) / truth
    print(f"{name}, 1/η = {inverse_eta}: solver {truth:.3g}; covered {covered} of {seeds}; ", end="")
    print(f"estimate/solver {ratios.min():.2f} to {ratios.max():.2f}, mean {ratios.mean():.2f}; ", end="")
    print(f"{(time.perf_counter() - start) / seeds:.0f} s each", flush=True)
