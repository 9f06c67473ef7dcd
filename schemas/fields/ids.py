"""The names of decisions."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainValidator
from xxhash import xxh64_intdigest

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.limits import TEXT_LENGTH
from gapweight.schemas.wire import is_buffer, read_buffer

Id = str | int


def id_codes(ids: list[Id]) -> NDArray[np.uint64]:
    """The 64 bits that stand for each id in the draw."""
    return np.array(_codes(ids), np.uint64)


def _codes(ids: list[Id]) -> list[int]:
    return [xxh64_intdigest(i.encode()) if isinstance(i, str) else i % 2**64 for i in ids]


def read_ids(value: Any) -> list[Id]:
    if is_buffer(value):
        value = read_buffer(value)
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    if not isinstance(value, list | tuple | range):
        raise InvalidRequest.at((), "must be a list of strings or integers", "list_type")
    ids = [item.item() if isinstance(item, np.generic) else item for item in value]
    for position, item in enumerate(ids):
        if isinstance(item, str):
            if len(item) > TEXT_LENGTH or not (item.isascii() or _encodes(item)):
                message = f"must be valid Unicode, within the limit of {TEXT_LENGTH} characters"
                raise InvalidRequest.at((position,), message)
        elif type(item) is not int or not -(2**63) <= item < 2**64:
            message = "must be a string or a 64-bit integer; send any other id as a string"
            raise InvalidRequest.at((position,), message, "id_type")
    return ids


def read_distinct_ids(value: Any) -> list[Id]:
    """Ids whose codes differ, since two that shared one would not be drawn independently."""
    ids = read_ids(value)
    codes = _codes(ids)
    if len(set(codes)) < len(ids):
        seen: dict[int, int] = {}
        for position, code in enumerate(codes):
            if (first := seen.setdefault(code, position)) != position:
                same = "" if ids[first] == ids[position] else ", modulo 2^64"
                message = f"repeats the id at position {first}{same}; ids must be distinct"
                raise InvalidRequest.at((position,), message)
    return ids


def _encodes(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


Ids = Annotated[list[Id], PlainValidator(read_ids, json_schema_input_type=list[Id])]
DistinctIds = Annotated[
    list[Id], PlainValidator(read_distinct_ids, json_schema_input_type=list[Id])
]
