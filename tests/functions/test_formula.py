import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gctutor as gc
from gctutor.functions.formula import infer_names

BOX = [(-2, 2), (-2, 2)]
POINTS = np.random.default_rng(0).uniform(-2, 2, (20, 2))
X, Y = POINTS.T


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x^2 + y**4", X**2 + Y**4),
        ("2x + 3(y+1)", 2 * X + 3 * (Y + 1)),
        ("xy + x y + x(y)", 3 * X * Y),
        ("x1^2 - x_2", X**2 - Y),
        ("x₁² + x₂", X**2 + Y),
        ("X^2 + SIN(Y)", X**2 + np.sin(Y)),
        ("f(x, y) = x - y", X - Y),
        ("z = x - y", X - Y),
        ("ln(1 + x^2) + log(2 + y^2)", np.log(1 + X**2) + np.log(2 + Y**2)),
        ("np.sin(np.pi*x) + math.cos(y)", np.sin(np.pi * X) + np.cos(Y)),
        ("e^x + e^-y^2", np.exp(X) + np.exp(-(Y**2))),
        ("2e^x + 2e-1y", 2 * np.exp(X) + 0.2 * Y),
        ("2·x⁴ − 3×y² + x⋅y", 2 * X**4 - 3 * Y**2 + X * Y),
        ("𝑥¹⁰ – 𝑦\u00a0+ ½x", X**10 - Y + X / 2),
        ("-x^2 + 2^-y", -(X**2) + 2**-Y),
        ("x*2^3^2/512", X),
        ("x^2y + 5y^2/4", X**2 * Y + 1.25 * Y**2),
        ("x/2/4 - -y", X / 8 + Y),
        ("sin^2(x) + cos(2πy)", np.sin(X) ** 2 + np.cos(2 * np.pi * Y)),
        ("[x + 1](y - 1)\r\n", (X + 1) * (Y - 1)),
        ("√(x^2 + 0.0001) + arctan(y)", np.sqrt(X**2 + 1e-4) + np.arctan(Y)),
        ("(x + 3)^1.5 + 1/(1 + y^2)", (X + 3) ** 1.5 + 1 / (1 + Y**2)),
    ],
)
def test_ordinary_forms(text, expected):
    np.testing.assert_allclose(gc.Landscape(text, BOX)(POINTS), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,5x^2", "decimal comma"),
        ("x[0]^2 + x[1]^2", "without brackets"),
        ("floor(x)", "jump"),
        ("max(x, y) + relu(y)", "kink"),
        ("x + q", "Unknown name 'q'"),
        ("sinn(x)", "Did you mean sin"),
        ("x + z", "dimension 2"),
        ("x4 + y", r"write x\^4"),
        ("x2 + y^2", "ambiguous"),
        ("abs(x)", "kink"),
        ("|x|", "kink"),
        ("sqrt(x^2)", "kink"),
        ("sqrt(x^2 + y^2)", "kink"),
        ("1/(x - 0.123)", "pole"),
        ("1/((x - 0.3)^2 + (y - 0.7)^2)", "pole"),
        ("tan(x)", "pole"),
        ("tan(x + pi/2)^2", "pole"),
        ("tan(pi/2 - x/2)", "pole"),
        ("1/tan(x + 3pi/2)", "pole"),
        ("sin(sqrt(x^2 + y^2))", "kink"),
        ("cos(1 + sqrt(x^2 + y^2))", "kink"),
        ("log(x)", "logarithm"),
        ("sqrt(x - 5)", "NaN"),
        ("exp(1000x^2)", "overflows"),
        ("3", "constant"),
        ("x - x", "constant"),
        ("", "empty"),
        ("(x + 1", "never closed"),
        ("x + 1)", "closes nothing"),
        ("x +", "stops"),
        ("x 2", "operator is missing"),
        ("1/2x", "ambiguous"),
        ("e^2x", "ambiguous"),
        ("eˣ", "ambiguous"),
        ("sin x", "brackets"),
        ("x/0", "divides by zero"),
        ("x + sqrt(-1)", "not a real number"),
        ("f(y, x) = x - y", "order"),
        ("9^9^9^9", "limit"),
        ("((x^99)^99)^99", "limit"),
        ("x + 1e999999999", "limit"),
        ("x + exp(exp(exp(9)))", "limit"),
        ("x + exp(999999999*log(9))", "limit"),
        ("(" * 50 + "x" + ")" * 50, "nested"),
        ("x+" * 4000 + "x", "limit"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(gc.GCTutorError, match=cause):
        landscape = gc.Landscape(text, BOX)
        assert cause == "kink" and landscape.critical_components


def test_a_parameter_can_make_a_pole():
    with pytest.raises(gc.GCTutorError, match="pole"):
        gc.Landscape("(x - 0.3)^a + y^2", BOX, {"a": 2}).with_params(a=-2)


def test_the_caret_points_at_the_place_as_typed():
    with pytest.raises(gc.GCTutorError) as error:
        gc.Landscape("x⁴ − w + y²", BOX)
    *_, formula, caret = str(error.value).splitlines()
    assert formula[caret.index("^")] == "w"


def test_python_is_never_executed(tmp_path):
    witness = tmp_path / "witness"
    code = f"open({str(witness)!r}, 'w')"
    for arguments in [(code, BOX), ("x.__class__", BOX), ("x", BOX, {code: 1})]:
        with pytest.raises(gc.GCTutorError):
            gc.Landscape(*arguments)
    assert not witness.exists()


def test_parameters_may_have_any_name():
    landscape = gc.Landscape("lambda*x + E y + σ + v0 + ax", BOX, {"lambda": 2, "E": 3, "σ": 4, "v0": 5, "a": 6})
    np.testing.assert_allclose(landscape(POINTS), 8 * X + 3 * Y + 9)


def test_names_are_inferred_for_the_lab():
    assert infer_names("(x^2 - 1)^2 + ax + depth*y^2") == (2, ["a", "depth"])
    assert infer_names("x^2 + b", ["a", "b"]) == (1, ["b"])


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("x^2 + y2", r"missing in y2.*write y\^2.*2\*y.*is x2"),
        (r"\frac{x^2}{2} + y2", r"write y\^2"),
        ("x^2 + 3xy2", r"write xy\^2"),
        ("x4 - 2x^2 + y^2", r"(?i)write x\^4"),
        ("x^2 + x500", "x500 is not a coordinate"),
    ],
)
def test_a_digit_after_a_coordinate_is_explained_with_or_without_a_box(text, advice):
    for read in (infer_names, lambda text: gc.Landscape(text, BOX)):
        with pytest.raises(gc.GCTutorError, match=advice) as error:
            read(text)
        assert "dimension 200" not in str(error.value)


