"""The metrics and the log line of each solving request."""

import asyncio
import logging
from typing import NamedTuple

from gapweight.service.telemetry import logs, metrics


class Outcome(NamedTuple):
    route: str
    kind: str
    status: int
    reason: str | None


class Records:
    """Requests that end in one turn of the event loop are recorded together, before they are sent.

    Counting a hundred alike takes no longer than counting one.
    """

    def __init__(self) -> None:
        self._ended: dict[Outcome, list[float]] = {}

    def add(self, outcome: Outcome, seconds: float) -> None:
        if not self._ended:
            asyncio.get_running_loop().call_soon(self._record)
        self._ended.setdefault(outcome, []).append(seconds)

    def _record(self) -> None:
        ended, self._ended = self._ended, {}
        for outcome, times in ended.items():
            metrics.count(*outcome, times)
            level = logging.INFO if outcome.status < 500 else logging.WARNING
            if logs.logger.isEnabledFor(level):
                fields = {k: v for k, v in outcome._asdict().items() if v is not None}
                logs.write(level, "request", fields, [{"ms": round(t * 1e3, 3)} for t in times])
