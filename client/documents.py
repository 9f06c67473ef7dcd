"""Requests and replies as the plain documents that are sent, logged and saved."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import orjson
from pydantic import BaseModel

from gapweight.errors import InvalidType
from gapweight.schemas.fields.guardrails import Guardrails
from gapweight.schemas.fields.labels import aligned

Document = dict[str, Any]

_PLAIN = {str, float, int, bool, list, np.ndarray, type(None)}


def plain(value: Any) -> Any:
    """A copy in which typed models are dicts. Arrays stay as they are, to travel as raw buffers."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, BaseModel):
        return {name: plain(item) for name, item in value if item is not None}
    if isinstance(value, np.ma.MaskedArray):
        return value.tolist()
    return list(value) if isinstance(value, range) else value


def unlabelled(request: Mapping[str, Any]) -> Document:
    """`plain`, for a request. pandas labels are not sent or stored, so they are matched here."""
    document = dict(request)
    if "model" in request:
        document["model"] = aligned(request["model"])
    guardrails = request.get("guardrails")
    if isinstance(guardrails, Mapping) and any(hasattr(x, "keys") for x in guardrails.values()):
        document["guardrails"] = Guardrails(**guardrails)
    return {name: plain(value) for name, value in document.items()}


def json_line(document: Document) -> bytes:
    """One line of JSON. A float32 is written as the float64 that the solver read."""
    try:
        return orjson.dumps(document, default=_listed, option=orjson.OPT_APPEND_NEWLINE)
    except TypeError as error:
        raise InvalidType(f"cannot be logged as JSON: {error}") from None


def _listed(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else np.asarray(value).tolist()
