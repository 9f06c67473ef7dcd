"""A transport that needs fewer system calls, and loses no reply when it closes."""

import asyncio
from collections.abc import Callable

_GATHERED = 16_384  # Bytes.
_LINGER = 5  # Seconds.
_unflushed: list["GatheringTransport"] = []  # A process serves on one loop.


class GatheringTransport:
    """Sends small writes together, once the loop has served what is ready.

    A reply's head and body then take one system call and one packet, where they took two.
    """

    def __init__(
        self,
        transport: asyncio.Transport,
        loop: asyncio.AbstractEventLoop,
        client_is_sending: Callable[[], bool],
    ) -> None:
        self._transport, self._loop, self._client_is_sending = transport, loop, client_is_sending
        self.pause_reading, self.resume_reading = transport.pause_reading, transport.resume_reading
        self._pending = self._sent_ahead = b""
        self.lingering = False
        """Whether it is closed but for discarding what the client still sends."""

    def is_closing(self) -> bool:
        return self.lingering or self._transport.is_closing()

    def write(self, data: bytes) -> None:
        if len(data) > _GATHERED:  # At once, so that the transport can push back.
            self.flush()
            self._pending = data
            self.flush()
        elif self._pending:
            self._pending += data
        else:
            if not _unflushed:
                self._loop.call_soon(_flush_all)
            _unflushed.append(self)
            self._pending = data

    def send_ahead(self, start: bytes) -> None:
        """Send now the bytes with which the next write is known to begin."""
        self.flush()
        self._transport.write(start)
        self._sent_ahead = start

    def close(self) -> None:
        """A client that is still sending gets time to finish, or a reset would lose its reply."""
        self.flush()
        if not self._client_is_sending():
            self._transport.close()
        elif not self.is_closing():
            self.lingering = True
            self._transport.write_eof()
            self._transport.resume_reading()
            self._loop.call_later(_LINGER, self._transport.close)

    def flush(self) -> None:
        if self._pending and not self.is_closing():
            self._transport.write(self._pending.removeprefix(self._sent_ahead))
            self._sent_ahead = b""
        self._pending = b""


def _flush_all() -> None:
    due = _unflushed.copy()
    _unflushed.clear()  # First, so that a write that raises cannot stop later turns.
    for transport in due:
        transport.flush()
