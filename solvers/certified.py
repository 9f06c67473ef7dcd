"""What a solver that minimises V(p) returns."""

from typing import NamedTuple

from gapweight.solvers.compiled import Floats


class Certified(NamedTuple):
    """A distribution, with its certificate."""

    probabilities: Floats
    expected_gap: float
    value: float
    """A bound on V(p). Infinite where none is proven, as when a guardrail starves a decision."""
    lower: float
    """A value that no allowed distribution can beat."""
