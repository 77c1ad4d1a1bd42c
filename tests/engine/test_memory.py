"""Code that remembers is refused, however it does so, and code that only seems to is let be."""

import textwrap

import numpy as np
import pytest

import gctutor as gc

WELL = gc.GaussianOracle(gc.landscapes.double_well(), 5)

# What is set up once, and then a body that leaves a number in `k`. `v` is a number that varies from call to call.
REMEMBERING = {
    "counter": ("me.count = 0", "self.count += 1; k = self.count"),
    "made on first use": ("", "self.count = getattr(self, 'count', 0) + 1; k = self.count"),
    "reset": ("me.streak = 0", "self.streak = self.streak + 1 if v > 1e9 else 0; k = self.streak"),
    "rare and new": ("", "k = getattr(self, 'boost', 0)\nif v > 1e9: self.boost = 1"),
    "class": ("Mine.total = 0", "type(self).total += 1; k = Mine.total"),
    "global": ("count = 0", "global count\nif v > 1e9: count += 1\nk = count"),
    "closure": (
        "def make():\n c = 0\n def tick():\n  nonlocal c\n  c += 1\n  return c\n return tick\ntick = make()",
        "k = tick()",
    ),
    "default": ("def tick(v, c=[0]):\n c[0] = c[0] + 1 if v > 1e9 else 0\n return c[0]", "k = tick(v)"),
    "function attribute": ("def tick():\n tick.c += 1\n return tick.c\ntick.c = 0", "k = tick()"),
    "list": ("me.past = []", "self.past.append(v); k = len(self.past)"),
    "window": ("past = collections.deque(maxlen=3)", "past.append(0); k = sum(past)"),
    "dict": ("me.d = {'n': 0}", "d = self.d\nif v > 1e9: d['n'] += 1\nk = d['n']"),
    "array in place": ("me.m = np.zeros(1)", "m = self.m; m += 1; k = m[0]"),
    "out=": ("m = np.zeros(1)", "np.add(m, 1, out=m); k = m[0]"),
    "setattr": ("me.c = 0", "setattr(self, 'c', self.c + 1); k = self.c"),
    "iterator": ("ticks = itertools.count()", "k = next(ticks)"),
    "namespace": ("s = types.SimpleNamespace(c=0)", "s.c += 1; k = s.c"),
    "helper object": (
        "class Clock:\n __slots__ = ['c']\n def tick(self):\n  self.c += 1\n  return self.c\n"
        "me.clock = Clock(); me.clock.c = 0",
        "k = self.clock.tick()",
    ),
    "own add": (
        "class Sum:\n t = 0\n def add(self, a):\n  self.t += a\n  return self.t\nme.s = Sum()",
        "k = self.s.add(1)",
    ),
    "passed on": ("past = []\ndef note(a): a.append(0); return len(a)", "k = note(past)"),
}
FORGETFUL = {
    "constant": ("me.c = 0", "k = self.c"),
    "tally": ("me.calls = 0", "self.calls += 1; k = 0"),
    "global tallies": ("calls = 0; box = [0]", "global calls; calls += 1; box[0] += 1; k = 0"),
    "log": ("me.log = []", "self.log.append(v); self.last = v; k = 0"),
    "local copy": ("me.m = np.zeros(2)", "m = self.m.copy(); m[0] = 1; k = m[1]"),
    "local of the same name": ("m = np.zeros(2)\ndef f(): m = [0]; m[0] = 0; return m[0]", "k = f() + m[0]"),
    "local object": ("class Box:\n def __init__(self): self.c = 0", "b = Box(); b.c += 0; k = b.c"),
    "cache": ("zero = functools.cache(lambda: 0)", "k = zero()"),
    "cached property": (
        "class A:\n @functools.cached_property\n def z(self): return 0\na = A()",
        "k = a.z",
    ),
    "NumPy's append": ("m = np.zeros(1)", "k = np.append(m, 0)[0] + np.add(0, 0)"),
    "a landscape": ("f = gc.landscapes.double_well(2)", "k = 0 * f['p1'].value"),
}
ROLES = {
    "method": ("gc.Rule", "update(self, g, state, n)", "g[0]", "g + 0 * k, state", "Mine()"),
    "until": ("gc.Goal", "reached(self, x, value)", "x[0]", "x[0] + 0 * k < 0.5", "Mine()"),
    "eta": ("object", "__call__(self, n)", "n", "0.05 + 0 * k", "Mine()"),
    "oracle": ("gc.GaussianOracle", "sample(self, x, rng)", "x[0, 0]", "super().sample(x, rng) + 0 * k", "Mine(f0, 5)"),
}


