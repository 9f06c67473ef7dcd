"""Requests and replies as the plain documents that are sent, logged and saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
from pydantic import BaseModel

Document = dict[str, Any]


def plain(value: Any) -> Any:
    """A copy in which typed models are dicts. Arrays stay as they are, to travel as raw buffers."""
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, BaseModel):
        return {name: plain(item) for name, item in value if item is not None}
    if isinstance(value, np.ma.MaskedArray):
        return value.tolist()
    return list(value) if isinstance(value, range) else value


def json_line(document: Document) -> bytes:
    """One line of JSON. A float32 is written as the float64 that the solver read."""
    return orjson.dumps(
        document, default=lambda array: np.asarray(array).tolist(), option=orjson.OPT_APPEND_NEWLINE
    )
