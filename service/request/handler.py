"""The solving routes: key, body, work, reply, and a record of each."""

import asyncio
import hashlib
import hmac
import math
import time
from functools import lru_cache

from starlette.types import Receive, Scope, Send

from gapweight import Deadline, DeadlineExceeded
from gapweight.schemas import wire
from gapweight.service.request.queues import Lane
from gapweight.service.request.refusals import Refusal, client_left, refusal_for
from gapweight.service.request.transfer import UNCOUNTED, Room, Transfer
from gapweight.service.request.work import PLANNERS, Formats, Work
from gapweight.service.settings import Settings
from gapweight.service.telemetry.records import Outcome, Records

ON_LOOP = 3e5
"""The most work, of about a nanosecond a unit, for one step on the event loop."""
SHORT = 5e7
"""The most for one step in the short lane, which long solves therefore never fill."""


class Solving:
    """What the three routes of one worker share."""

    def __init__(self, settings: Settings, warm: set[str]) -> None:
        self._settings, self._limits, self._warm = settings, settings.limits, warm
        key = settings.api_key
        self._key = None if key is None else _digest(key.get_secret_value().encode())
        self._room, self._records = Room(settings.max_held), Records()
        self._short = Lane("short", 1, settings.queue)
        self._long = Lane("long", settings.threads, settings.queue)

    async def serve(self, route: str, scope: Scope, receive: Receive, send: Send) -> None:
        start, headers = time.perf_counter(), dict(scope["headers"])
        formats = _formats(headers.get(b"content-type", b""), headers.get(b"accept", b""))
        work = Work(PLANNERS[route], self._limits, formats)
        transfer = Transfer(scope, receive, send, self._room, self._settings)
        status, reason, sent = 200, None, [(b"content-type", formats.reply.encode())]
        try:
            try:
                self._check_key(headers.get(b"authorization", b""))
                work.begin(await transfer.read(int(headers.get(b"content-length", 0))))
                deadline = Deadline(self._settings.deadline)
                reply = work.advance(ON_LOOP, self._warm, deadline)
                reply = reply or await self._watched(work, transfer, deadline)
            except Exception as error:
                refusal = refusal_for(error, self._settings.deadline)
                status, reason = refusal.status, refusal.reason
                reply = wire.dumps({"detail": refusal.detail}, formats.reply)
                sent += refusal.headers
            outcome = Outcome(route, work.kind, status, reason)
            self._records.add(outcome, time.perf_counter() - start)
            del work  # A slow reader holds only its reply.
            await transfer.write(status, sent, reply)
        finally:
            transfer.hold(0)

    def _check_key(self, authorization: bytes) -> None:
        """Digests are compared, so that the time does not tell even the key's length."""
        if self._key is None:
            return
        scheme, _, key = authorization.partition(b" ")
        if not hmac.compare_digest(_digest(key.strip()), self._key) or scheme.lower() != b"bearer":
            message = "must be `Bearer KEY`, with the service's API key"
            raise Refusal.of(401, "unauthorized", message, "header", "authorization")

    async def _watched(self, work: Work, transfer: Transfer, deadline: Deadline) -> bytes:
        """Finish on threads, unless the deadline passes or the client goes away first."""
        self._room.require(0)
        finishing = asyncio.create_task(self._on_threads(work, transfer, deadline))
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

    async def _on_threads(self, work: Work, transfer: Transfer, deadline: Deadline) -> bytes:
        reply = None
        while reply is None:
            lane, most = (self._short, SHORT) if work.next <= SHORT else (self._long, math.inf)
            if work.solve is not None and work.size > UNCOUNTED:
                # It waits as arrays, where one byte of the body may have become eight.
                transfer.reserve(min(8 * work.size, int(self._room.limit)))
            reply = await lane.run(work.advance, most, self._warm, deadline)
        return reply


def _digest(key: bytes) -> bytes:
    return hashlib.blake2s(key).digest()


@lru_cache(maxsize=64)
def _formats(content_type: bytes, accept: bytes) -> Formats:
    """The reply is in the format that `Accept` prefers, and in the body's if it names neither."""
    body = wire.MSGPACK if _media_range(content_type)[0] == wire.MSGPACK else wire.JSON
    weights = {body: 1e-4} | dict(map(_media_range, accept.split(b",")))
    return Formats(body, max((wire.MSGPACK, wire.JSON), key=lambda name: weights.get(name, 1e-5)))


def _media_range(text: bytes) -> tuple[str, float]:
    """A media type and its weight: `application/json; q=0.5`."""
    name, _, parameters = text.decode("latin-1").lower().replace(" ", "").partition(";")
    try:
        return name, float(parameters.partition("q=")[2].partition(";")[0])
    except ValueError:
        return name, 1.0
