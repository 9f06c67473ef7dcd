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

_DENSE = 4  # The widest range of integers, for each row, that gets a table.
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
    value = read_buffer(value) if is_buffer(value) else value
    if (whole := whole_numbers(value, flags=False)) is not None:
        value = whole
    if hasattr(value, "__array__") and (array := np.asarray(value)).ndim == 1:
        if array.dtype.kind == "i" and len(array):
            least, most = int(array.min()), int(array.max())
            if most - least < _DENSE * len(array):
                return _from_range(array.astype(np.int64) - least, least, most - least + 1)
        value = (array.astype("M8[us]") if array.dtype.kind == "M" else array).tolist()
    if not isinstance(value, list | tuple | range):
        raise InvalidRequest.at((), "must be a list of strings or integers", "list_type")
    return _from_items(value)


def _from_range(offsets: Ints, least: int, span: int) -> Labels:
    """Integers that lie close together are coded through a table, with no hashing."""
    first = np.full(span, len(offsets))
    np.minimum.at(first, offsets, np.arange(len(offsets)))
    present = first.argsort(kind="stable")[: np.count_nonzero(first < len(offsets))]
    first[present] = np.arange(len(present))
    return Labels((present + least).tolist(), first[offsets])


def _from_items(items: Sequence[Any]) -> Labels:
    code_of: dict[Any, int] = defaultdict(count().__next__)
    codes = np.empty(len(items), np.int64)
    try:
        for start in range(0, len(items), _BLOCK):
            block = items[start : start + _BLOCK] if len(items) > _BLOCK else items
            found = itemgetter(*block)(code_of) if len(block) > 1 else (code_of[block[0]],)
            codes[start : start + _BLOCK] = _packed(found)
        plain = {str, int}.issuperset(map(type, code_of))
        names = list(code_of) if plain else read_ids(list(map(_plain, code_of)))
    except (TypeError, InvalidRequest):
        return _from_items(_row_by_row(items))
    if (0 in code_of or 1 in code_of) and bool in set(map(type, items)):  # True hides behind 1.
        return _from_items(_row_by_row(items))
    if not plain and len(set(names)) < len(names):  # A date, and the same date as text.
        merged = _from_items(names)
        return Labels(merged.names, merged.codes[codes])
    return Labels(names, codes)


def whole_numbers(value: Any, flags: bool) -> Ints | None:
    """A list of integers as a read-only array, or None for anything else.

    With `flags`, true and false count as 1 and 0.
    """
    if type(value) is not list or not value or not isinstance(value[0], int):
        return None
    try:
        whole = _packed(value)
    except (struct.error, TypeError):
        return None
    suspects = [] if flags else np.flatnonzero(whole.view(np.uint64) <= 1).tolist()
    return None if bool in set(map(type, map(value.__getitem__, suspects))) else whole


def _packed(items: Sequence[Any]) -> Ints:
    """Four times as fast as `np.array`."""
    return np.frombuffer(struct.Struct(f"{len(items)}q").pack(*items), np.int64)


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
