"""Minibatch SGD."""

from itertools import product
from typing import Any

import numpy as np

from gctutor.exercises.marking import compare, exercise, instance, require
from gctutor.landscapes.examples import double_well
from gctutor.oracles.gaussian import GaussianOracle
from gctutor.oracles.minibatch import MinibatchOracle
from gctutor.theory.bounds import spurious_minima
from gctutor.theory.transitions import transition_graph

_DATA = np.array([(-2.5, -1.9, -1.2, -1.0, -0.4, 0.9, 1.1, 2.8), (1, -1, -1, -1, -1, -1, -1, 1)])


@exercise("09-batch")
def batch(answer: Any) -> str:
    mistakes = [
        (0.05 / 4, "That is the wrong way. A larger batch has less noise, so it needs a larger step."),
        (0.05 * 2, "The noise's size falls like 1/√b, but the exponent depends on its variance."),
    ]
    compare(answer, 0.05 * 8 / 2, mistakes, "Keep b/η the same.")
    return "b/η is 40 in both cases."


@exercise("09-impossible")
def uphill(answer: Any) -> str:
    right = np.mean([sum(drawn) < 0 for drawn in product((-0.5, 1, 2, 5.5), repeat=4)])
    mistakes = [
        (1 / 4, "That is for a batch of one."),
        (1 / 256, "That is four draws of −0.5. One more kind of batch has a negative mean."),
        (0, "The mean of all four is positive, but a batch is drawn with replacement."),
    ]
    compare(answer, right, mistakes, "Count the batches, out of 256, whose average slope is negative.")
    return "Against 1/4 for a single sample."


@exercise("09-variance")
def variance(answer: Any) -> str:
    f = double_well(tilt=0.75)
    coin = MinibatchOracle([f"{f.formula} + ({sign})*sqrt(3)*x" for sign in (1, -1)], f.box, params=f.params)
    right, gaussian = (transition_graph(noise).energy("p3") for noise in (coin, GaussianOracle(f, 3**0.5)))
    mistakes = [(gaussian, "That is the Gaussian's exponent. Even without skew, the coin has other tails.")]
    compare(answer, right, mistakes, "Build the oracle with finite_sum, and ask its transition graph for energy('p3').")
    return f"{right / gaussian - 1:.0%} above the Gaussian's."


@exercise("09-data")
def data(answer: Any) -> str:
    landscape = instance(answer, MinibatchOracle, "a gc.MinibatchOracle").landscape
    columns = [landscape.data.get(name, ()) for name in "ut"]
    same = dict(landscape.params) == {"r": 0.03} and all(len(column) == 8 for column in columns)
    require(same, "Keep the loss, r = 0.03 and the eight samples, in the columns u and t.")
    require((np.array(columns) != _DATA).any(axis=0).sum() <= 1, "You have changed more than one sample.")
    require(not spurious_minima(landscape), "There is still a spurious minimum. Which sample is it trying to fit?")
    return "No trap is left, so the exponent is zero."
