"""The metrics and the log line of each solving request."""

import asyncio
import logging
from collections import defaultdict

from gapweight.service.telemetry import logs, metrics

Ending = tuple[str, str, int, str | None]
"""How a request ended: its route, its kind of model, its status, and why if it was refused."""


class Records:
    """Requests that end in one turn of the event loop are recorded together, before they are sent.

    Counting a hundred alike takes no longer than counting one.
    """

    def __init__(self) -> None:
        self._ended: dict[Ending, list[float]] = defaultdict(list)

    def add(self, ending: Ending, seconds: float) -> None:
        if not self._ended:
            asyncio.get_running_loop().call_soon(self._record)
        self._ended[ending].append(seconds)

    def _record(self) -> None:
        ended, self._ended = self._ended, defaultdict(list)
        for (route, kind, status, reason), times in ended.items():
            metrics.count(route, kind, status, reason, times)
            level = logging.INFO if status < 500 else logging.WARNING
            if logs.logger.isEnabledFor(level):
                fields = {"route": route, "kind": kind, "status": status}
                fields |= {"reason": reason} if reason else {}
                logs.write_timed(level, "request", fields, times)
