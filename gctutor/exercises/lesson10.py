"""Beyond the exponent."""

from typing import Any

import numpy as np

from gctutor.exercises.marking import compare, exercise, numbers, require
from gctutor.landscapes.examples import styblinski_tang
from gctutor.oracles.gaussian import GaussianOracle
from gctutor.theory.kramers import log_kramers_time


@exercise("10-kramers")
def kramers(answer: Any) -> str:
    eta, prefactor = 0.01, 2 * np.pi / np.sqrt(8 * 2)
    exponential = np.exp(1 / (eta * 20 / 2))
    mistakes = [
        (prefactor * exponential, "That is the flow time. Divide by η to count steps."),
        (exponential / eta, "The prefactor 2π/√(f''(m)|f''(s)|) is missing."),
        (prefactor * np.sqrt(exponential) / eta, "The temperature is ησ²/2, and not ησ²."),
        (1 / (prefactor * exponential), "That is the rate. The mean time is one over it."),
    ]
    compare(answer, prefactor * exponential / eta, mistakes, "The number of steps is 1/(ηk).")
    return "About three and a half million steps, where exp(E/η) alone is 22,000."


@exercise("10-median")
def median(answer: Any) -> str:
    mistakes = [(1000, "A few very long waits pull the mean up, so the median is below the mean.")]
    compare(answer, 1000 * np.log(2), mistakes, "Solve exp(−n/1000) = 1/2.")
    return "Even for one well, most runs are quicker than the mean."


@exercise("10-mixture")
def mixture(answer: Any) -> str:
    mistakes = [
        (100, "You still pay 100 steps for each trapped run that you abandon."),
        (110, "The second try can be trapped too, and the third."),
        (100_090, "That is the mean without restarts."),
    ]
    compare(answer, 100 / 0.9, mistakes, "Each try costs 100 steps, and succeeds nine times in ten.", rtol=0.004)
    return "Restarting has made it nine hundred times quicker."


@exercise("10-rare")
def rare(answer: Any) -> str:
    steps = np.exp(log_kramers_time(GaussianOracle(styblinski_tang(4), 50), "p81", eta=0.001))
    ratio = float(numbers(answer)) / steps
    require(2 / 3 <= ratio <= 3 / 2, "Give the number of steps, not its logarithm. Use Eyring–Kramers or splitting.")
    return f"The Eyring–Kramers law gives {steps:.2g} steps."
