"""Functions written in NumPy: a tanh network beside JAX, and the camel beside its typed formula.

Everything runs on one core and in float64. The network has 49 parameters, and takes 500 runs with batch size 1.
JAX tests no goal, while gctutor watches for one that is never reached.
"""

import os
import time
import warnings
from collections import defaultdict

import numpy as np

import gctutor as gc

HIDDEN, SAMPLES, RUNS, STEPS, ETA = 16, 64, 500, 20_000, 0.01
INPUTS = np.linspace(-2, 2, SAMPLES)
LABELS = np.sin(2 * INPUTS)
START = np.random.default_rng(0).normal(size=3 * HIDDEN + 1) / 2


def network_loss(library):
    def loss(w, u, y):
        slopes, offsets, weights = w[:-1].reshape(3, HIDDEN)
        return (weights @ library.tanh(slopes * u + offsets) + w[-1] - y) ** 2

    return loss


def gctutor_contender():
    oracle = gc.MinibatchOracle.from_data(network_loss(np), {"u": INPUTS, "y": LABELS}, [(-3, 3)] * len(START))

    def run(steps=STEPS):
        gc.hitting_times(oracle, START, eta=ETA, until=gc.Below(-1), runs=RUNS, max_steps=steps, rng=0, workers=1)
        return RUNS * steps

    run(1)
    return run


def jax_contender():
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    gradients = jax.vmap(jax.grad(network_loss(jnp)))
    inputs, labels = jnp.asarray(INPUTS), jnp.asarray(LABELS)

    @jax.jit
    def stretch(key, w):
        def step(w, rows):
            return w - ETA * gradients(w, inputs[rows], labels[rows]), None

        return jax.lax.scan(step, w, jax.random.randint(key, (1000, RUNS), 0, SAMPLES))[0]

    def run(steps=STEPS):
        w = jnp.tile(START, (RUNS, 1))
        for key in jax.random.split(jax.random.key(0), steps // 1000):
            w = stretch(key, w)
        w.block_until_ready()
        return RUNS * steps

    run(1000)
    return run


def camel(point):
    x, y = point
    return 2 * x**6 / 13 + x**5 / 8 - 91 * x**4 / 64 - x**3 / 2 + 21 * x**2 / 8 + x * y + 5 * y**2 / 4


def camel_contender(landscape):
    oracle = gc.GaussianOracle(landscape, 50.0)

    def run(runs=RUNS):
        return gc.hitting_times(oracle, "p3", eta=1 / 1400, delta=0.1, runs=runs, rng=0, workers=1).times.sum()

    run(1)
    return run


def race(contenders, turns):
    """Contenders take turns, and each keeps its best round, so that a busy spell on the machine favours none."""
    rates = defaultdict(list)
    for _ in range(turns):
        for name, job in contenders.items():
            start = time.process_time()
            rates[name].append(job() / (time.process_time() - start) / 1e6)
    ours = max(next(iter(rates.values())))
    for name, found in rates.items():
        print(f"{name:20} best {max(found):6.2f}, median {np.median(found):6.2f} M steps/s; ", end="")
        print(f"the first is {ours / max(found):.2f}x")


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # before JAX starts its threads
    warnings.simplefilter("ignore", gc.GCTutorWarning)  # no run of the network finishes
    typed = gc.landscapes.three_hump_camel()
    formula = camel_contender(typed)  # which loads the kernel, so that it is not counted below
    start = time.process_time()
    network = gctutor_contender()
    print(f"The network was traced, checked and compiled in {time.process_time() - start:.1f} s.")
    race({"network": network, "network in JAX": jax_contender()}, 3)
    race({"camel in NumPy": camel_contender(gc.Landscape(camel, typed.box)), "camel as a formula": formula}, 8)


if __name__ == "__main__":
    main()
