"""The solving routes: key, body, steps, reply, and a record of each."""

import asyncio
import math
import time

from starlette.types import Receive, Scope, Send

from gapweight import Deadline, DeadlineExceeded
from gapweight.schemas import wire
from gapweight.service.request.headers import (
    DEADLINE,
    ApiKey,
    check_encoding,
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


class Handler:
    """What the solving routes of one worker share."""

    def __init__(self, settings: Settings, warm: set[str]) -> None:
        self._deadline, self._limits, self._warm = settings.deadline, settings.limits, warm
        key = settings.api_key
        self._key = None if key is None else ApiKey(key.get_secret_value())
        self._transfers, self._records = TransferLimits(settings), Records()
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
                    self._key.check(headers.get(b"authorization", b""))
                if b"content-encoding" in headers:
                    check_encoding(headers[b"content-encoding"])
                if DEADLINE in headers:
                    seconds = min(seconds, seconds_of(headers[DEADLINE]))
                length = int(headers.get(b"content-length", 0))
                steps = Steps(ROUTES[path], formats, await transfer.read(length))
                deadline = Deadline(seconds)
                reply = steps.advance(ON_LOOP, self._limits, self._warm, deadline)
                reply = reply or await self._watched(steps, transfer, deadline)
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

    async def _watched(self, steps: Steps, transfer: Transfer, deadline: Deadline) -> bytes:
        """Finish on threads, unless the deadline passes or the client goes away first."""
        self._transfers.require(0)
        finishing = asyncio.create_task(self._on_threads(steps, transfer, deadline))
        leaving = asyncio.create_task(transfer.closed())
        try:
            await asyncio.wait(
                (finishing, leaving),
                timeout=deadline.remaining(),
                return_when=asyncio.FIRST_COMPLETED,
            )
            if finishing.done():
                return finishing.result()
            raise client_left() if leaving.done() else DeadlineExceeded
        finally:
            deadline.cancel()
            finishing.cancel()
            leaving.cancel()

    async def _on_threads(self, steps: Steps, transfer: Transfer, deadline: Deadline) -> bytes:
        reply = None
        while reply is None:
            queue, allowance = self._queue_for(steps)
            if steps.solve is not None and steps.size > UNCOUNTED:
                # It waits as arrays, where one byte of the body may have become eight.
                transfer.reserve(min(8 * steps.size, int(self._transfers.max_held)))
            reply = await queue.run(steps.advance, allowance, self._limits, self._warm, deadline)
        return reply

    def _queue_for(self, steps: Steps) -> tuple[ThreadQueue, float | None]:
        """Where the next step runs, and the most work that a step may take there."""
        if steps.cold:
            small = steps.work <= ON_LOOP and steps.size <= UNCOUNTED
            return (self._cold if small else self._long), None
        return (self._short, SHORT) if steps.work <= SHORT else (self._long, None)
