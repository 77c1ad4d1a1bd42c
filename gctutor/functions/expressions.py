"""The chosen term of a minibatch, for oracles/minibatch.py, until it calls `term_gradients` itself."""

from typing import Any

from gctutor.functions.calculus import term_gradients
from gctutor.functions.program import TapeProgram, machine_code

_compile = machine_code


class _StandsForTapeProgram(type):
    def __setattr__(cls, name: str, value: Any) -> None:
        setattr(TapeProgram, name, value)

    def __call__(cls, chosen: list[Any], *_symbols: Any) -> Any:
        return term_gradients([piece.expr.calculus for piece in chosen[0].args[:-1]])[0]


class _Program(metaclass=_StandsForTapeProgram):
    compile = TapeProgram.compile


ExpressionProgram: Any = _Program
