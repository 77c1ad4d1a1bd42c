"""A sample of benchmarks/accuracy.py, and checks that its reference and its verdicts deserve trust."""

from functools import cache, partial
from itertools import product

import numpy as np
import pytest
from cases import can_be_padded, make_case, nudged, padded
from comparison import Outcome, compare, definition, oracle_of, reference
from families import FAMILIES
from independent.answers import Answer, solve
from independent.critical import critical_points
from independent.energies import closure, energies
from independent.model import Model, Problem, Rings
from independent.polish import path_cost

import gctutor as gc
from gctutor.oracles.base import law_of
from gctutor.oracles.laws.law import Law

CAMEL = "2*x^6/13+x^5/8-91*x^4/64-x^3/2+21*x^2/8+5*y^2/4+x*y"
RING = "(x^2+y^2)*(x^2+y^2-1)^2"


@cache
def first_case(family):
    case = make_case(family, 0)
    return case, reference(case)


def assert_agrees(case, expected):
    outcome = compare(case, expected)
    assert not outcome.warned and not outcome.silently_off, f"{definition(case)}\n{outcome}"


@pytest.mark.parametrize("family", FAMILIES)
def test_the_first_case_of_each_family_agrees_with_the_reference(family):
    assert_agrees(*first_case(family))


@pytest.mark.parametrize(
    ("family", "number", "seed", "value"),
    [
        pytest.param("rings", 26, 0, 0.103022, id="a start just above a ring"),
        pytest.param("symmetric", 5, 1, 0.230544, id="two mirror routes that nearly tie"),
        pytest.param("data", 1, 0, 6.55678, id="a slide along a ridge that the noise hardly crosses"),
        pytest.param("data", 19, 5, 5.06118, id="a way that looks cheap only with added noise"),
        pytest.param("data", 11, 6, 9.92975, id="a path that ties itself in a loop"),
        pytest.param("anisotropic", 29, 7, 24.2234, id="a way out that first runs along the well, and then turns"),
        pytest.param("anisotropic", 47, 9, 0.0400333, id="a way that hooks round its saddle"),
        pytest.param("anisotropic", 18, 13, 14.5161, id="a route that slips past its saddle into a shallow well"),
        pytest.param("anisotropic", 5, 67, 5.46302, id="a route that crosses the ridge far from its saddle"),
        pytest.param("anisotropic", 14, 74, 3.5287, id="a thin valley, in which the first mesh does not settle"),
        pytest.param("truncated", 14, 68, 0.0543849, id="a slight saving by just missing a minimum"),
        pytest.param("data", 7, 17, 59.3464, id="a path that must settle while its mesh is still coarse"),
        pytest.param("data", 12, 19, 5.79972, id="a way that cuts the corner beside a peak"),
        pytest.param("data", 17, 41, 20.4572, id="a detour that a linear end must not cut off"),
        pytest.param("data", 8, 23, 23.7699, id="a plain way, beside a long one that is cheap if roughly priced"),
        pytest.param("data", 19, 30, 11.4046, id="a narrow straight channel"),
        pytest.param("data", 19, 48, 0.349983, id="a tiny hook at the start, in a difference of large costs"),
        pytest.param("data", 3, 36, 24.7433, id="a kink that begins in the wrong place"),
        pytest.param("data", 4, 64, 7.60982, id="a zigzag that the coarsest mesh would cut"),
        pytest.param("data", 18, 69, 26.1203, id="the cheaper of two close valleys"),
        pytest.param("rings", 19, 5, 0.519777, id="the cheapest place to cross between two rings"),
        pytest.param("rings", 1, 1, 0.684491, id="a variance of f, in a box whose centre is very high"),
    ],
)
def test_hard_cases_give_the_values_that_the_reference_found_however_they_are_nudged(family, number, seed, value):
    case = make_case(family, number, seed)
    for size in (0, 1e-12, 1e-8, 1e-5):
        assert_agrees(nudged(case, size), Answer(value, 0, value))


@pytest.mark.parametrize(
    ("family", "dim"), [("isotropic", 12), ("anisotropic", 7), ("symmetric", 3), ("minibatch", 3), ("data", 7)]
)
def test_idle_coordinates_and_a_rotation_change_nothing(family, dim):
    case, expected = first_case(family)
    assert can_be_padded(case)
    assert_agrees(padded(case, dim), expected)


