"""A context in its plain form: the one that estimators take, and that logs and states hold."""

import math
import sys
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np

from gapweight.client.estimators.base import LARGEST, numbers
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats

Row = dict[str, float | str | None]
"""Features by name. Text is a category, and None is a missing value."""

Context = Floats | Row | list[Row]
"""One row, as [d] numbers or by name; or a row for each action, as [K][d] or a list."""


def read_context(value: Any, one_row: bool = False) -> Context | None:
    """A fresh copy in plain form. The plain form reads as itself, also after a trip through JSON.

    A dict or a Series becomes a `Row`, and a data frame or a list of those a list of rows.
    Where `one_row` is wanted, a frame of one row is that row.
    """
    if value is None:
        return None
    if type(value) is not np.ndarray or value.dtype.names:
        value = _records(value)
        if _is_named(value):
            return _row(value, ())
        if isinstance(value, list | tuple) and value and _is_named(value[0]):
            rows = [_row(row, (position,)) for position, row in enumerate(value)]
            return rows[0] if one_row and len(rows) == 1 else rows
    return numbers("context", value, 1, 2)


def has_action_rows(context: Context | None) -> bool:
    return isinstance(context, list) or (isinstance(context, np.ndarray) and context.ndim == 2)


def names(context: Row | list[Row]) -> list[str]:
    """Those of all its rows, in the order in which they first come."""
    rows = context if isinstance(context, list) else [context]
    return list(dict.fromkeys(name for row in rows for name in row))


def width(context: Context) -> int:
    """How many features it has."""
    return context.shape[-1] if isinstance(context, np.ndarray) else len(names(context))


def _is_named(value: Any) -> bool:
    return isinstance(value, Mapping) or (hasattr(value, "items") and hasattr(value, "index"))


def _records(value: Any) -> Any:
    """A data frame as a list of dicts, a named tuple as a dict, and anything else as it is."""
    if hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, np.ndarray | np.void) and (fields := value.dtype.names):
        rows = [dict(zip(fields, row, strict=True)) for row in np.atleast_1d(value).tolist()]
        return rows if value.ndim else rows[0]
    if not hasattr(value, "columns") or (_is_named(value) and getattr(value, "ndim", 1) == 1):
        return value
    import narwhals

    try:
        return narwhals.from_native(value, eager_only=True).rows(named=True)
    except (TypeError, narwhals.exceptions.NarwhalsError) as error:
        raise InvalidRequest.at(("context",), f"is not a usable data frame: {error}") from None


def _row(named: Any, place: tuple[int, ...]) -> Row:
    if not _is_named(named):
        raise InvalidRequest.at(("context", *place), "must name its features, like the first row")
    row: Row = {}
    for label, value in named.items():
        name = str(label)
        try:
            if name in row:
                raise InvalidRequest.at((), "is the name of two features")
            row[_text(name)] = _value(value)
        except InvalidRequest as error:
            raise error.under("context", *place, name[:64]) from None
    return row


def _value(value: Any) -> float | str | None:
    if type(value) is not float:
        if isinstance(value, Enum):
            return value.name
        if isinstance(value, str | UUID):
            return _text(str(value))
        if _is_missing(value):
            return None
        value = _number(value)
    if math.isnan(value):
        return None
    if not -LARGEST <= value <= LARGEST:
        raise InvalidRequest.at((), f"must be at most {LARGEST:g} in size, or None if missing")
    return float(value)


def _is_missing(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def _number(value: Any) -> float:
    """Times and durations are in seconds. A time with no zone is in UTC."""
    if isinstance(value, np.datetime64):
        value = value - np.datetime64(0, "s")
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if isinstance(value, int):
        return float(value) if abs(value) <= LARGEST else math.inf
    if isinstance(value, Real | Decimal | np.bool_):
        return float(value)
    message = (
        f"must be a number, text, a time or None, not a {type(value).__name__}; "
        "give each part a name of its own, and each action a row of its own"
    )
    raise InvalidRequest.at((), message)


def _text(text: str) -> str:
    if not text.isascii() and text.encode(errors="replace").decode() != text:
        raise InvalidRequest.at((), "holds half of a surrogate pair, which no log can store")
    return text
