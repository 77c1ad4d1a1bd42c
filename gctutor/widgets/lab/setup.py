"""Everything that the student has set in the lab, as one immutable value that Undo can return to."""

from dataclasses import dataclass, replace

import numpy as np

from gctutor.core import inputs
from gctutor.core.display import coordinates, listing
from gctutor.core.errors import GCTutorError
from gctutor.functions.bumps import Bump
from gctutor.landscapes.landscape import Landscape, Place, edited, locate
from gctutor.landscapes.survey import MAX_CENSUS_DIM
from gctutor.oracles.base import Oracle
from gctutor.widgets.lab.suggest import suggest_settings, suggest_start, suits
from gctutor.widgets.noises import NOISES, make_oracle

SETTINGS = {"eta": "The step size η", "sigma": "The noise σ", "delta": "The tolerance δ", "seed": "The seed"}
_MAX_SEED = 10**9  # a notebook passes through JavaScript, which would round a much larger one


@dataclass(frozen=True)
class Setup:
    landscape: Landscape
    start: tuple[float, ...]
    eta: float
    sigma: float
    delta: float
    noise: str = NOISES[0]
    seed: int = 0
    shelved: tuple["Setup", ...] = ()  # where the work in each other dimension was left off, oldest first

    def __post_init__(self) -> None:
        for name in ("eta", "sigma", "delta"):
            object.__setattr__(self, name, inputs.positive(getattr(self, name), SETTINGS[name]))
        object.__setattr__(self, "seed", inputs.count(self.seed, SETTINGS["seed"], _MAX_SEED, least=0))
        if self.noise not in NOISES:
            raise GCTutorError(f"The noise must be one of {listing(map(repr, NOISES))}.")

    @classmethod
    def suggested(cls, landscape: Landscape, start: Place | None = None, noise: str = NOISES[0]) -> "Setup":
        if landscape.dim > MAX_CENSUS_DIM:
            raise GCTutorError(
                f"The lab takes landscapes of up to {MAX_CENSUS_DIM} dimensions, and this one has {landscape.dim}. "
                "Use gc.hitting_times and gc.transition_graph on it directly."
            )
        point = suggest_start(landscape) if start is None else locate(landscape, start)
        return cls(landscape, tuple(point.tolist()), *suggest_settings(landscape, point, noise), noise)

    @property
    def settings(self) -> list[str]:
        """All but the landscape, in words."""
        numbers = [f"η = {self.eta:.6g}", f"σ = {self.sigma:.6g}", f"δ = {self.delta:.6g}"]
        return [f"start {coordinates(self.start)}", *numbers, f"noise {self.noise}", f"seed {self.seed}"]

    def moved_to(self, landscape: Landscape) -> "Setup":
        """The settings stay if they suit the new landscape, so that a small edit can be compared with what was."""
        kept = replace(self, landscape=landscape)
        if landscape.dim == self.landscape.dim and suits(kept.oracle, np.array(self.start), self.eta):
            return kept
        return replace(Setup.suggested(landscape, noise=self.noise), seed=self.seed)

    def followed_by(self, new: "Setup") -> "Setup":
        """`new` with this setup's shelf. This setup joins the shelf if the dimension changes."""
        candidates = (*self.shelved, replace(self, shelved=()))
        return replace(new, shelved=tuple(old for old in candidates if old.landscape.dim != new.landscape.dim))

    def last_in(self, dim: int) -> "Setup":
        """The shelved setup of that dimension if there is one, or else this one."""
        return next((old for old in self.shelved if old.landscape.dim == dim), self)

    def tuned(self) -> "Setup":
        settings = suggest_settings(self.landscape, np.array(self.start), self.noise)
        return replace(self, eta=settings.eta, sigma=settings.sigma, delta=settings.delta)

    @property
    def oracle(self) -> Oracle:
        return make_oracle(self.noise, self.landscape, self.sigma)

    def with_bump(self, index: int, bump: Bump | None) -> "Setup":
        """Replace or delete a bump. The index after the last one adds it."""
        bumps = list(self.landscape.bumps)
        bumps[index : index + 1] = [bump] if bump else []
        return replace(self, landscape=edited(self.landscape, bumps=bumps))