@pytest.mark.parametrize(
    ("family", "number", "ends", "missed"),
    [
        ("minibatch", 13, ((-1.3, 0.05), "p2"), 0.0002502),
        ("data", 9, ("p2", "p5"), np.inf),
        ("data", 13, ("p3", "p2"), 3.62),
    ],
)
def test_the_reference_confirms_the_price_of_cheaper_paths_that_its_own_search_misses(family, number, ends, missed):
    case = make_case(family, number, seed=1)
    path = gc.least_action_path(oracle_of(case), *ends)
    assert path.action < 0.97 * missed
    assert path.action == pytest.approx(path_cost(Model(case.problem), path.points, 1e6), rel=2e-3)


@pytest.mark.parametrize(
    ("problem", "start", "energy"),
    [
        (Problem(2, (CAMEL,), 4, sigma=50), (0, 0), 2 * 4.887592 / 50**2),
        (Problem(2, (CAMEL,), 4, cov=((400, 0), (0, 2500))), (0, 0), 0.019014),
        (Problem(1, tuple(f"(x^2-1)^2+0.75*x{z:+}*x" for z in (-3, 1, 1, 1)), 3), (0.8882,), 0.464754),
        (Problem(1, tuple(f"(x^2-1)^2+0.75*x{z:+}*x" for z in (-0.5, 0.5)), 3), (0.8882,), np.inf),
        (Problem(2, (f"{RING}-0.1*(x^2+y^2)",), 3, sigma=1, rings=Rings("x^2+y^2", (0, 0), (1, 0))), (0, 1.5), 0),
    ],
)
def test_the_reference_gives_known_energies(problem, start, energy):
    assert solve(Model(problem), start).value == pytest.approx(energy, rel=1e-3)


def test_the_reference_finds_a_saddle_and_a_peak_that_cancel_in_the_count_by_indices():
    """This f is nearly a sum of two double wells, one in x and one in y."""
    _, kinds = critical_points(Model(make_case("anisotropic", 0, 72).problem))
    assert np.bincount(kinds).tolist() == [4, 4, 1]


def test_the_reference_gains_nothing_from_its_own_mesh_at_a_kink():
    """Its nodes zigzag to a price of 4.81 for a path that costs 4.92. The cheapest path costs 4.86."""
    assert reference(make_case("data", 15, 76)).value > 4.855


def test_the_reference_leaves_the_axis_in_maier_and_steins_system():
    model = Model(Problem(2, ("x",), 2, sigma=1), drift=("x-x^3-10*x*y^2", "-(1+x^2)*y"))
    assert solve(model, (-1, 0), (1, 0)).value == pytest.approx(0.34004, rel=1e-3)


def test_the_references_minibatch_cost_is_the_support_of_the_set_where_h_is_negative():
    rng = np.random.default_rng(0)
    slopes, steps = np.array([[3, 0.5], [-1, 2], [-0.5, -1], [0.2, -3]]), rng.normal(size=(20, 2))
    angles = np.linspace(0, 2 * np.pi, 5000)
    rays, low, high = np.column_stack([np.cos(angles), np.sin(angles)]), np.zeros(5000), np.full(5000, 50.0)
    for _ in range(40):
        middle = (low + high) / 2
        inside = np.exp(-middle[:, None] * (rays @ slopes.T)).mean(axis=1) <= 1
        low, high = np.where(inside, middle, low), np.where(inside, high, middle)
    model = Model(Problem(2, tuple(f"{a}*x{b:+}*y" for a, b in slopes), 1))
    assert model.cost(np.zeros(2), steps, 100) == pytest.approx((low * (steps @ rays.T)).max(axis=1), abs=1e-5)


def test_the_references_energies_match_an_enumeration_of_forests_and_prunings():
    rng, count = np.random.default_rng(0), 5
    for _ in range(5):
        costs, forest, prunings = closure(rng.exponential(size=(count, count))), np.inf, np.full(count, np.inf)
        for choice in product(range(count), repeat=count - 1):  # node 0 is the target; a loop means no edge
            following = np.array([0, *choice])
            ends, roots = np.arange(count), np.flatnonzero(following == np.arange(count))
            for _ in range(count):
                ends = following[ends]
            total = costs[np.arange(count), following].sum()
            if np.isin(ends, roots).all() and len(roots) == 1:
                forest = min(forest, total)
            elif np.isin(ends, roots).all() and len(roots) == 2:
                prunings = np.where(ends == roots[1], np.minimum(prunings, total), prunings)
        assert energies(costs, np.arange(count) == 0)[1:] == pytest.approx(forest - prunings[1:])


