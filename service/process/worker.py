"""A worker of `gapweight serve`: the application, in a process that is all its own."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import FrameType

from uvicorn.config import STARTUP_FAILURE

from gapweight.service.app import Service
from gapweight.service.process.signals import stop_signals
from gapweight.service.settings import Settings
from gapweight.service.telemetry import logs, metrics


def create(settings: Settings) -> Service:
    # The event loop waits this long for the GIL, several times a request, while a thread runs
    # Python. The default is 5 ms.
    sys.setswitchinterval(2e-4)
    gc.set_threshold(20_000)  # Requests in flight alone pass the default of 700 objects.
    if os.name == "posix":
        # Pyomo makes a lock as it loads. Under "spawn" that is a named semaphore, which is left
        # behind by a process that ends on a signal, as a worker does. No process is ever forked.
        multiprocessing.set_start_method("fork", force=True)
    return Service(settings, _lifespan)


@asynccontextmanager
async def _lifespan(app: Service) -> AsyncIterator[None]:
    """Listen at once, so that health checks answer while the kernels load."""
    _drain_on_signals(app)
    threading.Thread(target=_warm_up, args=(app,), name="warm-up", daemon=True).start()
    threading.Thread(target=_end_with_supervisor, name="orphan", daemon=True).start()
    yield
    logs.flush()


def _drain_on_signals(app: Service) -> None:
    stop = signal.getsignal(signal.SIGTERM)  # uvicorn's handler.
    assert callable(stop)

    def drain(number: int, frame: FrameType | None) -> None:
        app.health.draining = True
        stop(number if number == signal.SIGINT else signal.SIGTERM, frame)

    for number in stop_signals():
        signal.signal(number, drain)


def _warm_up(app: Service) -> None:
    gc.freeze()  # Compiling sets off collections, which need not walk the modules.
    try:
        app.health.warm_up()
    except Exception as error:
        logs.failure("warm-up failed", error)
        logs.flush()
        os._exit(STARTUP_FAILURE)  # The supervisor stops too, since a new worker would fail alike.
    gc.collect()
    gc.freeze()  # Otherwise each full collection walks all of Numba, while requests wait.
    while metrics.workers_warmed() < app.settings.workers:  # A probe speaks for all of them.
        time.sleep(0.05)
    app.health.warmed = True


def _end_with_supervisor() -> None:
    """A supervisor that was killed must not leave workers that hold its port."""
    supervisor = multiprocessing.parent_process()
    assert supervisor is not None
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)
