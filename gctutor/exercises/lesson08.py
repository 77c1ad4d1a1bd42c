"""What makes a landscape hard."""

from itertools import permutations
from typing import Any

from gctutor.exercises.marking import compare, exercise, numbers, require
from gctutor.landscapes.examples import chain_of_wells, styblinski_tang
from gctutor.oracles.gaussian import GaussianOracle
from gctutor.theory.bounds import depth_bound
from gctutor.theory.transitions import transition_graph


@exercise("08-bound")
def bound(answer: Any) -> str:
    mistakes = [
        (1, "That is the true exponent. The bound looks at every spurious minimum, wherever it is."),
        (6, "The deepest well is the target, and needs no path."),
        (7, "A path's depth is its largest rise, and not the sum of its rises."),
    ]
    right = depth_bound(GaussianOracle(chain_of_wells([1, 6, 2, 5]), 2**0.5)).value
    compare(answer, right, mistakes, "Find the depth of the path from each spurious minimum, and take the largest.")
    return "Five times the true exponent."


@exercise("08-order")
def order(answer: Any) -> str:
    depths = numbers(answer, (4,)).tolist()
    require(sorted(depths) == [1, 2, 4, 5], "Give the depths 1, 2, 4 and 5 in some order.")
    require(depths[1] != 5, "The second well is then the goal, and the exponent is zero.")
    energy = transition_graph(GaussianOracle(chain_of_wells(depths), 2**0.5)).energy("p3")
    # On a line, SGD visits exactly the wells on its own side of the goal.
    best = min(max(d[1:] if d[0] == 5 else d[: d.index(5)]) for d in permutations(depths) if d[1] != 5)
    require(energy < best + 1e-6, f"Your exponent is {energy:.3g}. Hide the deep trap where SGD will not go.")
    return f"The exponent is {energy:.3g}: the deep trap lies beyond the goal."


@exercise("08-power")
def power(answer: Any) -> str:
    mistakes = [(1 / (5 * 0.005), "A factor 2 is missing."), (2 / 5, "The time is exp(cost/η): divide by η too.")]
    compare(answer, 2 / (5 * 0.005), mistakes, "The time is about (1 + κD/a) to the power 2/(κη).")
    return "Doubling the depth multiplies the time by 2⁸⁰."


@exercise("08-dimension")
def dimension(answer: Any) -> str:
    one = transition_graph(GaussianOracle(styblinski_tang(1), 50)).energy("p3")
    mistakes = [(6 * one, "That is the cost of all six crossings together. SGD can cross one coordinate at a time.")]
    compare(answer, one, mistakes, "Each coordinate is a double well of its own, with the cost 2 × 25.225/σ².")
    return "The same as in one dimension."