@pytest.mark.parametrize(
    ("right", "value", "messages", "off", "warned"),
    [
        (1, 1.005, (), False, False),
        (1, 0.993, (), True, False),
        (1, np.nan, (), True, False),
        (0, 0.0002, (), False, False),
        (0, 0.0004, (), True, False),
        (np.inf, 5, (), True, False),
        (1, np.inf, ("Assumption 3 fails",), False, True),
        (np.inf, np.inf, ("Assumption 3 fails",), False, False),
        (np.inf, np.inf, ("Assumption 3 fails", "did not converge"), False, True),
    ],
)
def test_verdicts(right, value, messages, off, warned):
    outcome = Outcome(Answer(right, 0, 1), value, messages, 0)
    assert (outcome.silently_off, outcome.warned) == (off, warned)


def test_a_sharp_turn_is_not_given_up_for_what_it_costs_on_a_coarse_mesh():
    """The way into p7 crosses the saddle p4, and slides from there for nothing. The reference prices it at 4.2503."""
    oracle = oracle_of(make_case("data", 4, 12))
    for end in ("p4", "p7"):
        assert gc.least_action_path(oracle, "p1", end).action == pytest.approx(4.2503, rel=1e-3)


def test_a_free_slide_along_a_ring_is_not_in_doubt():
    assert_agrees(make_case("rings", 4, 17), Answer(0, 0, 1e-3))


def test_a_kink_slides_to_the_end_of_its_channel():
    """With its kinks left where they first lie, this path costs over 200. The reference's own search finds none."""
    case = make_case("data", 8, 31)
    path = gc.least_action_path(oracle_of(case), case.start, case.end)
    assert path.action < 125
    assert path.action == pytest.approx(path_cost(Model(case.problem), path.points, 1e4), rel=2e-3)


@pytest.mark.parametrize(("number", "seed"), [(8, 23), (19, 30)])
def test_the_prices_of_moves_are_right_where_one_sample_outweighs_the_rest(number, seed):
    case, rng = make_case("data", number, seed), np.random.default_rng(0)
    points, steps = rng.uniform(-3, 3, (2000, 2)), rng.normal(size=(2000, 2))
    expected, with_more_reach = (Model(case.problem).cost(points, steps, cap) for cap in (1e3, 1e4))
    is_possible = with_more_reach < 1.0001 * expected
    assert is_possible.mean() > 0.3
    law = law_of(oracle_of(case))
    for move in (law.move, partial(Law.move, law)):  # compiled, and as for a noise that gives only its H
        prices = move(points[is_possible], steps[is_possible], 1e-10, rough=True).cost
        assert prices == pytest.approx(expected[is_possible], rel=1e-3, abs=1e-6)


def test_a_path_gets_both_a_clean_start_and_a_hook_at_its_end():
    """Each can be missed, which costs up to 7.5. The reference's own search ends at 7.239."""
    case = make_case("data", 9, 23)
    path = gc.least_action_path(oracle_of(case), "p1", "p2")
    assert path.action < 7.21
    assert path.action == pytest.approx(path_cost(Model(case.problem), path.points, 1e4), rel=2e-3)


@pytest.mark.parametrize("family", ["weak-minibatch", "data", "truncated"])
def test_the_price_of_a_move_does_not_depend_on_the_move_before_it(family):
    law, rng = law_of(oracle_of(make_case(family, 4, 69))), np.random.default_rng(0)
    points = rng.uniform(-1.5, 1.5, (20, 2)).repeat(30, axis=0)
    angles = 0.3 * np.arange(len(points))
    steps = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.lognormal(size=(len(points), 1))
    added = 1e-3 * law.scale**2
    alone = [law.move(point[None], step[None], added).cost[0] for point, step in zip(points, steps, strict=True)]
    assert law.move(points, steps, added).cost == pytest.approx(alone, rel=1e-3, abs=1e-6)
