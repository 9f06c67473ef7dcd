"""From a decoded document to a request that is safe to solve."""

from functools import cache
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from pydantic import ValidationError

from gapweight.schemas.errors import Fault, InvalidRequest
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.fields.strict import refusal
from gapweight.schemas.kinds import KINDS, model_class
from gapweight.schemas.limits import Cost, Limits
from gapweight.schemas.model import Model, Query
from gapweight.schemas.request import DecideRequest


class Request(Protocol):
    """What a route takes: a pydantic model that checks its fields together, and costs itself."""

    def check(self) -> Scope: ...

    def cost(self) -> Cost: ...


Q = TypeVar("Q", bound=Request)


class Job(NamedTuple, Generic[Q]):
    """A valid request within the limits."""

    query: Q
    scope: Scope
    cost: Cost


class Batch(NamedTuple):
    """Each row's job, or what is wrong with it."""

    rows: list[Job[DecideRequest[Any]] | list[Fault]]
    kinds: set[str]
    cost: Cost


def parse(schema: type[Q], document: Any, limits: Limits) -> Job[Q]:
    """Validate `document` as a `DecideRequest`, an `AnalyzeRequest` or a `ReportRequest`."""
    typed = _for_kind(schema, _kind(document))
    try:
        query = typed.__pydantic_validator__.validate_python(document)
    except ValidationError as error:
        raise refusal(error, typed) from None
    scope = query.check()
    cost = query.cost()
    limits.enforce(cost)
    return Job(query, scope, cost)


def parse_batch(document: Any, limits: Limits) -> Batch:
    """Validate each row by itself. The rows share only the limits on work and reply size."""
    rows: list[Job[DecideRequest[Any]] | list[Fault]] = []
    kinds, work, memory, reply = set(), 0.0, 0.0, 0.0
    for row in _rows(document, limits):
        try:
            job = parse(DecideRequest, row, limits)
        except InvalidRequest as error:
            rows.append(error.detail)
            continue
        rows.append(job)
        kinds.add(job.query.model.kind)
        row_work, row_memory, row_reply = job.cost
        work, memory, reply = work + row_work, max(memory, row_memory), reply + row_reply
    cost = Cost(work, memory, reply)
    limits.enforce(cost, "requests")
    return Batch(rows, kinds, cost)


def _rows(document: Any, limits: Limits) -> list[Any]:
    if type(document) is not dict or type(rows := document.get("requests")) is not list:
        raise InvalidRequest.at(("requests",), "must be a list of requests", "list_type")
    for name in document:
        if name != "requests":
            message = "unknown field; a batch has only `requests`"
            raise InvalidRequest.at((str(name)[:64],), message, "extra_forbidden")
    if len(rows) > limits.batch_length:
        message = f"holds {len(rows):,} requests, over the batch limit of {limits.batch_length:,}"
        raise InvalidRequest.at(("requests",), message, "limit_exceeded")
    return rows


def _kind(document: Any) -> str:
    if not isinstance(document, dict):
        raise InvalidRequest.at((), "must be an object with a `model`", "model_type")
    model = document.get("model")
    if isinstance(model, dict):
        kind = model.get("kind")
        if isinstance(kind, str) and kind in KINDS:
            return kind
        message = f"must be one of {', '.join(KINDS)}"
        raise InvalidRequest.at(("model", "kind"), message, "missing" if kind is None else "enum")
    if isinstance(model, Model):
        return model.kind
    message = "must be an object with a `kind`"
    raise InvalidRequest.at(("model",), message, "missing" if model is None else "model_type")


@cache
def _for_kind(schema: Any, kind: str) -> Any:
    typed = schema[model_class(kind)] if issubclass(schema, Query) else schema
    typed.model_rebuild()
    return typed
