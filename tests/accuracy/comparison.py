"""Put one case to gctutor and to the reference, and judge the difference."""

import re
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
from independent.answers import Answer, solve
from independent.model import Model

import gctutor as gc
from gctutor.core.errors import collected_warnings

TOLERANCE = 0.006
# An energy can be a small difference of large costs. So an error is relative to the reference value, or to this share
# of the costs involved if that is more: 0.03% of those costs is always tolerated.
FLOOR = 0.05
LONGEST_FORMULA = 4000  # characters. A padded one can be longer, and is then given as Python code
MOST_DOUBT = 0.005  # in a reference value, judged in the same way


def relative(difference, answer):
    return difference / max(answer.value, FLOOR * answer.scale) if np.isfinite(difference) else np.inf


def reference(case):
    question = Model(case.problem), case.start, case.end
    answer = solve(*question)
    return answer if relative(answer.doubt, answer) <= MOST_DOUBT else solve(*question, effort=3)


def _as_code(formula, problem):
    body = re.sub(r"x(\d+)", lambda name: f"x[{int(name[1]) - 1}]", formula.replace("^", "**"))
    return eval(f"lambda {', '.join(['x', *dict(problem.data or ())])}: {body}", vars(np).copy())


def _recipe(case):
    """The name of the oracle's constructor, and its arguments. A Gaussian's first two describe its landscape."""
    problem, box = case.problem, list(case.box)
    terms = [term if len(term) < LONGEST_FORMULA else _as_code(term, problem) for term in problem.terms]
    if problem.data:
        return "MinibatchOracle.from_data", (terms[0], dict(problem.data), box), {"batch_size": problem.batch}
    if len(problem.terms) > 1:
        return "MinibatchOracle", (terms, box), {"batch_size": problem.batch}
    options = {
        name: getattr(problem, name) for name in ("sigma", "radius", "cov", "variance") if getattr(problem, name)
    }
    return "TruncatedGaussianOracle" if problem.radius else "GaussianOracle", (terms[0], box), options


def definition(case):
    """Two lines of Python that ask gctutor the case's question."""
    name, arguments, options = _recipe(case)
    first = ", ".join(map(repr, arguments))
    first = f"gc.Landscape({first})" if "Gaussian" in name else first
    oracle = f"oracle = gc.{name}({first}, {', '.join(f'{key}={value!r}' for key, value in options.items())})"
    if case.end is None:
        return f"{oracle}\ngc.transition_graph(oracle).energy_from({case.start})"
    return f"{oracle}\ngc.least_action_path(oracle, {case.start}, {case.end}).action"


def oracle_of(case):
    name, arguments, options = _recipe(case)
    build = gc.MinibatchOracle.from_data if case.problem.data else getattr(gc, name)
    return build(gc.Landscape(*arguments), **options) if "Gaussian" in name else build(*arguments, **options)


def _ask(case):
    oracle = oracle_of(case)
    if case.end is None:
        return np.asarray(gc.transition_graph(oracle).energy_from(case.start)).item()
    return float(gc.least_action_path(oracle, case.start, case.end).action)


@dataclass(frozen=True)
class Outcome:
    expected: Answer
    value: float  # NaN if gctutor raised an error
    messages: tuple
    seconds: float

    @property
    def error(self):
        right = self.expected.value
        return 0.0 if self.value == right else relative(abs(self.value - right), self.expected)

    @property
    def warned(self):
        """Whether gctutor warned or refused. To say rightly that the answer is infinite is not a warning."""
        rightly_infinite = self.value == self.expected.value == np.inf
        return any(not (rightly_infinite and "Assumption 3" in message) for message in self.messages)

    @property
    def silently_off(self):
        return self.error > TOLERANCE and not self.warned


def compare(case, expected):
    """Only gctutor's own warnings and errors count as speaking up."""
    value, refusals, began = np.nan, [], time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", gc.GCTutorWarning)
        try:
            value = _ask(case)
        except gc.GCTutorError as error:
            refusals.append(f"{type(error).__name__}: {error}")
    messages = [str(warning.message) for warning in caught if issubclass(warning.category, gc.GCTutorWarning)]
    return Outcome(expected, value, tuple(dict.fromkeys(messages + refusals)), time.process_time() - began)


def _paths_of(case):
    """gctutor's path for the question, or for an energy all that it finds from the start or a minimum to a saddle."""
    oracle, ends, paths = oracle_of(case), [(case.start, case.end)], []
    if case.end is None:
        rests = oracle.landscape.critical_components
        minima, saddles = ([c for c in rests if c.kind == kind] for kind in ("minimum", "saddle"))
        ends = product([case.start, *minima], saddles)
    for tail, head in ends:
        with suppress(gc.GCTutorError), collected_warnings():
            path = gc.least_action_path(oracle, tail, head)
            if np.isfinite(path.action):
                paths.append(path.points)
    return paths


def second_opinion(case):
    """The reference is a search too. This is its answer on finer meshes, when it also prices gctutor's paths."""
    return solve(Model(case.problem), case.start, case.end, effort=3, proposals=_paths_of(case))
