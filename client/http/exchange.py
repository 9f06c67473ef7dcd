"""One call to the service, with no I/O: what to send, when to retry, and what the reply means.

A call is a generator. It yields a request and is sent the response (or the network's error), or
yields a number of seconds to wait. `Client` and `AsyncClient` only carry those steps out.
"""

import os
import random
import time
from collections.abc import Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx

from gapweight.client.documents import plain
from gapweight.errors import GapweightError, InvalidType, InvalidValue
from gapweight.schemas import wire
from gapweight.schemas.errors import InvalidRequest, Location
from gapweight.schemas.limits import DEFAULT_LIMITS
from gapweight.schemas.parse import parse
from gapweight.schemas.reply import Analysis, Decision
from gapweight.schemas.request import AnalyzeRequest, DecideRequest
from gapweight.solvers.errors import DeadlineExceeded

T = TypeVar("T")
Outcome = httpx.Response | httpx.RequestError
Call = Generator[httpx.Request | float, Outcome | None, T]

_ANSWERS = frozenset({"choice", "results", "curve"})
_REFUSED = (400, 413, 422)
_PASSING = (429, 502, 503)
_UNENCODABLE = (TypeError, ValueError, OverflowError)
_JITTER = random.SystemRandom()  # Leaves the caller's seeded `random` alone.


class ServiceError(GapweightError, RuntimeError):
    """The service gave no answer, for a reason other than the request's content."""

    def __init__(
        self, message: str, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, or None where the network failed."""
        self.retry_after = retry_after
        """The seconds that the service asked the caller to wait, if it did."""


@dataclass(frozen=True, slots=True)
class Retries:
    """How a call is repeated after a network failure, a 429, a 502 or a 503."""

    attempts: int = 3
    """The most times that a request is sent."""
    backoff: float = 0.05
    """About the first wait, in seconds. Each later one is twice as long."""
    longest_wait: float = 5.0
    """A `Retry-After` beyond this many seconds ends the call at once."""

    def __post_init__(self) -> None:
        if not (self.attempts >= 1 and self.backoff >= 0 and self.longest_wait >= 0):
            raise InvalidValue("`attempts` must be at least 1, and the waits at least 0")


class Exchange:
    """The calls to one service."""

    def __init__(self, url: str, api_key: str | None, timeout: float, retries: Retries) -> None:
        base = httpx.URL()
        with suppress(httpx.InvalidURL):  # Its message may quote a password.
            base = httpx.URL(url)
        if base.scheme not in ("http", "https") or not base.host:
            raise InvalidValue(
                "`url` must start with http:// or https://, then a host and any port"
            )
        if not (isinstance(timeout, int | float) and timeout > 0):
            raise InvalidValue("`timeout` must be above 0 seconds")
        if not isinstance(retries, Retries):
            raise InvalidType("`retries` must be a `Retries`, as in Retries(attempts=3)")
        headers = {"Content-Type": wire.MSGPACK, "Accept": wire.MSGPACK}
        if api_key is not None:
            if not isinstance(api_key, str):
                raise InvalidType("`api_key` must be text")
            if not (
                api_key.isascii() and api_key.isprintable() and api_key.strip() == api_key != ""
            ):
                raise InvalidValue("`api_key` must be printable ASCII, with no space at either end")
            headers["Authorization"] = f"Bearer {api_key}"
        self._urls = {
            route: base.copy_with(path=f"{base.path.rstrip('/')}/{route}")
            for route in ("decide", "decide/batch", "analyze")
        }
        self._headers, self._retries = httpx.Headers(headers), retries
        self._extensions = {"timeout": httpx.Timeout(min(timeout, 1e6)).as_dict()}

    def decide(self, fields: Mapping[str, Any]) -> Call[Decision]:
        body = _encode(_keyed(plain(fields)), DecideRequest)
        return Decision.model_validate((yield from self._post("decide", body)))

    def analyze(self, fields: Mapping[str, Any]) -> Call[Analysis]:
        body = _encode(plain(fields), AnalyzeRequest)
        return Analysis.model_validate((yield from self._post("analyze", body)))

    def decide_batch(
        self, requests: Iterable[Mapping[str, Any]]
    ) -> Call[list[Decision | InvalidRequest]]:
        rows = [_keyed(plain(request)) for request in requests]
        try:
            body = wire.dumps({"requests": rows}, wire.MSGPACK)
        except _UNENCODABLE:
            for position, row in enumerate(rows):
                _encode(row, DecideRequest, ("requests", position))
            raise
        reply = yield from self._post("decide/batch", body)
        return [
            InvalidRequest(row["detail"]) if "detail" in row else Decision.model_validate(row)
            for row in reply["results"]
        ]

    def _post(self, route: str, body: bytes) -> Call[Any]:
        request = httpx.Request(
            "POST",
            self._urls[route],
            headers=self._headers,
            content=body,
            extensions=self._extensions,
        )
        retries = self._retries
        pause = retries.backoff
        for _ in range(retries.attempts - 1):
            try:
                return _read((yield request), request.url)
            except ServiceError as error:
                asked = error.retry_after or 0.0
                if error.status not in (None, *_PASSING) or asked > retries.longest_wait:
                    raise
            yield min(asked + pause * _JITTER.uniform(0.5, 1.5), retries.longest_wait)
            pause *= 2
        return _read((yield request), request.url)


def _keyed(request: Any) -> Any:
    """The key is chosen here, not by the service, so that every attempt gives the same draw."""
    if isinstance(request, dict) and request.get("key") is None:
        request["key"] = os.urandom(16).hex()
    return request


def _encode(request: Any, schema: type[Any], loc: Location = ()) -> bytes:
    """Always MessagePack: JSON would turn a NaN into null, which means absent."""
    try:
        return wire.dumps(request, wire.MSGPACK)
    except _UNENCODABLE:
        try:
            parse(schema, request, DEFAULT_LIMITS)  # Names the field at fault.
        except InvalidRequest as refusal:
            for fault in refusal.detail:
                fault["loc"][1:1] = loc
            raise refusal from None
        message = "must hold only text, arrays, and numbers that fit in 64 bits"
        raise InvalidRequest.at(loc, message) from None


def _read(outcome: Outcome | None, url: httpx.URL) -> Any:
    """The document of a successful reply. Anything else raises."""
    if not isinstance(outcome, httpx.Response):
        where = url.netloc.decode()  # The host and port, without any password.
        message = f"no reply from the service at {where}: {type(outcome).__name__}: {outcome}"
        raise ServiceError(message) from outcome
    status, document = outcome.status_code, None
    with suppress(InvalidRequest):  # A proxy's error page is not a document.
        document = wire.loads(outcome.content, outcome.headers.get("Content-Type", ""))
    if status == 200 and isinstance(document, dict) and not _ANSWERS.isdisjoint(document):
        return document
    refusal = _refusal(document)
    if refusal is not None and status in _REFUSED:
        raise refusal
    reason = refusal.detail[0]["msg"] if refusal else "the reply is not from Gapweight"
    if status == 504:
        raise DeadlineExceeded(reason if refusal else "a proxy gave up waiting for the service")
    message = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}: {reason}"
    raise ServiceError(message, status, _seconds(outcome.headers.get("Retry-After", "")))


def _refusal(document: Any) -> InvalidRequest | None:
    match document:
        case {"detail": [{"loc": list(), "msg": str()}, *_] as detail}:
            return InvalidRequest(list(detail))
        case {"detail": str(message)}:
            return InvalidRequest.at((), message)
    return None


def _seconds(retry_after: str) -> float | None:
    """`Retry-After` is a number of seconds, or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0.0)
    except ValueError:
        return None
