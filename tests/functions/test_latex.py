import numpy as np
import pytest
import sympy
from numpy import cos, e, exp, pi, sin, sqrt

import gctutor as gc
from gctutor.functions.formula import infer_names

P = np.random.default_rng(0).uniform(-2, 2, (12, 4))
X, Y, I = P[:, 0], P[:, 1], np.arange(1, 5)  # noqa: E741
W = 1 + (P - 1) / 4
PARAMS = {"A": 10, "m": 10, "alpha": 0.5, "λ": 3, "a_1": 2}


def total(terms):
    return terms.sum(axis=1)


ACKLEY = -20 * exp(-0.2 * sqrt(total(P**2) / 4)) - exp(total(cos(2 * pi * P)) / 4) + 20 + e
ANY_DIMENSION = {
    r"{\displaystyle f(\mathbf {x} )=An+\sum _{i=1}^{n}\left[x_{i}^{2}-A\cos(2\pi x_{i})\right]}": (
        40 + total(P**2 - 10 * cos(2 * pi * P))
    ),
    r"$$f(\vec x) = 10d + \sum_{i=1}^d (x^2_i - 10\cos 2\pi x_i).$$": 40 + total(P**2 - 10 * cos(2 * pi * P)),
    r"-20 \exp\left(-0.2\sqrt{\frac{1}{d}\sum_{i=1}^d x_i^2}\right) - \exp\Bigl(\frac1d \sum\limits_{i=1}^{d}"
    r"\cos(2\pi x_i)\Bigr) + 20 + \mathrm{e}": ACKLEY,
    r"f({\boldsymbol {x}})=\sum _{i=1}^{n-1}\left[100\left(x_{i+1}-x_{i}^{2}\right)^{2}+(1-x_{i})^{2}\right]": (
        total(100 * (P[:, 1:] - P[:, :-1] ** 2) ** 2 + (1 - P[:, :-1]) ** 2)
    ),
    r"\sum_{i=1}^{D} \frac{x_i^2}{4000} - \prod_{i=1}^{D} \cos\left(\frac{x_i}{\sqrt{i}}\right) + 1": (
        total(P**2) / 4000 - cos(P / sqrt(I)).prod(axis=1) + 1
    ),
    r"f(x_1, \ldots, x_n) = {\frac {\sum _{i=1}^{n}x_{i}^{4}-16x_{i}^{2}+5x_{i}}{2}}": total(P**4 - 16 * P**2 + 5 * P)
    / 2,
    r"\sin^2(\pi w_1) + \sum_{i=1}^{d-1} (w_i-1)^2 \left[1+10\sin^2(\pi w_i+1)\right] + (w_d-1)^2 [1+\sin^2(2\pi w_d)],"
    r"\text{ where } w_i = 1 + \frac{x_i - 1}{4}, \text{ for all } i = 1, \ldots, d": (
        sin(pi * W[:, 0]) ** 2
        + total(((W - 1) ** 2 * (1 + 10 * sin(pi * W + 1) ** 2))[:, :3])
        + (W[:, 3] - 1) ** 2 * (1 + sin(2 * pi * W[:, 3]) ** 2)
    ),
    r"-\sum_{i=1}^d \sin(x_i)\sin^{2m}\left(\frac{ix_i^2}{\pi}\right)": -total(sin(P) * sin(I * P**2 / pi) ** 20),
    r"\sum_{i=1}^{d}\sum_{j=1}^{i} x_j^2": total(np.cumsum(P**2, axis=1)),
    r"\sum_{i=1}^d x_i^2 + \left(\sum_{i=1}^d 0.5ix_i\right)^2": total(P**2) + total(I * P / 2) ** 2,
    r"418.9829d - \sum_{i=1}^d x_i \sin(\sqrt{|x_i|})": 418.9829 * 4 - total(P * sin(sqrt(abs(P)))),
    r"\frac{\lambda}{2}\|\theta\|_2^2 + \alpha\lVert\boldsymbol\theta - 1\rVert_1 + \theta_{2}": (
        1.5 * total(P**2) + total(abs(P - 1)) / 2 + Y
    ),
    "||x||^2": total(P**2),
    r"\sum_{k=0}^{d-1} k\,w_k^2": total((I - 1) * P**2),
}
PLANE = {
    r"\left(4 - 2.1x_1^2 + \frac{x_1^4}{3}\right)x_1^2 + x_1x_2 + (-4 + 4x_{2}^2)x_2^2": (
        (4 - 2.1 * X**2 + X**4 / 3) * X**2 + X * Y + (-4 + 4 * Y**2) * Y**2
    ),
    "\\begin{align*} f(x,y) &:= \\tfrac12 x^{2} \\nonumber \\\\\n &\\quad + a_{1}\\cdot y, \\end{align*}": X**2 / 2
    + 2 * Y,
    r"\[ \sin^2 x \cos y + \sin\frac{\pi}{2} x - 2\times e^{-x^2}y \]": sin(X) ** 2 * cos(Y)
    + sin(pi / 2 * X)
    - 2 * exp(-(X**2)) * Y,
    r"{\bigl (}x+y{\bigr )}^{2} + \sqrt[3]{y} + \sqrt2 x": (X + Y) ** 2 + np.cbrt(Y) + sqrt(2) * X,
    r"\left|x - \lvert y\rvert\right| + 2|x||y| + \max\{0, x, y\}": (
        abs(X - abs(Y)) + 2 * abs(X * Y) + np.maximum(0, np.maximum(X, Y))
    ),
    r"\operatorname{ReLU}(x) + \log_{10}(1 + y^2)": np.maximum(X, 0) + np.log10(1 + Y**2),
    "\frac{x}{2} \times \\left(\alpha + \tanh y\right)": X / 2 * (0.5 + np.tanh(Y)),
    "\theta_1^2 + \theta_2": X**2 + Y,
    r"{\displaystyle f(x,y) = ax + by} \quad\text{where } a = 2, b = a^2": 2 * X + 4 * Y,
    "theta_0^2 + θ1": X**2 + Y,
    "w1w2 + 2w_2": X * Y + 2 * Y,
}


