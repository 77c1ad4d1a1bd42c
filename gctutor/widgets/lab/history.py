"""Where the lab is, how it got there, and how that is kept in its cell from one sitting to the next."""

from dataclasses import replace

from gctutor.core.errors import GCTutorError, collected_warnings
from gctutor.widgets.keeper import Keeper
from gctutor.widgets.lab import records
from gctutor.widgets.lab.forecast import Forecast
from gctutor.widgets.lab.setup import Setup

_UNDO_DEPTH = 200


class History:
    """`arguments` is the fingerprint of those that made `first`."""

    def __init__(self, first: Setup, arguments: str, keeper: Keeper) -> None:
        self.first = self.now = Forecast.of(first)
        self.past: list[Forecast] = []
        self._arguments, self._keeper = arguments, keeper

    def resume(self) -> list[str]:
        """Go on from the cell's record, if it has one, and say so. The record itself stays until the next edit."""
        if (record := self._keeper.claim(self._arguments)) is None:
            return []
        try:
            with collected_warnings():
                left = Forecast.of(records.from_record(record, self.first.setup), self.first.basins)
                set_aside = [left.setup.followed_by(setup) for setup in left.setup.shelved if setup.landscape.bumps]
                earlier = [Forecast.of(setup, self.first.basins) for setup in set_aside]  # for Undo to bring back
        except GCTutorError as error:
            return [f"The experiment that was kept in this cell could not be opened. {error}"]
        if record.get("arguments") != self._arguments:
            self.past = [left]
            return ["The lab's arguments have changed, so it starts from them. Undo brings back your earlier work."]
        self.past, self.now = [self.first, *earlier], left
        return ["This is your experiment as you left it. Reset goes back to the original."]

    def go_to(self, setup: Setup, *, afresh: bool = False) -> None:
        """Unless it starts `afresh`, its basins keep their present colours."""
        if setup.landscape == self.now.setup.landscape:  # whose critical points are already known
            setup = replace(setup, landscape=self.now.setup.landscape)
        if setup != self.now.setup:
            forecast = Forecast.of(setup, None if afresh else self.now.basins)
            self.past, self.now = [*self.past[-_UNDO_DEPTH:], self.now], forecast
        self._keep()

    def undo(self) -> None:
        if self.past:
            self.now = self.past.pop()
            self._keep()

    def _keep(self) -> None:
        setup, first = self.now.setup, self.first.setup
        self._keeper.keep(None if setup == first else records.record_of(setup, first, self._arguments))
