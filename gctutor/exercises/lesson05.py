"""The transition graph."""

from typing import Any

from gctutor.exercises.marking import compare, exercise, instance, numbers, require
from gctutor.landscapes.examples import three_hump_camel
from gctutor.oracles.base import Oracle
from gctutor.oracles.gaussian import GaussianOracle
from gctutor.theory.transitions import transition_graph


@exercise("05-across")
def across(answer: Any) -> str:
    unit = 2 / 5**2
    mistakes = [
        (unit * 1.5, "That is the higher pass alone. Costs add, and there are two barriers to cross."),
        (unit, "That gets SGD to a neighbouring well. The opposite one is two hops away."),
        (0, "The two wells are equally deep, but a descent gives nothing back."),
    ]
    compare(answer, unit * (1 + 1.5), mistakes, "Add 2 × rise / σ² over the climbs of a route from p9 to p1.")
    return "Round by two passes, or over the peak: the cost is the same."


@exercise("05-tie")
def tie(answer: Any) -> str:
    mistakes = [
        (25 / 1.5, "The higher barrier needs more noise, not less."),
        (25 * 1.5**2, "The cost is inversely proportional to the variance itself."),
        ((25 * 1.5) ** 0.5, "That is the standard deviation. Give the variance."),
    ]
    compare(answer, 25 * 1.5, mistakes, "Solve 2 × 1/25 = 2 × 1.5/variance.")
    return "Above this variance, the higher pass is the cheaper."


@exercise("05-measure")
def measure(answer: Any) -> str:
    estimate = float(numbers(answer))
    cost = transition_graph(GaussianOracle(three_hump_camel(), 50)).cost("p5", "p3")
    require(estimate > 0, "A cost is positive: it is minus the slope of ln(rate) against 1/η.")
    require(
        abs(estimate / cost - 1) <= 0.15,
        f"That is {estimate / cost:.2f} times the cost. Use the ratio of two rates, at 1/η of 1,000 or more.",
    )
    return f"The theory's cost is {cost:.5f}."


@exercise("05-persuade")
def persuade(answer: Any) -> str:
    oracle, camel = instance(answer, Oracle, "an oracle"), three_hump_camel()
    require(oracle.landscape == camel, "Keep the camel as it is, and change only the noise.")
    graph = transition_graph(oracle)
    left, right = graph.cost("p3", "p2"), graph.cost("p3", "p4")
    costs = f"p2 costs {left:.3g} and p4 costs {right:.3g}"
    require(left < right, f"{costs}. The noise has to help more on the way left than on the way right.")
    return f"Now {costs}."
