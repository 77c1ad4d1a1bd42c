"""Landscapes and oracles."""

from typing import Any

import numpy as np

from gctutor.exercises.marking import choose, compare, exercise, instance, require
from gctutor.landscapes.examples import double_well
from gctutor.landscapes.landscape import Landscape
from gctutor.oracles.gaussian import GaussianOracle
from gctutor.theory.assumptions import assumptions


@exercise("02-stable")
def stable(answer: Any) -> str:
    beta = 1 + 4
    mistakes = [
        (1 / beta, "Past 1/β a step overshoots, but it still shrinks the error. Where does it start to grow it?"),
        (beta, "That is β. Now turn it into a step size."),
        (2 / 3, "f'' = 1 − 4 cos 2x. How large can that get when the cosine is −1?"),
    ]
    compare(answer, 2 / beta, mistakes, "Find the largest value β of f''. Stability needs |1 − ηβ| < 1.")
    return "β = 5, so any η below 2/5 is stable everywhere."


@exercise("02-diagnose")
def diagnose(answer: Any) -> str:
    mistakes = {
        "1a": "It does grow without bound, like |x|.",
        "1c": "Its curvature is (1 + x²)^(−3/2), which is at most 1.",
        "1d": "Its only critical point is x = 0.",
    }
    choose(answer, "1b", mistakes)
    return "The slope never exceeds 1."


@exercise("02-radius")
def radius(answer: Any) -> str:
    f = double_well()
    out, back = (np.abs(f.gradient(np.linspace(f[well].point, f["p2"].point, 999))).max() for well in ("p3", "p1"))
    mistakes = [
        (back, "That is the steepest slope out of the left-hand well."),
        ((out + back) / 2, "You have left out the tilt x/4."),
        (f["p2"].value - f["p3"].value, "That is the height of the barrier. Bounded noise is stopped by its slope."),
    ]
    compare(answer, out, mistakes, "Find the largest |f'| between the right-hand well and the top of the hill.")
    return "With any smaller radius, the mean time is infinite."


@exercise("02-design")
def design(answer: Any) -> str:
    mine = instance(answer, Landscape, "a gc.Landscape")
    require(mine.dim == 2, "The landscape should have two dimensions.")
    for finding in list(assumptions(GaussianOracle(mine, 1)))[:4]:
        require(finding.verdict == "holds", f"Assumption {finding.label} ({finding.statement}): {finding.evidence}.")
    minima = sum(c.kind == "minimum" for c in mine.critical_components)
    require(minima > len(mine.global_minima), "All its minima are global. Add a well, or tilt the landscape.")
    return "It has a trap, and the theorems apply to it as they stand."
