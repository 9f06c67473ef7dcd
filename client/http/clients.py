"""`Client` and `AsyncClient`: the steps of `exchange.py`, carried out on a pool of connections."""

import asyncio
import os
import ssl
import time
from collections.abc import Coroutine
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import httpx

from gapweight.client.http.calls import Calls
from gapweight.client.http.exchange import Call, Exchange, Received, Retries
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.reply import Analysis, Decision
from gapweight.schemas.report import Report

T = TypeVar("T")
Pool = TypeVar("Pool", httpx.Client, httpx.AsyncClient)
Loop = asyncio.AbstractEventLoop | None
Awaited = Coroutine[Any, Any, T]
Results = list[Decision | InvalidRequest]

DEFAULT_RETRIES = Retries()


class _Connected(Generic[Pool]):
    """A pool of connections for each process and event loop.

    A fork that used its parent's connections would read its siblings' replies.
    """

    _pool_class: ClassVar[type[Any]]

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        api_key: str | None = None,
        timeout: float = 65.0,
        retries: Retries = DEFAULT_RETRIES,
        verify: ssl.SSLContext | bool = True,
    ) -> None:
        """Connects on first use.

        Args:
            url: The service's address, with any path prefix.
            api_key: Its key, if it has one.
            timeout: Seconds for each wait on the network. The service gives up a little sooner.
            retries: How a call that failed is repeated.
            verify: Whether to verify TLS, or the context to do it with.
        """
        self._exchange, self._verify = Exchange(url, api_key, timeout, retries), verify
        self._pools: dict[tuple[int, Loop], Pool] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A copy opens connections of its own."""
        return vars(self) | {"_pools": {}}

    def _pool(self, loop: Loop = None) -> Pool:
        owner = os.getpid(), loop
        if (pool := self._pools.get(owner)) is not None:
            return pool
        for process, other in list(self._pools):
            if other is not None and other.is_closed():
                self._pools.pop((process, other), None)
        return self._pools.setdefault(owner, self._pool_class(verify=self._verify))

    def _take_pool(self, loop: Loop = None) -> Pool | None:
        return self._pools.pop((os.getpid(), loop), None)


class Client(_Connected[httpx.Client], Calls[Decision, Results, Analysis, Report]):
    """A Gapweight service, called like the library. Threads and forks may share one.

    A refusal raises `InvalidRequest`, a missed deadline `DeadlineExceeded`, and any other
    failure `ServiceError`.
    """

    _pool_class = httpx.Client

    def close(self) -> None:
        """Close this process's connections."""
        if pool := self._take_pool():
            pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, call: Call[T]) -> T:
        received: Received | None = None
        while True:
            try:
                step, received = call.send(received), None
                if isinstance(step, httpx.Request):
                    received = self._pool().send(step)
                else:
                    time.sleep(step)
            except httpx.RequestError as error:
                received = error
            except StopIteration as end:
                return cast(T, end.value)


class AsyncClient(
    _Connected[httpx.AsyncClient],
    Calls[Awaited[Decision], Awaited[Results], Awaited[Analysis], Awaited[Report]],
):
    """`Client` for asyncio: the same arguments, results and errors, awaited."""

    _pool_class = httpx.AsyncClient

    async def aclose(self) -> None:
        """Close this event loop's connections."""
        if pool := self._take_pool(asyncio.get_running_loop()):
            await pool.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def _run(self, call: Call[T]) -> T:
        received: Received | None = None
        while True:
            try:
                step, received = call.send(received), None
                if isinstance(step, httpx.Request):
                    received = await self._pool(asyncio.get_running_loop()).send(step)
                else:
                    await asyncio.sleep(step)
            except httpx.RequestError as error:
                received = error
            except StopIteration as end:
                return cast(T, end.value)
