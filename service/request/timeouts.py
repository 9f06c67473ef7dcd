"""A timeout that costs almost nothing where it is not needed."""

import asyncio
import time
from typing import Any


class SharedTimeout:
    """`asyncio.timeout(seconds)` for any number of tasks, on one timer.

    Most bodies arrive with their headers, and a timer for each would cost a tenth of a request.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._due: dict[asyncio.Task[Any], float] = {}  # In the order of their times.
        self._timed: asyncio.AbstractEventLoop | None = None

    def start(self) -> asyncio.Task[Any]:
        """Cancel the running task unless it is given to `stop` in time."""
        loop = asyncio.get_running_loop()
        task = asyncio.current_task(loop)
        assert task is not None
        self._due[task] = time.monotonic() + self.seconds
        if self._timed is not loop:
            self._timed = loop
            loop.call_later(self.seconds, self._cancel_overdue, loop)
        return task

    def stop(self, task: asyncio.Task[Any]) -> None:
        """Raises `TimeoutError` if the task was cancelled for being late, and for nothing else."""
        if self._due.pop(task, None) is None and task.uncancel() == 0:
            raise TimeoutError

    def _cancel_overdue(self, loop: asyncio.AbstractEventLoop) -> None:
        for task, due in list(self._due.items()):
            if (left := due - time.monotonic()) > 0:
                loop.call_later(left, self._cancel_overdue, loop)
                return
            del self._due[task]
            task.cancel()
        self._timed = None
