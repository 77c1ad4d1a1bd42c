"""How often the 95% intervals of `splitting` cover the solver's value, on the two 1-D minibatch sets."""

import os
import sys

import numpy as np

import gctutor as gc

os.environ["TQDM_DISABLE"] = "1"
SEEDS = int(sys.argv[1]) if len(sys.argv) > 1 else 20

for errors, eta in [((3, -1, -1, -1), 1 / 100), ((-3, 1, 1, 1), 1 / 60)]:
    oracle = gc.MinibatchOracle([f"(x^2 - 1)^2 + 0.75x + ({z})x" for z in errors], [(-2, 2)])
    truth = np.exp(gc.log_mean_hitting_time(oracle, "p3", eta=eta, delta=0.1))
    estimates = [gc.splitting(oracle, "p3", eta=eta, delta=0.1, rng=seed) for seed in range(SEEDS)]
    covered = sum(low < truth < high for low, high in (estimate.confidence_interval() for estimate in estimates))
    ratios = np.array([estimate.mean for estimate in estimates]) / truth
    print(f"{errors}, 1/η = {1 / eta:.0f}: solver {truth:.3g}; covered {covered} of {SEEDS}; ", end="")
    print(f"estimate/solver {ratios.mean():.3f} ± {ratios.std():.3f}", flush=True)