@pytest.mark.parametrize(("text", "dim"), [*((text, 4) for text in ANY_DIMENSION), *((text, 2) for text in PLANE)])
def test_formulas_as_printed(text, dim):
    f = gc.Landscape(text, [(-2, 2)] * dim, PARAMS)
    np.testing.assert_allclose(f(P[:, :dim]), (ANY_DIMENSION | PLANE)[text], rtol=1e-11, atol=1e-11)
    found, names = infer_names(text, PARAMS, dim)
    assert found == dim and set(names) <= set(PARAMS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (r"\sum_{i=1}^d x_i^2 - 10\cos(2\pi x_i) + 10", "where does the sum end"),
        (r"\sum_{i=1}^d x_i^2 + 10 - \cos x_i", "outside its sum"),
        (r"\prod_{i=1}^d \cos(x_i) \exp(-\sum_{i=1}^d x_i^2)", "where does the product end"),
        (r"\sum_{i=1}^d x_{i+1}^2", "dimension 2"),
        (r"\sum_{i=1}^{m} x_i", "whole number"),
        (r"\sum_{i<j} x_i x_j", "no meaning"),
        (r"\sum x_i", "limits|Unknown name"),
        (r"\sin x/2", "ambiguous"),
        (r"\sin x\, y", "ambiguous"),
        (r"\sin{x}^2", "ambiguous"),
        (r"\tan^{-2} x", "ambiguous"),
        (r"\|x\|^2 + x", "ambiguous"),
        (r"|\mathbf{x}|^2", "vector"),
        (r"\frac{x}{", "never closed"),
        (r"\frac{x}", "argument"),
        (r"\int_0^x y", r"\\int has no meaning"),
        (r"0{,}5x", "decimal comma"),
        (r"x^{2} + d", "Unknown name 'd'"),
        (r"\sum_{i=1}^{10^9} x", "limit"),
        (r"\sum_{i=1}^{999}\sum_{j=1}^{999}\sum_{k=1}^{999} x", "limit"),
        (r"u \text{ where } u = u + x", "nested"),
        ("{" * 999 + "x" + "}" * 999, "limit"),
        (r"x^2 \text{ and } y^2", "definition"),
        ("w1 + x", "one letter"),
        ("w0^2", "ambiguous"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_ambiguous_or_too_large_is_refused(text, cause):
    with pytest.raises(gc.GCTutorError, match=cause):
        gc.Landscape(text, [(-2, 2)] * 2, PARAMS)


def test_the_lab_finds_greek_parameters_and_keeps_w1_as_one_beside_x():
    assert infer_names(r"\sum_{i=1}^{d} \beta x_i^2 + \frac{k}{2} x_1") == (2, ["β", "k"])
    assert infer_names("w1*x^2 + amin") == (1, ["w1", "amin"])


def test_latex_and_sympy_are_saved_and_reopened(tmp_path):
    x, y, a, big_e = sympy.Symbol("x", positive=True), sympy.Symbol("y"), *sympy.symbols("alpha E")
    u, v = sympy.symbols("u v")
    cases = [
        (r"\alpha\|x\|^2", (X**2 + Y**2) / 2),
        (sympy.exp(1) * big_e * x**2 / 3 + a * sympy.erf(0 * y + sympy.Max(y, 9)) * abs(y), e * X**2 + abs(Y) / 2),
        (sympy.Lambda((v, u), a * v**2 - u), X**2 / 2 - Y),
        (sum(i * s**2 for i, s in enumerate(sympy.symbols("x:2"), 1)), X**2 + 2 * Y**2),
    ]
    for formula, expected in cases:
        f = gc.Landscape(formula, [(-2, 2)] * 2, {"alpha": 0.5, "E": 3})
        f.save(tmp_path / "f.json")
        assert gc.Landscape.load(tmp_path / "f.json") == f
        np.testing.assert_allclose(f(P[:, :2]), expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["xy", "e", "__import__('os')"])
def test_a_sympy_symbol_is_never_split_or_taken_for_a_constant(name):
    with pytest.raises(gc.GCTutorError, match="Unknown symbol"):
        gc.Landscape(sympy.Symbol("x") * sympy.Symbol(name), [(-2, 2)] * 2)
