"""The predicted number of steps: roughly from the exponent, and then by the first method that applies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, logsumexp

from gctutor.core.errors import GCTutorError, collected_warnings
from gctutor.core.inputs import Array, Seed, Words
from gctutor.experiments.splitting import splitting
from gctutor.landscapes.components import copy_nearest
from gctutor.landscapes.target import Target
from gctutor.solver.refinement import AIM
from gctutor.solver.solve import log_mean_hitting_time
from gctutor.theory.kramers import log_kramers_time_on
from gctutor.theory.transitions import Bottleneck, LandscapeGraph, well_of
from gctutor.widgets.report import words
from gctutor.widgets.report.trial import RUNS, Trial, default_tolerance, fresh_streams, nodes_of

SOLVER = "the solver"
KRAMERS = "the Eyring–Kramers law"
SPLITTING = "splitting"
DESCENT = "short runs alone"

_KRAMERS_ERROR = 0.2  # in ln E[τ]: the law's next term is of relative size η/E
_MOST_WELLS = {KRAMERS: 16, SPLITTING: 2}  # to predict from: splitting takes seconds for each
_DEEPEST = 200  # E/η, past which splitting takes long and its copies seldom reach the top
_COVERED = 0.98  # of the expected wait, beyond which further wells are not worth a prediction of their own
_ROUGH = 0.5  # the error in ln E[τ], from the wells' shares, past which the figure is only an order of magnitude

Law = Callable[[str], tuple[float, float]]  # from a well's name to ln E[τ] and its error


class Theory(NamedTuple):
    """The graph's answers for one start."""

    graph: LandscapeGraph
    exponent: float
    basin: str
    bottleneck: Bottleneck | None  # None if the exponent is zero or infinite
    closed_wells: tuple[str, ...]  # those within reach from which no target is

    @classmethod
    def of(cls, graph: LandscapeGraph, start: Array) -> "Theory":
        exponent = graph.energy_from(start)
        basin = str(graph.nodes[well_of(graph, start)])
        if np.isfinite(exponent):
            # A bottleneck that the start shares with its basin needs no search for paths from the start.
            place = start if _exceeds(exponent, graph.energy(basin)) else basin
            return cls(graph, exponent, basin, graph.bottleneck(place), ())
        wells = [name for name, c in nodes_of(graph).items() if c.kind == "minimum" and np.isinf(graph.energy(name))]
        closed = [well for well in wells if all(np.isinf(graph.cost(well, target)) for target in graph.targets)]
        within_reach = tuple(well for well in closed if np.isfinite(graph.cost_from(start, well)))
        return cls(graph, exponent, basin, None, within_reach)

    def log_share(self, neck: Bottleneck, eta: float) -> float:
        """Roughly the share of runs that fall into the bottleneck's trap."""
        depth = neck.detour / eta
        if _exceeds(self.exponent, self.graph.energy(self.basin)):  # one chance, on the way down: a Gaussian tail
            return float(log_ndtr(-np.sqrt(2 * depth)))
        return -depth

    def log_steps(self, trial: Trial) -> float:
        """Roughly the steps that the bottleneck adds to the mean."""
        if (neck := self.bottleneck) is None:
            return np.inf if self.exponent else -np.inf
        return self.log_share(neck, trial.eta) + log_prefactor(self, trial) + neck.escape / trial.eta


def _exceeds(energy: float, other: float) -> bool:
    """By more than rounding."""
    return energy > other * (1 + 1e-6)


def log_prefactor(theory: Theory, trial: Trial) -> float:
    """The factor in front of exp(E/η), to an order of magnitude: Kramers' own, as if on a line."""
    assert theory.bottleneck
    nodes = nodes_of(theory.graph)
    bottom = nodes[theory.bottleneck.trap].point
    top = copy_nearest(nodes[theory.bottleneck.summit], bottom[None])
    way = (top - bottom) / np.linalg.norm(top - bottom)
    well = abs(way @ trial.landscape.hessian(bottom) @ way)
    summit = abs(np.linalg.eigvalsh(trial.landscape.hessian(top))[0])
    product = max(well * summit, max(well, summit) ** 2 / 100)  # a flat point counts as a hundredth of the other
    rate = trial.eta * np.sqrt(product) / (2 * np.pi)
    return float(-np.log(max(rate, 1 / trial.horizon)))


@dataclass(frozen=True)
class Prediction:
    log_steps: float | None
    method: str = ""
    error: float = 0.0  # in ln E[τ], that the method may have within its regime
    doubts: tuple[str, ...] = ()  # the method's warnings or, if there is no prediction, the refusals
    landings: int = 0  # how many short runs found the wells to predict from
    rough: bool = False  # whether it rests on a share that they were too few to count
    simulated: float = 0.0  # the part of the time that those runs supplied

    def __str__(self) -> str:
        if self.log_steps is None:
            return " ".join(["No method applies.", *self.doubts])
        if np.isinf(self.log_steps):
            return "Infinite." if self.log_steps > 0 else "0 steps."
        text = f"{words.steps(self.log_steps)} steps, by {self.method}"
        if self.method == DESCENT:
            text += f": none of {self.landings:,} met a trap"
        elif self.landings:
            text += f", from the wells in which {self.landings:,} short runs first landed"
        if self.rough:
            text += ". Their shares are known only roughly, and so is this figure"
        return " ".join([text + ".", *self.doubts])


