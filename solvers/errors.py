"""The ways in which a solve ends without an answer."""

from gapweight.errors import GapweightError


class DeadlineExceeded(GapweightError, TimeoutError):
    """The deadline passed, or the caller went away, before the solve ended."""


class SolverFailure(GapweightError, ArithmeticError):
    """Floating point cannot give a verified answer. The message says what to change."""
