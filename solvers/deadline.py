"""The one time limit that all the work of a request shares."""

import math
import time

from gapweight.solvers.errors import DeadlineExceeded


class Deadline:
    """Solvers call `check` between rounds. Any thread may call `cancel`."""

    __slots__ = ("_end",)

    def __init__(self, seconds: float = math.inf) -> None:
        self._end = time.monotonic() + seconds

    def remaining(self) -> float:
        """Seconds left: negative once passed, and infinite where there is no limit."""
        return self._end - time.monotonic()

    def cancel(self) -> None:
        self._end = -math.inf

    def check(self) -> None:
        if time.monotonic() >= self._end:
            raise DeadlineExceeded("the deadline passed before the solve ended")
