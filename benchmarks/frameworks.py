"""PyTorch and JAX through `batched=True`: a census, and SGD beside the framework's own loop over a vmapped gradient.

Everything runs on one core, in float64 and in processor seconds. Each framework's loop tests no goal, while gctutor
watches for one that is never reached. Give "torch" or "jax" to run only that one.
"""

import os
import sys
import time
import warnings

import numpy as np
from network import race

import gctutor as gc

RUNS, STEPS, ETA, SIGMA = 500, 200, 0.01, 1.0
BOX, START = [(-2, 2)] * 2, np.array([1.0, 0.0])

HIDDEN, SAMPLES = 16, 64  # of a tanh network with 49 parameters, trained with batch size 1
DATA = {"u": np.linspace(-2, 2, SAMPLES), "y": np.sin(2 * np.linspace(-2, 2, SAMPLES))}
WEIGHTS = np.random.default_rng(0).normal(size=3 * HIDDEN + 1) / 2


def wells(x):
    """Two minima and a saddle."""
    return (x[0] ** 2 - 1) ** 2 + x[0] / 4 + x[1] ** 2


def network_loss(library):
    def loss(w, u, y):
        slopes, offsets, weights = w[:-1].reshape(3, HIDDEN)
        return (weights @ library.tanh(slopes * u + offsets) + w[-1] - y) ** 2

    return loss


class Torch:
    name = "PyTorch"

    def __init__(self):
        import torch

        torch.set_num_threads(1)
        self.library, self.array = torch, torch.from_numpy
        self.vmap, self.grad, self.jacobian = torch.func.vmap, torch.func.grad, torch.func.jacrev

    def batched(self, function):
        return lambda x, **row: self.vmap(function)(self.array(x), *map(self.array, row.values()))


class Jax:
    name = "JAX"

    def __init__(self):
        import jax

        jax.config.update("jax_enable_x64", True)
        self.library, self.array, self.jit = jax.numpy, jax.numpy.asarray, jax.jit
        self.vmap, self.grad, self.jacobian = jax.vmap, jax.grad, jax.jacfwd

    def batched(self, function):
        return self.jit(self.vmap(function))


class UnjittedJax(Jax):
    name = "JAX without jit"

    def batched(self, function):
        return lambda x, **row: self.vmap(function)(self.array(x), *map(self.array, row.values()))


def census(framework, *, with_hessian):
    start = time.process_time()
    gradient = framework.grad(wells)
    hessian = framework.batched(framework.jacobian(gradient)) if with_hessian else None
    landscape = gc.Landscape(
        framework.batched(wells), BOX, gradient=framework.batched(gradient), hessian=hessian, batched=True
    )
    made = time.process_time()
    count = len(landscape.critical_components)
    print(f"{'With' if with_hessian else 'Without'} hessian=: made in {made - start:.1f} s, ", end="")
    print(f"and {count} critical points in {time.process_time() - made:.1f} s.")
    return landscape


def ours(oracle, start, **goal):
    def run(steps=STEPS):
        gc.hitting_times(oracle, start, eta=ETA, runs=RUNS, max_steps=steps, rng=0, workers=1, **goal)
        return RUNS * steps

    run(1)
    return run


def theirs(framework, direction, start):
    def run(steps=STEPS):
        x = framework.array(np.tile(start, (RUNS, 1)))
        for _ in range(steps):
            x = x - ETA * direction(x)
        np.asarray(x)  # which waits for JAX to finish
        return RUNS * steps

    run(1)
    return run


def measure(framework):
    print(f"\n{framework.name}")
    rng, array, loss = np.random.default_rng(0), framework.array, network_loss(framework.library)
    slopes, terms = framework.vmap(framework.grad(wells)), framework.vmap(framework.grad(loss))

    def noisy(x):
        return slopes(x) + array(SIGMA * rng.standard_normal(x.shape))

    def sampled(w):
        rows = rng.integers(SAMPLES, size=RUNS)
        return terms(w, array(DATA["u"][rows]), array(DATA["y"][rows]))

    own = theirs(framework, noisy, START)  # first, so that the framework's own start is not counted below
    landscape = census(framework, with_hessian=True)
    census(framework, with_hessian=False)
    race({"wells": ours(gc.GaussianOracle(landscape, SIGMA), START, delta=0.1), "its own loop": own}, 6)
    gradient, box = framework.batched(framework.grad(loss)), [(-3, 3)] * len(WEIGHTS)
    oracle = gc.MinibatchOracle.from_data(framework.batched(loss), DATA, box, gradient=gradient, batched=True)
    race(
        {
            "network": ours(oracle, WEIGHTS, until=lambda w: w[0] > 1e6),
            "its own loop": theirs(framework, sampled, WEIGHTS),
        },
        3,
    )


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # before JAX starts its threads
    warnings.simplefilter("ignore", gc.GCTutorWarning)  # no run finishes
    len(gc.landscapes.double_well().critical_components)  # which loads what any census needs
    for word, kind in [("torch", Torch), ("jax", Jax), ("jax", UnjittedJax)]:
        if word in (sys.argv[1:] or [word]):
            measure(kind())


if __name__ == "__main__":
    main()
