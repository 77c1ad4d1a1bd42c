"""Logarithms and quotients of exponentials, against SymPy's derivatives in 400 digits."""

import mpmath
import numpy as np
import pytest
import sympy

import gctutor as gc
from gctutor.functions.derivatives import gradient
from gctutor.functions.overflow import shifted
from gctutor.functions.program import TapeProgram
from gctutor.functions.tape import Tape

X = sympy.Symbol("x")
POINTS = np.array([-1.9, -1, -0.16, -0.01, 0, 0.003, 0.161, 1, 1.9])
FORMULAS = [
    "log(1 + exp(200*x))/200",
    "log(2 + 3*exp(900*x))",
    "log(1 + exp(500*x) + exp(100*x))",
    "log(1 + x**2*exp(500*x))",
    "log(cosh(500*x))",
    "log(1 + 2**(900*x))",
    "log(exp(-900*(x - 1)**2)/3 + exp(-900*(x + 1)**2))",
    "log(exp(500*x)/(exp(500*x) + exp(x) + 1))",
    "exp(500*x)/(exp(500*x) + exp(100*x) + 1)",
    "(exp(500*x) - exp(-500*x))/(exp(500*x) + exp(-500*x))",
    "exp(200*x)/(1 + exp(200*x))**2",
    "1/cosh(200*x)**2",
    "x/(2 + exp(-500*x))",
    "1/sqrt(1 + exp(500*x))",
    "log(3/(1 + exp(-500*x))**2)",
]


def exact(formula):
    derivatives = sympy.lambdify(X, [sympy.sympify(formula).diff(X, order) for order in range(3)], "mpmath")
    with mpmath.workdps(400):
        return np.array([derivatives(mpmath.mpf(x)) for x in POINTS], float).T


@pytest.mark.parametrize("formula", FORMULAS)
def test_nothing_overflows_on_the_way_to_a_finite_result(formula):
    code = eval(f"lambda point: (lambda x: {formula})(point[0])", {**vars(np), "__name__": __name__})
    expected = exact(formula)
    for source in (formula, code):
        f = gc.Landscape(source, [(-2, 2)])
        found = f(POINTS), f.gradient(POINTS)[:, 0], f.hessian(POINTS)[:, 0, 0]
        for order in range(3):  # each derivative multiplies rounding by the factor in the exponent
            np.testing.assert_allclose(found[order], expected[order], rtol=1e-11, atol=1e-14 * 2000**order)


def test_a_result_that_does_overflow_is_still_refused():
    with pytest.raises(gc.GCTutorError, match="overflows"):
        gc.Landscape("exp(900x)/(2 + exp(x))", [(-2, 2)])


def test_a_steep_mixture_has_its_census():
    """Each well is a parabola, and the pass is where the two are equal, to within the width of its rounding."""
    f = gc.Landscape("-log(exp(-900(x - 1)^2) + exp(-900(x + 1)^2 + 90))/900", [(-3, 3)])
    np.testing.assert_allclose([c.point[0] for c in f.critical_components], [-1, 0.025, 1], atol=1e-4)


def random_expression(rng, t, depth):
    if depth == 0:
        return t.leaf("input", rng.integers(2)) if rng.random() < 0.7 else t.number(rng.choice([-1, 0.5, 2]))
    a, b = random_expression(rng, t, depth - 1), random_expression(rng, t, rng.integers(depth))
    op = rng.choice(["add", "sub", "mul", "div", "select", "pow", "exponential", "exponential", "outer"])
    if op == "select":
        return t(op, t("lt", t.leaf("input", 0), t.number(0.3)), a, b)
    if op == "pow":
        return t.power(a, t.number(rng.choice([2, 3, -1, 0.5, 1.5])))
    if op == "exponential":
        return t("mul", a, t(rng.choice(["exp", "expm1", "cosh", "sinh", "sigmoid"]), t("sin", b)))
    return t(rng.choice(["log", "log1p", "log2", "neg"]), a) if op == "outer" else t(op, a, b)


def test_the_shift_changes_no_ordinary_value_or_slope():
    rng, changed = np.random.default_rng(0), 0
    points = np.vstack([rng.uniform(-2, 2, (20, 2)), [[0, 0], [0, 1], [1, 0]]])
    for _ in range(300):
        tape = Tape()
        output = random_expression(rng, tape, 5)
        programs = []
        for t, node in [(tape, output), shifted(tape, output)]:
            programs.append(TapeProgram(t, [node, *gradient(t, node, [t.leaf("input", i) for i in range(2)])], 2))
        plain, safe = (program(points, np.empty(0)) for program in programs)
        nudged = programs[0](points + 1e-13, np.empty(0))
        is_steady = (np.isfinite(plain) & np.isclose(plain, nudged, rtol=1e-9, atol=1e-9)).all(axis=1)
        np.testing.assert_allclose(safe[is_steady], plain[is_steady], rtol=1e-7, atol=1e-7)
        changed += programs[0].operations != programs[1].operations
    assert changed > 50
