"""Whether a worker should be sent traffic."""

import threading
import time

from gapweight.service.telemetry import logs, metrics
from gapweight.warmup import most_used_first, warm


class Health:
    """A worker is `warming`, then `ready`, then `draining`. It answers requests in all three."""

    def __init__(self, kinds: tuple[str, ...]) -> None:
        self._kinds = kinds
        self.warm_kinds: set[str] = set()
        self.warmed = self.draining = False

    @property
    def status(self) -> str:
        return "draining" if self.draining else "ready" if self.warmed else "warming"

    def warm_up(self) -> None:
        """Load the kinds' kernels. It may take minutes where they have to be compiled."""
        start = time.perf_counter()
        for kind in most_used_first(self._kinds):
            if not threading.main_thread().is_alive():  # The process is waiting to exit.
                return
            warm(kind)
            self.warm_kinds.add(kind)
        metrics.WARMED.inc()
        seconds = round(time.perf_counter() - start, 3)
        logs.logger.info("warm", extra={"fields": {"seconds": seconds}})

    def become_ready(self) -> None:
        if not self.warmed:
            self.warm_up()
            self.warmed = True