def written(role, setup, body):
    base, signature, varying, result, making = ROLES[role]
    names = {"__name__": "__main__", "gc": gc, "np": np, "f0": WELL.landscape}
    method = textwrap.indent(f"v = {varying}\n{body}\nreturn {result}", "  ")
    imports = "import collections, functools, itertools, types"
    exec(f"{imports}\nclass Mine({base}):\n def {signature}:\n{method}\nme = {making}\n{setup}", names)
    return {role: names["me"]}


def times(oracle=WELL, **options):
    options = {"eta": 0.05, "until": lambda x: x[0] < 0.5} | options
    return gc.hitting_times(oracle, 1.0, runs=3, rng=0, **options).times.tolist()


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("name", REMEMBERING)
def test_code_that_remembers_is_refused_and_again_when_the_cell_is_rerun(name, role):
    options = written(role, *REMEMBERING[name])
    for _ in range(2):
        with pytest.raises(gc.GCTutorError, match=r"changes the \w+ `\w+`, which outlives the call"):
            times(**options)


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("name", FORGETFUL)
def test_code_that_only_seems_to_remember_runs_as_it_should(name, role):
    assert times(**written(role, *FORGETFUL[name])) == times(**written(role, "", "k = 0"))


@pytest.mark.parametrize("role", ["method", "until", "eta"])
@pytest.mark.parametrize(("setup", "draw"), [("", "np.random.rand()"), ("r = np.random.default_rng(0)", "r.normal()")])
def test_only_the_oracle_may_draw_random_numbers(role, setup, draw):
    with pytest.raises(gc.GCTutorError, match="draws from"):
        times(**written(role, setup, f"k = {draw}"))


class Scaled(gc.Rule):
    def __init__(self, factor):
        self.factor = factor
        self.half = factor / 2

    def update(self, g, state, n):
        return 2 * self.half * g, state


class Jittered(gc.GaussianOracle):
    def __init__(self, sigma):
        super().__init__(WELL.landscape, sigma)
        self.sigma, self.jitter = sigma, 0.0

    def sample(self, x, rng):
        return super().sample(x, rng) + self.jitter * self.sigma * rng.normal(size=x.shape)


class Left(gc.Goal):
    edge = 0.5

    def reached(self, x, value):
        return x[0] < self.edge


@pytest.mark.parametrize(
    ("thing", "name", "cure"),
    [
        (WELL, "sigma", "Make another GaussianOracle"),
        (WELL, "covariance", "Make another"),
        (WELL, "landscape", "Make another"),
        (gc.TruncatedGaussianOracle(WELL.landscape, 5, 9), "radius", "Make another"),
        (gc.MinibatchOracle(["(x - 1)^2", "(x + 1)^2"], [(-2, 2)]), "batch_size", "Make another"),
        (Jittered(5), "sigma", "Make another Jittered"),
        (Jittered(5), "jiter", "set .*jitter"),
        (Scaled(1), "factor", "set half, or make a new Scaled"),
        (gc.HeavyBall(), "momentum", "Make another HeavyBall"),
        (gc.Below(0), "level", "Make another Below"),
        (Left(), "radius", "make a new Left"),
        (WELL.landscape, "a", r"with_params\(a=...\)"),
        (WELL.landscape, "box", "Make another"),
        (WELL.landscape, "gradient", "Make another"),
    ],
)
def test_an_attribute_that_nothing_would_read_cannot_be_set(thing, name, cure):
    before = dict(vars(thing))
    with pytest.raises(gc.GCTutorError, match=f"Setting {name} .* would change nothing.*{cure}"):
        setattr(thing, name, 10)
    assert vars(thing).keys() == before.keys()


def test_an_attribute_that_is_read_can_be_set_and_takes_effect():
    goal, rule, oracle = Left(), Scaled(1), Jittered(5)
    plain = times(oracle)
    goal.edge, rule.half, oracle.jitter = 0.0, 1.0, 1.0
    assert times(until=goal) == times(until=lambda x: x[0] < 0)
    assert times(method=rule) == times(eta=0.1)
    assert times(oracle) != plain


def test_a_subclass_cannot_change_the_builtin_noise_by_naming_its_setting():
    class Loud(gc.GaussianOracle):
        sigma = 10

    with pytest.raises(gc.GCTutorError, match="sigma = 10, which nothing reads"):
        times(Loud(WELL.landscape, 5))
    assert times(Loud(WELL.landscape, 10))
