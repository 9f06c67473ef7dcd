"""The ways in which a solve ends without an answer."""


class DeadlineExceeded(TimeoutError):
    """The deadline passed, or the caller went away, before the solve ended."""


class SolverFailure(ArithmeticError):
    """Floating point cannot give a verified answer. The message says what to change."""
