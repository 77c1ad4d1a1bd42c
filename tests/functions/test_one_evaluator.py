"""A formula and the same function in NumPy become tapes, and are differentiated and judged alike."""

import numpy as np
import pytest
import scipy.special
import sympy

import gctutor as gc
from gctutor.functions.calculus import term_gradients
from gctutor.functions.formula import formula_calculus, read

LINE, PLANE = [(-2, 2)], [(-2, 2.5), (-2, 2.5)]
NONE = np.empty(0)


def both(text, box):
    """The text, which is also Python, as a formula and as NumPy code."""
    names = {**vars(np), "sigmoid": scipy.special.expit, "relu": lambda u: np.maximum(u, 0)}
    code = eval(f"lambda point: (lambda x, y=0: {text})(*point)", names)
    return [lambda source=source: gc.Landscape(source, box) for source in (text, code)]


def exact_derivatives(text, x):
    """In 400 digits, so that neither overflow nor cancellation matters."""
    f = sympy.sympify(text, {"sigmoid": lambda u: 1 / (1 + sympy.exp(-u))}, rational=True)
    return [float(f.diff("x", order).subs("x", sympy.Float(x, 400))) for order in range(3)]


@pytest.mark.parametrize(
    "text",
    [
        "log(1 + exp(200*x))/200",
        "log(1 + exp(1000*x))/1000",
        "log(2 + 3*exp(200*x) + x**2)",
        "log(exp(200*x) + exp(-200*x) + exp(x))",
        "log(cosh(300*x))",
        "1/(1 + exp(-1000*x)) + x**2",
        "exp(200*x)/(1 + exp(200*x)) + x**2",
        "x*exp(200*x)/(3 + exp(200*x))",
        "(1 + exp(200*x))**0.005",
        "log(1 + sqrt(1 + exp(300*x)))",
        "-log(1 - sigmoid(50*x)) - log(sigmoid(60*x))",
        "-log(1 - 1/(1 + exp(-50*x)))",
    ],
)
def test_derivatives_are_right_where_a_naive_chain_rule_overflows(text):
    for make in both(text, LINE):
        f = make()
        for x in (-1.9, -0.01, 0.003, 1.9):
            found = [f(x).item(), f.gradient(x).item(), f.hessian(x).item()]
            assert found == pytest.approx(exact_derivatives(text, x), rel=1e-9, abs=1e-9)


def test_the_curvature_of_a_soft_hinge_vanishes_far_from_its_corner():
    for make in both("log(1 + exp(200*x))/200", LINE):
        assert make().hessian(1.9).item() == pytest.approx(200 * np.exp(-380), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y + 1/(x - 0.123)**2", r"division by zero\) near \(0.123, .*where x(\[0\])? - 0.123 = 0"),
        ("log((x - 1)**2 + y**2)", r"logarithm of zero\) near \(1, .*where .*\(x(\[0\])? - 1\)(\^|\*\*)2 = 0"),
        ("tan(x) + y", r"pole .*where cos\(x(\[0\])?\) = 0"),
        ("y**2 + abs(x - y)", r"kink .*where x(\[0\])? - (y|x\[1\]) = 0"),
        ("y**2 + abs(x - 0.1)**1.5", "kink"),
        ("((x - 0.1)**2 + y**2)**0.75", "kink"),
        ("y**2 + sqrt(x + 2)", "kink"),
    ],
)
def test_a_singularity_is_refused_by_name(text, message):
    for make in both(text, PLANE):
        with pytest.raises(gc.GCTutorError, match=message):
            _ = make().critical_components


def test_a_message_uses_the_names_that_were_typed():
    with pytest.raises(gc.GCTutorError, match=r"where -?a \+ u\*w2 = 0"):
        gc.Landscape("w1^2 + 1/(u*w2 - a)", PLANE, {"a": 1}, data={"u": [1, 2]})


