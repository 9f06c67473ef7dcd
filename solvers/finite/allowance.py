"""The floors and caps of a game's columns, and the cheapest way to fill them."""

import numpy as np

from gapweight.solvers.allowed import total
from gapweight.solvers.compiled import Floats, Ints


class Allowance:
    """`allowed.fill` does the same in one compiled call, but does not show its order."""

    def __init__(self, floor: Floats, cap: Floats) -> None:
        self.floor, self.cap, self.room = floor, cap, cap - floor
        self.spare = min(max(1 - total(floor), 0.0), total(self.room))
        """The mass that the floors leave."""

    def order(self, costs: Floats) -> tuple[Ints, int]:
        """The columns from the cheapest, and how many of them the spare mass fills to the cap."""
        order = np.argsort(costs)
        full = int(np.searchsorted(np.cumsum(self.room[order]), self.spare))
        return order, min(full, len(order) - 1)

    def resting(self, full: Ints) -> Floats:
        """These columns at their caps, and the others at their floors."""
        p = self.floor.copy()
        p[full] = self.cap[full]
        return p

    def cheapest(self, order: Ints, full: int) -> Floats:
        """The distribution that fills the columns in this order."""
        p = self.resting(order[:full])
        p[order[full]] += 1 - total(p)
        return p
