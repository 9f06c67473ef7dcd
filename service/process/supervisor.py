"""The process that owns the port, replaces workers that die, and bounds the time to stop."""

import math
import os
import signal
import socket
import tempfile
import time
from functools import partial
from threading import Thread
from typing import Any

from prometheus_client.multiprocess import mark_process_dead
from uvicorn.config import STARTUP_FAILURE, Config
from uvicorn.supervisors import Multiprocess

from gapweight.service.process.signals import HANGUP, stop_signals
from gapweight.service.settings import Settings
from gapweight.service.telemetry import logs

_WORKER_ENVIRONMENT = {
    # BLAS counts the machine's cores, not the container's, and requests already run side by side.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}
# Faulting in fresh pages takes longer than receiving a large body. So glibc reuses blocks of up to
# 32 MB, keeps 128 MB of them, and asks for huge pages.
_ALLOCATOR = (
    "glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=134217728"
    ":glibc.malloc.hugetlb=1"
)


def listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    return socket.create_server((settings.host, settings.port), family=family, backlog=2048)


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def supervise(settings: Settings, listener: socket.socket) -> bool:
    """Serve until a signal to stop. False if the workers could not start."""
    logs.start(settings.log_level)
    with tempfile.TemporaryDirectory(prefix="gapweight-", dir=_metrics_parent()) as folder:
        os.environ.update(_WORKER_ENVIRONMENT, PROMETHEUS_MULTIPROC_DIR=folder)
        os.environ.setdefault("GLIBC_TUNABLES", _ALLOCATOR)
        supervisor = _Supervisor(_config(settings), [listener])
        keyed = settings.api_key is not None
        fields = {"url": url_of(listener), "workers": settings.workers, "keyed": keyed}
        logs.logger.info("listening", extra={"fields": fields})
        supervisor.run()
    logs.logger.info("stopped")
    logs.flush()
    return all(worker.exitcode != STARTUP_FAILURE for worker in supervisor.processes)


def _metrics_parent() -> str | None:
    """Workers map their metrics into memory, and would crash if those files' disk were full."""
    return None if "TMPDIR" in os.environ or not os.access("/dev/shm", os.W_OK) else "/dev/shm"


def _config(settings: Settings) -> Config:
    return Config(
        partial(_worker, settings),
        factory=True,
        workers=settings.workers,
        http="gapweight.service.process.connection:Connection",
        ws="none",
        lifespan="on",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than a proxy's 60 s, so that the proxy closes first.
        timeout_lame_duck=settings.drain,
        timeout_graceful_shutdown=math.ceil(settings.deadline) + 2,
        timeout_worker_healthcheck=30,  # Decoding a large body holds the GIL for seconds.
    )


def _worker(settings: Settings) -> Any:
    from gapweight.service.process import worker  # Only workers load the solvers.

    logs.start(settings.log_level)
    return worker.create(settings)


class _Supervisor(Multiprocess):
    def __init__(self, config: Config, sockets: list[socket.socket]) -> None:
        """Stops at once. uvicorn would wait for its next poll, and restart workers on a hangup."""
        stops = stop_signals()
        super().__init__(config, sockets)
        if HANGUP is not None:  # Unless it is one of `stops`. Workers inherit this.
            signal.signal(HANGUP, signal.SIG_IGN)
        for number in stops:  # The main thread may hold the event's lock.
            signal.signal(number, lambda *_: Thread(target=self.should_exit.set).start())

    def keep_subprocess_alive(self) -> None:
        before = {worker.pid for worker in self.processes}
        for worker in self.processes:  # Open here too, it would hide a death during the check.
            worker.child_conn.close()
        super().keep_subprocess_alive()
        for pid in before - {worker.pid for worker in self.processes}:
            mark_process_dead(pid)  # type: ignore[no-untyped-call]
            logs.logger.warning("worker replaced", extra={"fields": {"worker": pid}})

    def terminate_all(self) -> None:
        logs.logger.info("draining")
        for listener in self.sockets:  # Left open, it would accept what no worker will answer.
            listener.close()
        super().terminate_all()

    def join_all(self) -> None:
        patience = self.config.timeout_lame_duck + (self.config.timeout_graceful_shutdown or 0) + 2
        end = time.monotonic() + patience
        for worker in self.processes:
            worker.process.join(max(end - time.monotonic(), 0))
            worker.kill()
            worker.join()
