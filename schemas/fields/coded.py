"""A column of labels, such as each row's arm, kept as distinct names and a code for each row."""

import datetime
import struct
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from operator import itemgetter
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Ints
from gapweight.schemas.fields.ids import Id, read_ids
from gapweight.schemas.wire import is_buffer, read_buffer

_BLOCK = 8192  # Rows coded at a time, so that every pass over them runs in cache.


class Labels:
    """Row i has the label `names[codes[i]]`. The names are distinct."""

    __slots__ = ("codes", "names")  # No dataclass, which the JSON encoder would take apart.

    def __init__(self, names: list[Id], codes: Ints) -> None:
        self.names, self.codes = names, codes

    def __repr__(self) -> str:
        return f"Labels({self.names!r}, {self.codes!r})"

    def __len__(self) -> int:
        return len(self.codes)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.array(self.names, object)[self.codes]

    def tolist(self) -> list[Id]:
        return list(np.asarray(self))


def read_labels(value: Any) -> Labels:
    """Labels from a list, an array or a Series, with names in order of first appearance."""
    if isinstance(value, Labels):
        return value
    items = _items(read_buffer(value) if is_buffer(value) else value)
    code_of: dict[Any, int] = defaultdict(count().__next__)
    codes = np.empty(len(items), np.int64)
    try:
        for start in range(0, len(items), _BLOCK):
            block = items[start : start + _BLOCK]
            found = itemgetter(*block)(code_of) if len(block) > 1 else [code_of[block[0]]]
            struct.pack_into(f"{len(block)}q", codes.data, 8 * start, *found)
        names = read_ids([_plain(name) for name in code_of])
    except (TypeError, InvalidRequest):
        names = None
    # True equals 1, so it could hide behind that name.
    if names is None or ((0 in code_of or 1 in code_of) and bool in set(map(type, items))):
        return read_labels(_row_by_row(items))
    if len(set(names)) < len(names):  # A date, and the same date as text.
        merged = read_labels(names)
        return Labels(merged.names, merged.codes[codes])
    return Labels(names, codes)


def _items(value: Any) -> Sequence[Any]:
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        value = (array.astype("M8[us]") if array.dtype.kind == "M" else array).tolist()
    if not isinstance(value, list | tuple | range):
        raise InvalidRequest.at((), "must be a list of strings or integers", "list_type")
    return value


def _row_by_row(items: Sequence[Any]) -> list[Id]:
    """The slow reading, which names the row at fault."""
    labels = [_plain(item) for item in items]
    for row, label in enumerate(labels):
        if label is None:
            raise InvalidRequest.at((row,), "is missing; every row needs a label", "missing")
    return read_ids(labels)


def _plain(label: Any) -> Any:
    """A data frame holds days as dates, and may hold whole numbers as floats."""
    if isinstance(label, float | datetime.date) and label != label:  # NaN, or pandas' NaT.
        return None
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label.isoformat() if isinstance(label, datetime.date) else label


LabelColumn = Annotated[
    Labels,
    PlainValidator(read_labels, json_schema_input_type=list[Id]),
    PlainSerializer(Labels.tolist, list[Id]),
]