@pytest.mark.parametrize(
    ("text", "minimum"),
    [
        ("relu(x - 1)**2 + (x - 2)**2 + y**2", 1.5),
        ("abs(x)**3/3 - x + y**2", 1),
        ("x*abs(x)/4 + (x - 1)**2 + y**2", 0.8),
        ("(x + 2)**1.5 - 1.5*x + y**2", -1),
        ("y**2 - cos(sqrt(x**2 + y**2)/2)", 0),
    ],
)
def test_smooth_functions_built_from_rough_parts_have_a_census(text, minimum):
    for make in both(text, PLANE):
        assert make().global_minima[0].point == pytest.approx([minimum, 0], abs=1e-9)


@pytest.mark.parametrize(("a", "curvature"), [(2, 2), (3, 0), (4, 0), (1, 0), (0, 0)])
def test_a_whole_exponent_may_be_a_parameter(a, curvature):
    for source in ("x^a + x^6", lambda x, a: x[0] ** a + x[0] ** 6):
        f = gc.Landscape(source, LINE, {"a": a})
        assert (f.gradient(0.0).item(), f.hessian(0.0).item()) == (a == 1, curvature)
        assert f.hessian(-1.5).item() == pytest.approx(a * (a - 1) * (-1.5) ** (a - 2) + 30 * 1.5**4)
        lowest = {3: -(0.5 ** (1 / 3)), 1: -((1 / 6) ** 0.2)}.get(a, 0)
        assert f.global_minima[0].point == pytest.approx([lowest], abs=1e-3)


def test_a_fractional_exponent_may_be_a_parameter():
    assert gc.Landscape("(x^2 + y^2)^a", PLANE, {"a": 0.5}).gradient([0, 0]).tolist() == [0, 0]
    hinge = gc.Landscape("(1 + exp(200x))^a", LINE, {"a": 0.005})
    assert hinge.hessian(1.9).item() == pytest.approx(np.exp(1.9))


def test_a_narrow_well_written_with_a_distance_has_no_kink():
    for make in both("x**2 + y**2 - exp(-(sqrt((x - 0.3)**2 + y**2)/1e-5)**2)", PLANE):
        assert make().critical_components


def test_a_large_model_may_normalise_its_weights():
    f = gc.Landscape(lambda w: w[0] / np.linalg.norm(w), [(-1, 1.3)] * 10)
    assert f.gradient(np.eye(10)[1]) == pytest.approx(np.eye(10)[0])


def test_one_pole_among_many_divisions_is_found():
    terms = [f"1/(x{i} + 3)" for i in range(1, 101)]
    terms[57] = "1/((x58 - 1)^2 + (x3 + 1)^2)"
    with pytest.raises(gc.GCTutorError, match="x58 - 1"):
        gc.Landscape(" + ".join(terms), LINE * 100)


def test_a_mean_over_rows_is_the_same_for_one_point_and_for_many():
    rng = np.random.default_rng(0)
    u, v, x = rng.normal(size=60), rng.normal(size=60), rng.normal(size=(500, 2))
    f = gc.Landscape("(sin(a*x) - y*cos(u))^2 + v*exp(a) + y", PLANE, {"a": 2}, data={"u": u, "v": v})
    errors = np.sin(2 * x[:, :1]) - x[:, 1:] * np.cos(u)
    np.testing.assert_allclose(f(x), (errors**2 + v * np.exp(2)).mean(axis=1) + x[:, 1], atol=1e-13)
    np.testing.assert_array_equal(f.hessian(x)[:9], [f.hessian(point) for point in x[:9]])


def test_a_chosen_term_has_its_own_gradient_and_terms_of_one_form_share_their_work():
    x = np.random.default_rng(1).normal(size=(5, 2))
    alike = [f"(x*sin({k + 0.5}y) - {k + 2})^2" for k in range(30)]
    for texts in (["x^3", "y", "sin(x*y)", "exp(x) + y^4", "x^5", *alike[:2]], alike):
        terms = [formula_calculus(read(text, 2), ()) for text in texts]
        chosen, every = term_gradients(terms)
        expected = np.stack([term.gradient(x, NONE) for term in terms], axis=1)
        np.testing.assert_array_equal(chosen.by_row(x, NONE, np.arange(len(texts))[:, None]), expected)
        np.testing.assert_array_equal(every(x, NONE).reshape(expected.shape), expected)
    assert chosen.cost < every.cost / 3
