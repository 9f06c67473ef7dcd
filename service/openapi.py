"""The OpenAPI document, built from the same classes that validate requests."""

from functools import cache, reduce
from operator import or_
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.json_schema import models_json_schema

from gapweight.schemas import wire
from gapweight.schemas.kinds import KINDS, model_class
from gapweight.schemas.model import Query
from gapweight.schemas.reply import Analysis, Decision, Reply
from gapweight.schemas.report import Report, ReportRequest
from gapweight.schemas.request import AnalyzeRequest, DecideRequest
from gapweight.version import __version__
from gapweight.warmup import most_used_first

Json = dict[str, Any]

_INTRODUCTION = """\
An experiment's results, or any estimated model, go in. `/decide` gives the next split, a keyed draw
with its exact propensity, and a certificate. `/report` says who won, and by how much.

A body is JSON unless its content type is `application/msgpack`. In MessagePack, any array may be a
raw buffer, `{"dtype": "<f8", "shape": [2, 3], "data": the bytes by rows}`, and those of a reply
are. A reply is in the format that `Accept` names, or else in that of the body.

The header `Gapweight-Deadline`, in seconds, shortens the service's deadline for one request."""

_REFUSALS = {
    400: "The body does not parse.",
    401: "The service has an API key, and this request does not bear it.",
    408: "The body took too long to arrive.",
    413: "The body is too large to read or to decode.",
    415: "The body is compressed.",
    422: "The request is invalid, or over a limit.",
    503: "The service is full. Retry after `Retry-After` seconds.",
    504: "The deadline passed.",
}


class Fault(Reply):
    """One thing wrong with a request."""

    loc: list[str | int]
    """The path to the value at fault."""
    msg: str
    """What would be right."""
    type: str
    """A short name for this sort of fault."""


class Refusal(Reply):
    """Why a request has no answer."""

    detail: Annotated[list[Fault], Field(min_length=1, max_length=10)]
    """Up to ten faults."""


class BatchReply(Reply):
    """The answers to a batch."""

    results: list[Decision | Refusal]
    """For each request, in order, what `/decide` would give."""


class Status(Reply):
    """The state of the service."""

    status: str
    """`alive` from `/healthz`; `warming`, `ready` or `draining` from `/readyz`."""


@cache
def document() -> Json:
    decide = {
        f"{kind}: {title}": example
        for kind in most_used_first(KINDS)
        for title, example in model_class(kind).examples.items()
    }
    analyze = {
        title: {name: value for name, value in example.items() if name in Query.model_fields}
        for title, example in decide.items()
    }
    first = next(iter(decide.values()))
    batch = {"Two keys": {"requests": [{**first, "key": key} for key in ("view-1", "view-2")]}}
    report = ReportRequest.examples
    metrics = {"description": "Prometheus text.", "content": {"text/plain": {}}}
    ready = {"200": _status("Ready."), "503": _status("Warming up, or draining.")}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Gapweight", "version": __version__, "description": _INTRODUCTION},
        "paths": {
            "/decide": _post("decide", "Solve and draw", "DecideRequest", "Decision", decide),
            "/report": _post("report", "Compare the arms", "ReportRequest", "Report", report),
            "/decide/batch": _post("batch", "Decide many", "BatchRequest", "BatchReply", batch),
            "/analyze": _post("analyze", "Solve across γ", "AnalyzeRequest", "Analysis", analyze),
            "/healthz": _get("healthz", "Is it alive?", {"200": _status("Alive.")}),
            "/readyz": _get("readyz", "Should it be sent traffic?", ready),
            "/metrics": _get("metrics", "Metrics, over all workers", {"200": metrics}),
        },
        "components": {
            "schemas": _schemas(),
            "securitySchemes": {"apiKey": {"type": "http", "scheme": "bearer"}},
        },
    }


def _schemas() -> Json:
    classes = [model_class(kind) for kind in KINDS]
    any_kind = Annotated[reduce(or_, classes), Field(discriminator="kind")]  # type: ignore[valid-type]
    decide, analyze = (_named(request, any_kind) for request in (DecideRequest, AnalyzeRequest))
    rows = Field(description="Requests that never affect each other.")
    batch = create_model(
        "BatchRequest",
        __doc__="Several `/decide` requests.",
        __config__=ConfigDict(extra="forbid"),
        requests=(list[decide], rows),  # type: ignore[valid-type]
    )
    schemas = _described(batch, analyze, ReportRequest)
    for name, schema in _described(Analysis, BatchReply, Report, Status).items():
        schemas[name] = _absent_not_null(schema)
    for model in classes:
        schema = schemas[model.__name__]
        schema["required"] = ["kind", *schema.get("required", [])]
        schema["description"] += f"\n\nStrategies, the default first: {_code(model.strategies)}."
        if model.includes:
            schema["description"] += f" `include` may name {_code(model.includes)}."
    strategies = sorted({name for model in classes for name in model.strategies})
    for request in ("DecideRequest", "AnalyzeRequest"):
        schemas[request]["properties"]["strategy"]["anyOf"][0]["enum"] = strategies
    includes = sorted({name for model in classes for name in model.includes})
    schemas["DecideRequest"]["properties"]["include"]["anyOf"][0]["items"]["enum"] = includes
    return schemas


def _described(*roots: type[BaseModel]) -> Json:
    """The schemas of `roots` and of all that they hold, by name."""
    schemas: Json = models_json_schema(
        [(root, "validation") for root in roots], ref_template="#/components/schemas/{model}"
    )[1]["$defs"]
    for schema in schemas.values():
        for field in schema["properties"].values():
            if field.get("default", ...) is None:  # Generators would take the field as required.
                del field["default"]
    return schemas


def _absent_not_null(reply: Json) -> Json:
    """A reply leaves out an optional field that it has no value for."""
    for name in reply["properties"].keys() - reply.get("required", ()):
        field = reply["properties"][name]
        forms = [form for form in field.pop("anyOf") if form != {"type": "null"}]
        field.update(forms[0] if len(forms) == 1 else {"anyOf": forms})
    return reply


def _named(request: Any, model: Any) -> type[BaseModel]:
    """`request[model]`, without the parameter in its name."""
    base: type[BaseModel] = request[model]
    return create_model(request.__name__, __base__=base, __doc__=request.__doc__)


def _post(name: str, summary: str, request: str, reply: str, examples: Json) -> Json:
    body = _content(request)
    body[wire.JSON]["examples"] = {title: {"value": value} for title, value in examples.items()}
    responses = {"200": {"description": "The answer.", "content": _content(reply)}} | {
        str(status): {"description": text, "content": _content("Refusal")}
        for status, text in _REFUSALS.items()
    }
    retry = {"description": "Seconds to wait.", "schema": {"type": "integer"}}
    responses["503"]["headers"] = {"Retry-After": retry}
    operation = {
        "operationId": name,
        "summary": summary,
        "security": [{"apiKey": []}, {}],  # The key is needed only where one is set.
        "requestBody": {"required": True, "content": body},
        "responses": responses,
    }
    return {"post": operation}


def _get(name: str, summary: str, responses: Json) -> Json:
    return {"get": {"operationId": name, "summary": summary, "responses": responses}}


def _status(description: str) -> Json:
    return {"description": description, "content": _content("Status", (wire.JSON,))}


def _content(schema: str, types: tuple[str, ...] = (wire.JSON, wire.MSGPACK)) -> Json:
    return {each: {"schema": {"$ref": f"#/components/schemas/{schema}"}} for each in types}


def _code(names: tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" for name in names)
