"""The solving routes: key, body, steps, reply, and a record of each."""

import asyncio
import math
import threading
import time

from starlette.types import Receive, Scope, Send

from gapweight import Deadline, DeadlineExceeded
from gapweight.schemas import wire
from gapweight.service.request.headers import (
    DEADLINE,
    check_encoding,
    check_key,
    formats_of,
    seconds_of,
)
from gapweight.service.request.queues import ThreadQueue
from gapweight.service.request.refusals import client_left, refused_for
from gapweight.service.request.routes import ROUTES
from gapweight.service.request.steps import Steps
from gapweight.service.request.transfer import UNCOUNTED, Transfer, TransferLimits
from gapweight.service.settings import Settings
from gapweight.service.telemetry.records import Records

ON_LOOP = 3e5
"""The most work, of about a nanosecond a unit, for one step on the event loop."""
SHORT = 5e7
"""The most for one step in the short queue, which long solves therefore never fill."""


class _Arrived(threading.local):
    """The requests on this thread's event loop whose bodies have just been read."""

    def __init__(self) -> None:
        self.waiting: list[Steps] = []


class Handler:
    """What the solving routes of one worker share."""

    def __init__(self, settings: Settings, warm: set[str]) -> None:
        self._deadline, self._limits, self._warm = settings.deadline, settings.limits, warm
        key = settings.api_key
        self._key = None if key is None else key.get_secret_value().encode()
        self._transfers, self._records = TransferLimits(settings), Records()
        self._arrived = _Arrived()
        self._short = ThreadQueue("short", 1, settings.queue)
        self._long = ThreadQueue("long", settings.threads, settings.queue)
        # But for their kernels these would run on the event loop, which turns no request away.
        self._cold = ThreadQueue("cold", settings.threads, math.inf)

    async def serve(self, path: str, scope: Scope, receive: Receive, send: Send) -> None:
        start, headers = time.perf_counter(), dict(scope["headers"])
        formats = formats_of(headers.get(b"content-type", b""), headers.get(b"accept", b""))
        transfer, steps, seconds = Transfer(receive, send, self._transfers), None, self._deadline
        status, reason, sent = 200, None, [(b"content-type", formats.reply.encode())]
        try:
            try:
                if self._key is not None:
                    check_key(headers.get(b"authorization", b""), self._key)
                if b"content-encoding" in headers:
                    check_encoding(headers[b"content-encoding"])
                if DEADLINE in headers:
                    seconds = min(seconds, seconds_of(headers[DEADLINE]))
                length = int(headers.get(b"content-length", 0))
                steps = Steps(ROUTES[path], formats, await transfer.read(length), Deadline(seconds))
                (waiting := self._arrived.waiting).append(steps)
                await asyncio.sleep(0)  # Every other request that has arrived joins it.
                if waiting:
                    self._take_short_steps(waiting)
                if steps.error is not None:
                    raise steps.error
                reply = steps.reply or await self._watched(steps, transfer)
            except Exception as error:
                refused = refused_for(error, seconds)
                status, reason = refused.status, refused.reason
                reply = wire.dumps({"detail": refused.detail}, formats.reply)
                sent += refused.headers
            kind = "none" if steps is None else steps.kind
            self._records.add((path, kind, status, reason), time.perf_counter() - start)
            del steps  # A slow reader holds only its reply.
            await transfer.write(status, sent, reply)
        finally:
            transfer.hold(0)

    def _take_short_steps(self, waiting: list[Steps]) -> None:
        """Admit all the requests, then solve them all, so that the code of each stays in cache."""
        for steps in 2 * waiting:
            try:
                if steps.fits(ON_LOOP):
                    steps.take(self._limits, self._warm)
            except Exception as error:
                steps.error = error
        waiting.clear()

    async def _watched(self, steps: Steps, transfer: Transfer) -> bytes:
        """Finish on threads, unless the deadline passes or the client goes away first."""
        self._transfers.require(0)
        finishing = asyncio.create_task(self._through_queues(steps, transfer))
        leaving = asyncio.create_task(transfer.closed())
        try:
            await asyncio.wait(
                (finishing, leaving),
                timeout=steps.deadline.remaining(),
                return_when=asyncio.FIRST_COMPLETED,
            )
            if finishing.done():
                return finishing.result()
            raise client_left() if leaving.done() else DeadlineExceeded
        finally:
            steps.deadline.cancel()
            finishing.cancel()
            leaving.cancel()

    async def _through_queues(self, steps: Steps, transfer: Transfer) -> bytes:
        while steps.reply is None:
            if steps.solve is not None and steps.size > UNCOUNTED:
                # It waits as arrays, where one byte of the body may have become eight.
                transfer.reserve(min(8 * steps.size, int(self._transfers.max_held)))
            if steps.cold and steps.work <= ON_LOOP and steps.size <= UNCOUNTED:
                await self._cold.run(self._take_on_thread, steps, math.inf)
            elif steps.fits(SHORT):
                await self._short.run(self._take_on_thread, steps, SHORT)
            else:
                await self._long.run(self._take_on_thread, steps, math.inf)
        return steps.reply

    def _take_on_thread(self, steps: Steps, allowance: float) -> None:
        steps.take(self._limits, self._warm)
        if steps.fits(allowance):
            steps.take(self._limits, self._warm)