def predict(theory: Theory, trial: Trial, streams: Words, rng: Seed) -> tuple[Prediction, Prediction | None]:
    """By the first method that applies. Then by the law, which is always tried, unless the answer is plain."""
    if trial.in_goal or np.isinf(theory.exponent):
        return Prediction(-np.inf if trial.in_goal else np.inf), None
    wells = cache(lambda: _FirstWells.of(theory, trial, fresh_streams(streams[1:], RUNS)))

    def from_wells(method: str) -> Prediction:
        return _attempt(lambda: wells().predict(theory, trial, method, partial(_from_well, method, theory, trial, rng)))

    solved = _attempt(lambda: Prediction(solved_log_time(trial), SOLVER, AIM))
    if solved.log_steps is not None and not theory.exponent:  # the law is about traps
        return solved, None
    law = from_wells(KRAMERS)
    for found in (solved, law):
        if found.log_steps is not None:
            return found, law
    split = from_wells(SPLITTING)
    if split.log_steps is not None:
        return split, law
    return Prediction(None, doubts=tuple(dict.fromkeys([*solved.doubts, *split.doubts]))), law


def _attempt(method: Callable[[], Prediction]) -> Prediction:
    with collected_warnings() as doubts:
        try:
            found = method()
        except GCTutorError as error:
            return Prediction(None, doubts=(str(error),))
    # A method that doubts itself has no claim to its usual margin.
    return replace(found, doubts=tuple(doubts), error=AIM if doubts else found.error)


def solved_log_time(trial: Trial) -> float:
    return log_mean_hitting_time(trial.oracle, trial.start, eta=trial.eta, delta=trial.delta, targets=trial.targets)


def _from_well(method: str, theory: Theory, trial: Trial, rng: Seed, well: str) -> tuple[float, float]:
    bottom = nodes_of(theory.graph)[well].point
    if method == KRAMERS:
        return log_kramers_time_on(theory.graph, bottom, trial.eta), _KRAMERS_ERROR
    if theory.graph.energy(well) / trial.eta > _DEEPEST:
        raise GCTutorError(f"Splitting is not tried where E/η is above {_DEEPEST}.")
    found = splitting(trial.oracle, bottom, eta=trial.eta, delta=trial.delta, targets=trial.targets, repeats=6, rng=rng)
    return float(np.log(found.mean)), float(np.log(found.confidence_interval()[1] / found.mean))


@dataclass(frozen=True)
class _FirstWells:
    """The law and splitting start at a minimum. From elsewhere, E[τ] is the time to land in a first well, plus the
    time from each well weighted by the share of runs that land there."""

    log_shares: dict[str, float]
    steps: float = 0.0
    runs: int = 0

    @classmethod
    def of(cls, theory: Theory, trial: Trial, streams: Words) -> "_FirstWells":
        basin = nodes_of(theory.graph)[theory.basin]
        radius = max(trial.delta, default_tolerance(trial.oracle, trial.start, trial.targets, trial.eta))
        if basin.copy_of in trial.traps:  # where the noise may be far stronger than at the target
            radius = max(radius, default_tolerance(trial.oracle, trial.start, (basin.copy_of,), trial.eta))
        if basin.copy_of in trial.traps and Target.of([basin]).distance(trial.start) <= radius:
            return cls({theory.basin: 0.0})
        landings = replace(trial, delta=radius).landings(theory.graph, streams)
        counts, runs = landings.counts, len(landings.names)
        if counts[""] > runs / 20:
            raise GCTutorError("Too few short runs from the start reached a minimum to predict from.")
        traps = [name for name, c in nodes_of(theory.graph).items() if c.copy_of in trial.traps]
        shares = {well: float(np.log(counts[well] / runs)) for well in traps if counts[well]}
        seen = max((theory.graph.energy(well) for well in shares), default=0)
        if theory.bottleneck and _exceeds(theory.exponent, seen):  # a trap too rare for any of these runs
            shares[theory.bottleneck.trap] = min(theory.log_share(theory.bottleneck, trial.eta), -np.log(runs))
        return cls(shares, landings.steps, runs)

    def predict(self, theory: Theory, trial: Trial, method: str, law: Law) -> Prediction:
        if not self.log_shares:
            return Prediction(float(np.log(max(self.steps, 1))), DESCENT, AIM, landings=self.runs, simulated=1)
        weights = {well: share + theory.graph.energy(well) / trial.eta for well, share in self.log_shares.items()}
        wells = sorted(weights, key=lambda well: -weights[well])
        log_weights = np.array([weights[well] for well in wells])
        covered = np.cumsum(np.exp(log_weights - logsumexp(log_weights)))
        needed = int(np.searchsorted(covered, _COVERED)) + 1
        wells = wells[: min(needed, _MOST_WELLS[method])]
        part = covered[len(wells) - 1]  # of the wait that these wells stand for

        times, errors = np.transpose([law(well) for well in wells])
        shares = np.array([self.log_shares[well] for well in wells])
        terms = shares + times - np.log(part)
        log_descent = np.log(self.steps) if self.steps else -np.inf
        total = float(np.logaddexp(logsumexp(terms), log_descent))
        portions = np.exp(terms - total)

        # Two standard errors of each count. A share that no run bore out is as doubtful as a count of one.
        counts = np.maximum(self.runs * np.exp(shares), 1)
        counting = 2 * np.sqrt(-np.expm1(shares) / counts)
        sampling = float(np.linalg.norm(portions * counting) + (1 - part) * portions.sum())
        error = min(sampling, _ROUGH) + float(portions @ errors)
        descent = float(1 - portions.sum())
        return Prediction(total, method, error, landings=self.runs, rough=sampling > _ROUGH, simulated=descent)