PIECES = [*"xy()+-*/^,.=e2 9²−", "sin(", "exp(", "log(", "sqrt(", "0.5", "99", "pi", "x1"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text(max_size=20))
def test_any_text_gives_a_finite_landscape_or_our_own_error(text):
    try:
        landscape = gc.Landscape(text, BOX)
    except gc.GCTutorError as error:
        assert str(error)
    else:
        assert np.isfinite(landscape(POINTS)).all()


TREES = st.recursive(
    st.sampled_from([("x", X), ("y", Y), ("2", 2.0), ("0.3", 0.3)]),
    lambda inner: st.one_of(
        st.tuples(inner, inner).map(lambda p: (f"({p[0][0]}) - ({p[1][0]})", p[0][1] - p[1][1])),
        st.tuples(inner, inner).map(lambda p: (f"({p[0][0]})({p[1][0]})", p[0][1] * p[1][1])),
        inner.map(lambda p: (f"-({p[0]})^2", -(p[1] ** 2))),
        inner.map(lambda p: (f"tanh({p[0]})", np.tanh(p[1]))),
    ),
    max_leaves=6,
)


@given(TREES)
def test_random_formulas_agree_with_numpy(tree):
    text, values = tree
    np.testing.assert_allclose(gc.Landscape(f"{text} + sin(x)", BOX)(POINTS), values + np.sin(X), rtol=1e-9, atol=1e-9)
