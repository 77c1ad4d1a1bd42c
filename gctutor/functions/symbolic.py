"""Terms of a minibatch, for oracles/minibatch.py, until it calls `term_gradients` itself."""

from typing import Any

import sympy

from gctutor.functions.calculus import term_gradients
from gctutor.functions.lowering import formula_calculus
from gctutor.functions.program import Program


def Formula(*fields: Any) -> tuple[Any, ...]:
    return fields


class Partial(sympy.Dummy):
    calculus: Any


class symbolic_calculus:
    def __init__(self, formula: tuple[Any, ...], *_setting: Any) -> None:
        calculus = formula_calculus(*formula)
        self.require_finite = calculus.require_finite
        self.partials = [Partial() for _ in range(calculus.dim)]
        self.coordinates: list[Any] = []
        self.parameters: list[Any] = []
        for partial in self.partials:
            partial.calculus = calculus

    def program(self, partials: list[Partial]) -> Program:
        return term_gradients([partial.calculus for partial in partials[:: len(self.partials)]])[1]
