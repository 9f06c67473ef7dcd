"""HiGHS, with its traps closed: every return code is checked, and every run obeys a deadline.

HiGHS drops coefficients under 1e-9 and accepts a NaN cost. So callers scale their arrays first,
and verify each solution against the originals.
"""

from typing import Any

import highspy

from gapweight.solvers.deadline import Deadline
from gapweight.solvers.errors import SolverFailure

_LONG_RUN = 100_000
"""Nonzeros above which one run is long enough to need watching for a caller that leaves."""


def new_highs(**options: float | str | bool) -> highspy.Highs:
    """A silent instance. Use one for each request, so that no answer depends on an earlier one.

    `threads` is left alone: changing it breaks other users of HiGHS on the same thread.
    """
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    for name, value in {"output_flag": False, **options}.items():
        checked(highs.setOptionValue(name, value))
    return highs


def checked(status: highspy.HighsStatus) -> None:
    """Raise on an error code. HiGHS would otherwise go on without the rows that it rejected."""
    if status == highspy.HighsStatus.kError:
        raise SolverFailure("HiGHS rejected the program; bring the numbers closer in size")


def run(highs: highspy.Highs, deadline: Deadline) -> highspy.HighsModelStatus:
    """Solve from the current basis, and return the model's status."""
    deadline.check()
    highs.setOptionValue("time_limit", highs.getRunTime() + max(deadline.remaining(), 0.0))

    def stop_if_cancelled(event: Any) -> None:
        event.interrupt(deadline.remaining() <= 0)

    watched = highs.getNumNz() > _LONG_RUN
    if watched:
        highs.cbSimplexInterrupt.subscribe(stop_if_cancelled)
    highs.run()
    if watched:
        highs.cbSimplexInterrupt.unsubscribe(stop_if_cancelled)
    deadline.check()
    return highs.getModelStatus()
