"""The convergence theorems."""

from typing import Any

import numpy as np

from gctutor.exercises.marking import compare, exercise, numbers, require
from gctutor.landscapes.examples import chain_of_wells, three_hump_camel
from gctutor.oracles.gaussian import GaussianOracle
from gctutor.theory.transitions import transition_graph


@exercise("07-sandwich")
def sandwich(answer: Any) -> str:
    right = np.log(1e4) / 0.001
    mistakes = [(4 / 0.001, "Use the natural logarithm of 10⁴."), (1 / right, "That is η. Give 1/η.")]
    compare(answer, right, mistakes, "Solve 10⁴ ≤ exp(ε/η) for 1/η.")
    return "Only from there on is the constant swallowed by exp(ε/η)."


@exercise("07-from-x")
def from_x(answer: Any) -> str:
    trap = transition_graph(GaussianOracle(chain_of_wells([5, 4]), 2**0.5)).energy("p3")
    mistakes = [
        (0, "That is Theorem 2's exponent. The mean also counts the few runs that go over the pass."),
        (trap, "That is the trap's energy. Take off the cost of getting there."),
        (trap + 1, "The cost of getting there makes the trap less likely, so it is subtracted."),
    ]
    compare(answer, trap - 1, mistakes, "Use E(Q|x) = E(Q|trap) − B(x, trap).")
    return "A share exp(−1/η) of the runs take exp(4/η) steps."


@exercise("07-slope")
def slope(answer: Any) -> str:
    ratio = float(numbers(answer)) / transition_graph(GaussianOracle(three_hump_camel(), 50)).energy("p3")
    advice = "Take a slope, remove the factor 1/η first, and use 1/η of 5,000 or more."
    require(abs(ratio - 1) <= 0.01, f"That is {ratio:.3f} times the exponent. {advice}")
    return f"That is {ratio:.3f} times the exponent that the forests give."


@exercise("07-gap")
def gap(answer: Any) -> str:
    camel, start = three_hump_camel(), numbers(answer, (2,))
    require(camel.basin(start) == "p1", "Theorem 2's exponent is zero only in the basin of p1.")
    graph = transition_graph(GaussianOracle(camel, 50))
    share = graph.energy_from(start) / graph.energy("p3")
    require(share >= 0.9, f"E(Q|x) is only {share:.0%} of E(Q|p3) there. Go nearer to the pass.")
    return f"E(Q|x) is {share:.0%} of E(Q|p3), although the flow leads straight to the goal."
