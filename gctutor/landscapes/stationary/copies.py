"""Components that stand for all their copies under a symmetry, and how those fall into classes under a subgroup."""

from collections import defaultdict, deque
from dataclasses import dataclass, field, replace

import numpy as np

from gctutor.core.errors import GCTutorError
from gctutor.core.inputs import Array, Indices, frozen
from gctutor.core.linalg import norm
from gctutor.landscapes.components import Component
from gctutor.landscapes.stationary.symmetry import Symmetry, labelled, moved

MAX_COPIES = 4000  # that are ever listed. A simulation measures its distance to each copy of a target at every step
_MAX_SORTED = 10 * MAX_COPIES  # copies that are looked at to find a component's classes: a few seconds' work
_LIKELY_SAMPLES = 4  # of a curve, which are tried as the one nearest to a point
_INSTEAD = "Give the goal as until=gc.Below(value), in place of delta."


@dataclass(frozen=True, eq=False)
class Representative(Component):
    """A component that stands for all its copies."""

    _symmetry: Symmetry = field(repr=False, kw_only=True)
    _tolerance: float = field(repr=False, kw_only=True)  # a point this near to one of `points` is on the component

    def counted(self) -> "Representative":
        """The same, with the right number of `copies`."""
        if len(self.points) > 1:
            return replace(self, copies=len(self._curves()))
        return replace(self, copies=self._symmetry.count(self.point, self._tolerance))

    def holds(self, x: Array) -> bool:
        """Whether x is on some copy."""
        return bool(norm(self._points_near(x) - x).min() <= self._tolerance)

    def classes(self, subgroup: Symmetry) -> list[tuple[Indices, "Representative"]]:
        """One copy from each class under a subgroup, with the element that leads to it. This copy comes first."""
        identity = self._symmetry.identity
        first = self._moved(identity, subgroup)
        classes = [(identity, first)]
        missing = 0 if self._is_surface else self.copies - first.copies
        labels = labelled(self.point, self._tolerance)
        lookalikes = defaultdict(list, {first._look(labels, identity): [first]})
        queue, seen = deque([identity]), {labels.tobytes()}
        while missing > 0 and queue:
            if len(classes) + missing // subgroup.order > MAX_COPIES or len(seen) > _MAX_SORTED:
                raise too_many_classes()
            for element in queue.popleft()[np.array(self._symmetry.generators)]:
                if labels[element].tobytes() in seen:
                    continue
                seen.add(labels[element].tobytes())
                known = lookalikes[first._look(labels, element)]
                if any(other.holds(moved(self.point, element)) for other in known):
                    queue.append(element)
                    continue
                known.append(self._moved(element, subgroup))
                classes.append((element, known[-1]))
                missing -= known[-1].copies
                queue.appendleft(element)  # further classes are likeliest next to a new one
        return classes

    def _look(self, labels: Indices, element: Indices) -> bytes:
        """Something quick to compare, which is the same for all the copies in one class."""
        if len(self.points) > 1:
            return b""
        signed = labels[element][: len(self.point)] - labels.max() / 2
        return (self._symmetry.folded(signed) + 0.0).tobytes()  # adding zero turns −0 into 0

    def _moved(self, element: Indices, symmetry: Symmetry) -> "Representative":
        points = frozen(moved(self.points, element) + 0.0)
        return replace(self, point=points[0], points=points, _symmetry=symmetry).counted()

    def _curves(self) -> list[Array]:
        """The samples of each copy of a curve. Many elements may only slide it along itself."""
        curves = [self.points]
        for curve in curves:
            for generator in self._symmetry.generators:
                point = moved(curve[0], generator)
                if len(curves) <= MAX_COPIES and all(norm(other - point).min() > self._tolerance for other in curves):
                    curves.append(moved(curve, generator))
        return curves

    def _all_points(self) -> Array:
        if self._is_surface:
            raise GCTutorError(f"{self.name} is a curve or surface, of which the search knows one point. {_INSTEAD}")
        if self.copies > MAX_COPIES:
            raise GCTutorError(f"{self.name} has {self.copies:,} copies; the limit is {MAX_COPIES:,}. {_INSTEAD}")
        if len(self.points) > 1:
            return np.vstack(self._curves())
        return self._symmetry.copies(self.point, self._tolerance)

    def _points_near(self, x: Array) -> Array:
        symmetry = self._symmetry
        if len(self.points) == 1:
            return symmetry.nearest(self.point, x)[None]
        likely = np.argsort(norm(symmetry.folded(self.points) - symmetry.folded(x)))[:_LIKELY_SAMPLES]
        curves = [moved(self.points, symmetry.towards(sample, x)) for sample in self.points[likely]]
        return min(curves, key=lambda curve: norm(curve - x).min())


def too_many_classes() -> GCTutorError:
    return GCTutorError(
        "The noise does not share the symmetries of f, so copies of a critical point must be told apart, and there "
        f"are more than {MAX_COPIES:,} of them. Use a noise with those symmetries, or simulate with gc.hitting_times."
    )
