"""What the regressions know of the rewards as a whole."""

import math
from dataclasses import dataclass


@dataclass
class Rewards:
    """Sums of the rewards, measured from the first so that they keep their digits."""

    seen: int = 0
    offset: float = 0.0
    total: float = 0.0
    squares: float = 0.0
    others: int = 0
    """How many were neither 0 nor 1."""
    last: float = 0.0
    repeats: int = 0
    """How many were the same as the one before."""

    def add(self, reward: float) -> float:
        """Returns the reward less the offset."""
        if not self.seen:
            self.offset = reward
        self.repeats, self.last = self.repeats + (reward == self.last), reward
        return self._count(reward, 1)

    def replace(self, old: float, new: float) -> None:
        self._count(old, -1)
        self._count(new, 1)

    def _count(self, reward: float, times: int) -> float:
        self.seen += times
        self.others += times * (reward != 0 and reward != 1)
        reward -= self.offset
        self.total += times * reward
        self.squares += times * reward * reward
        return reward

    def rate(self) -> float:
        """The smoothed mean of rewards that are all 0 or 1, and otherwise NaN."""
        ones = self.total + self.seen * self.offset
        return math.nan if self.others else (ones + 0.5) / (self.seen + 1)

    def often_repeat(self) -> bool:
        return 5 * self.repeats > self.seen

    def signal(self) -> float:
        """A first guess at the variance of the means, over the noise's. Lifts scale with a rate."""
        rate = self.rate()
        return rate / (1 - rate) if rate < 0.5 else 1.0

    def deviation(self, squared_error: float) -> float:
        """σ from a fit's squared error. Any unit will do until the rewards differ at all."""
        if not self.others:
            return math.sqrt((max(squared_error, 0.0) + 0.25) / (self.seen + 1))
        if self.squares < 1e-150:
            return abs(self.offset) if abs(self.offset) > 1e-75 else 1.0
        return math.sqrt(max(squared_error, 1e-12 * self.squares) / max(self.seen - 1, 1))
