"""`Client` and `AsyncClient`: the steps of `exchange.py`, carried out on a pool of connections."""

import asyncio
import ssl
import time
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar, Unpack, cast

import httpx

from gapweight.client.http.exchange import Call, Exchange, Outcome, Retries
from gapweight.client.http.keywords import AnalyzeFields, DecideFields
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.model import Model
from gapweight.schemas.reply import Analysis, Decision

T = TypeVar("T")
Pool = TypeVar("Pool", httpx.Client, httpx.AsyncClient)
AnyModel = Model | dict[str, Any]
Requests = Iterable[Mapping[str, Any]]

DEFAULT_RETRIES = Retries()


class _Connected(Generic[Pool]):
    _pool_class: ClassVar[type[Any]]

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        api_key: str | None = None,
        timeout: float = 60.0,
        retries: Retries = DEFAULT_RETRIES,
        verify: ssl.SSLContext | bool = True,
    ) -> None:
        """`timeout` bounds each wait on the network, in seconds. `verify` is that of httpx."""
        self._exchange = Exchange(url, api_key, timeout, retries)
        self._pool: Pool = self._pool_class(verify=verify)


class Client(_Connected[httpx.Client]):
    """A Gapweight service, called like the library. Threads may share one.

    A refusal raises `InvalidRequest`, a missed deadline `DeadlineExceeded`, and any other
    failure `ServiceError`.
    """

    _pool_class = httpx.Client

    def decide(self, model: AnyModel, **fields: Unpack[DecideFields]) -> Decision:
        """`gapweight.decide`, on the service."""
        return self._run(self._exchange.decide({"model": model, **fields}))

    def decide_batch(self, requests: Requests) -> list[Decision | InvalidRequest]:
        """Many requests in one round trip. A refused row gives its error in place of a decision."""
        return self._run(self._exchange.decide_batch(requests))

    def analyze(self, model: AnyModel, **fields: Unpack[AnalyzeFields]) -> Analysis:
        """`gapweight.analyze`, on the service."""
        return self._run(self._exchange.analyze({"model": model, **fields}))

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, call: Call[T]) -> T:
        outcome: Outcome | None = None
        while True:
            try:
                step, outcome = call.send(outcome), None
                if isinstance(step, httpx.Request):
                    outcome = self._pool.send(step)
                else:
                    time.sleep(step)
            except httpx.RequestError as error:
                outcome = error
            except StopIteration as end:
                return cast(T, end.value)


class AsyncClient(_Connected[httpx.AsyncClient]):
    """`Client` for asyncio: the same arguments, results and errors, awaited."""

    _pool_class = httpx.AsyncClient

    async def decide(self, model: AnyModel, **fields: Unpack[DecideFields]) -> Decision:
        return await self._run(self._exchange.decide({"model": model, **fields}))

    async def decide_batch(self, requests: Requests) -> list[Decision | InvalidRequest]:
        return await self._run(self._exchange.decide_batch(requests))

    async def analyze(self, model: AnyModel, **fields: Unpack[AnalyzeFields]) -> Analysis:
        return await self._run(self._exchange.analyze({"model": model, **fields}))

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def _run(self, call: Call[T]) -> T:
        outcome: Outcome | None = None
        while True:
            try:
                step, outcome = call.send(outcome), None
                if isinstance(step, httpx.Request):
                    outcome = await self._pool.send(step)
                else:
                    await asyncio.sleep(step)
            except httpx.RequestError as error:
                outcome = error
            except StopIteration as end:
                return cast(T, end.value)
