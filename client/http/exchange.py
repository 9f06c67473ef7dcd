"""One call to the service, with no I/O: what to send, when to retry, and what the reply means.

A call is a generator. It yields a request and is sent the response (or the network's error), or
yields a number of seconds to wait. `Client` and `AsyncClient` only carry those steps out.
"""

import random
import time
from collections.abc import Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar

import httpx

from gapweight.client.http.bodies import encode, encode_batch, keyed
from gapweight.errors import GapweightError, InvalidType, InvalidValue
from gapweight.schemas import wire
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.reply import Analysis, Decision
from gapweight.schemas.report import Report, ReportRequest
from gapweight.schemas.request import AnalyzeRequest, DecideRequest
from gapweight.solvers.errors import DeadlineExceeded
from gapweight.version import __version__

T = TypeVar("T")
Received = httpx.Response | httpx.RequestError
Call = Generator[httpx.Request | float, Received | None, T]

_ANSWERS = frozenset({"choice", "results", "curve", "summary"})
_REFUSED = (400, 413, 422)
_PASSING = (429, 502, 503)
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
        timeout = min(timeout, 1e6)
        headers = {
            "Content-Type": wire.MSGPACK,
            "Accept": wire.MSGPACK,
            "User-Agent": f"gapweight/{__version__}",
            # The service gives up first. Otherwise a long solve would look lost, and be sent again.
            wire.DEADLINE_HEADER: f"{max(0.8 * timeout, timeout - 2):g}",
        }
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
            for route in ("decide", "decide/batch", "analyze", "report")
        }
        self._headers, self._retries = httpx.Headers(headers), retries
        self._extensions = {"timeout": httpx.Timeout(timeout).as_dict()}

    def decide(self, fields: Mapping[str, Any]) -> Call[Decision]:
        request = keyed(fields)
        return _decision((yield from self._post("decide", encode(request, DecideRequest))), request)

    def analyze(self, fields: Mapping[str, Any]) -> Call[Analysis]:
        body = encode(fields, AnalyzeRequest)
        return Analysis.model_validate((yield from self._post("analyze", body)))

    def report(self, fields: Mapping[str, Any]) -> Call[Report]:
        body = encode(fields, ReportRequest)
        return Report.model_validate((yield from self._post("report", body)))

    def decide_batch(
        self, requests: Iterable[Mapping[str, Any]]
    ) -> Call[list[Decision | InvalidRequest]]:
        rows = [keyed(request) for request in requests]
        results = (yield from self._post("decide/batch", encode_batch(rows))).get("results")
        if results is None or len(results) != len(rows):
            raise _mismatch()
        return [
            InvalidRequest(result["detail"]) if "detail" in result else _decision(result, row)
            for result, row in zip(results, rows, strict=True)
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


def _decision(reply: Any, request: Mapping[str, Any]) -> Decision:
    if reply.get("key") != request["key"]:
        raise _mismatch()
    return Decision.model_validate(reply)


def _mismatch() -> ServiceError:
    return ServiceError("the reply answers another request; does a proxy cache replies?", 200)


def _read(received: Received | None, url: httpx.URL) -> Any:
    """The document of a successful reply. Anything else raises."""
    if not isinstance(received, httpx.Response):
        where = url.netloc.decode()  # The host and port, without any password.
        message = f"no reply from the service at {where}: {type(received).__name__}: {received}"
        raise ServiceError(message) from received
    status, document = received.status_code, None
    with suppress(InvalidRequest):  # A proxy's error page is not a document.
        document = wire.loads(received.content, received.headers.get("Content-Type", ""))
    if status == 200 and isinstance(document, dict) and not _ANSWERS.isdisjoint(document):
        return document
    refusal = _refusal(document)
    if refusal is not None and status in _REFUSED:
        raise refusal
    reason = refusal.detail[0]["msg"] if refusal else "the reply is not from Gapweight"
    if status == 504:
        raise DeadlineExceeded(reason if refusal else "a proxy gave up waiting for the service")
    message = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}: {reason}"
    raise ServiceError(message, status, _seconds(received.headers.get("Retry-After", "")))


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
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(retry_after):  # One that names no zone is in UTC.
            return max(mktime_tz(date) - time.time(), 0.0)
    return None
