"""Array fields. Nested lists, NumPy arrays and raw buffers all become one checked NumPy array.

The result is always a fresh, writable, C-contiguous array of float64, int64 or bool.
"""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import CoreSchema, core_schema

from gapweight.schemas.errors import InvalidRequest, Location
from gapweight.schemas.limits import ARRAY_NUMBERS, MAGNITUDE
from gapweight.schemas.wire import is_buffer, read_buffer

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

AS_LISTS = core_schema.plain_serializer_function_ser_schema(np.ndarray.tolist, when_used="json")

_PLAIN_NUMBERS = frozenset((float, int))
_BLOCK = 8192  # Items converted at a time, so that both passes over them run in cache.
_SHORT = 40  # Python goes through this many items in the time that NumPy takes to start.
_RANGE = f"must be a finite number, at most {MAGNITUDE:g} in size"


@dataclass(frozen=True, slots=True)
class Array:
    """Marks a field as an array: `Annotated[Floats, Array((2, 3))]` has two or three axes."""

    ranks: tuple[int, ...]
    item: str = "number"
    """`number`, `integer` or `boolean`."""
    may_be_empty: bool = False

    def read(self, value: Any) -> NDArray[Any]:
        array = self._from_lists(value) if type(value) is list else self._from_object(value)
        if array.ndim not in self.ranks:
            raise InvalidRequest.at((), f"must be {self._described()}, not {array.ndim}", "shape")
        if not (array.size or self.may_be_empty):
            raise InvalidRequest.at((), "must hold at least one value", "too_short")
        if self.item == "integer":
            whole = (array == np.rint(array)) & (np.abs(array) <= 2.0**53)
            require(whole, (), "must be a whole number, at most 2^53 in size")
            return array.astype(np.int64)
        if self.item == "boolean":
            require((array == 0) | (array == 1), (), "must be true or false")
            return array.astype(np.bool_)
        return array

    def _from_lists(self, items: list[Any]) -> Floats:
        if len(items) <= _BLOCK and _PLAIN_NUMBERS.issuperset(map(type, items)):
            try:  # The usual short list. Its length as a vector bounds every item, and finds NaN.
                if math.hypot(*items) <= MAGNITUDE:
                    return np.array(items, np.float64)
            except OverflowError:
                pass
        shape, rows = self._rows(items)
        flat = np.empty(math.prod(shape))
        start = 0
        for block in _blocks(rows, shape[-1]):
            if not _PLAIN_NUMBERS.issuperset(map(type, block)):
                self._check_items(block, start, shape)
            try:
                struct.pack_into(f"{len(block)}d", flat.data, 8 * start, *block)
            except struct.error:  # An integer beyond the range of floats.
                self._check_items(block, start, shape)
            start += len(block)
        return bounded(flat.reshape(shape))

    def _rows(self, items: list[Any]) -> tuple[tuple[int, ...], list[Any]]:
        """The shape of nested lists, and their innermost rows."""
        shape, rows = [len(items)], [items]
        while shape[-1] and _is_row(rows[0][0]):
            if len(shape) >= max(self.ranks):
                raise InvalidRequest.at((), f"must be {self._described()}, not more", "shape")
            length = len(rows[0][0])
            _check_size(math.prod(shape) * length)
            rows = list(chain.from_iterable(rows))
            if set(map(type, rows)) != {list} or set(map(len, rows)) != {length}:
                for position, row in enumerate(rows):
                    if not _is_row(row) or len(row) != length:
                        message = f"must be a list of length {length}, like the first"
                        raise InvalidRequest.at(_index(position, shape), message, "shape")
                rows = [row.tolist() if isinstance(row, np.ndarray) else row for row in rows]
            shape.append(length)
        return tuple(shape), rows

    def _check_items(self, block: list[Any], start: int, shape: tuple[int, ...]) -> None:
        for position, item in enumerate(block, start):
            if isinstance(item, bool | np.bool_) and self.item == "boolean":
                continue
            if isinstance(item, bool) or not isinstance(
                item, float | int | np.floating | np.integer
            ):
                wanted = "true or false" if self.item == "boolean" else "a number"
                message = f"must be {wanted}, not {_json_name(item)}"
                raise InvalidRequest.at(_index(position, shape), message, f"{self.item}_type")
            if isinstance(item, int) and abs(item) > MAGNITUDE:
                raise InvalidRequest.at(_index(position, shape), _RANGE, "finite_number")

    def _from_object(self, value: Any) -> Floats:
        if is_buffer(value):
            value = read_buffer(value)
        if not hasattr(value, "__array__"):
            if isinstance(value, list | tuple | range):
                return self._from_lists(list(value))
            if type(value) in _PLAIN_NUMBERS or (type(value) is bool and self.item == "boolean"):
                self._check_items([value], 0, ())
                return bounded(np.array(value, np.float64))
            message = f"must be {self._described()}, not {_json_name(value)}"
            raise InvalidRequest.at((), message, "array_type")
        if type(value) is not np.ndarray and np.ma.isMaskedArray(value):
            require(~np.ma.getmaskarray(value), (), "must be a number, not masked")
        array = np.asarray(value)
        _check_size(array.size)
        if array.dtype.kind not in ("biuf" if self.item == "boolean" else "iuf"):
            return self._from_lists(np.atleast_1d(array).tolist())  # Names the item at fault.
        copy = array.astype(np.float64, order="C")
        return bounded(copy) if array.dtype.kind == "f" else copy

    def _described(self) -> str:
        axes = " or ".join(str(rank) for rank in self.ranks if rank)
        array = f"an array with {axes} {'axis' if axes == '1' else 'axes'}"
        return f"one {self.item} or {array}" if 0 in self.ranks else array

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self.read, serialization=AS_LISTS)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        nested: list[dict[str, Any]] = [{"type": self.item}]
        for _ in range(max(self.ranks)):
            least = 0 if self.may_be_empty else 1
            nested.append({"type": "array", "items": nested[-1], "minItems": least})
        forms = [nested[rank] for rank in self.ranks]
        return forms[0] if len(forms) == 1 else {"anyOf": forms}


Vector = Annotated[Floats, Array((1,))]
Matrix = Annotated[Floats, Array((2,))]
NumberOrVector = Annotated[Floats, Array((0, 1))]


def require(holds: NDArray[np.bool_] | np.bool_, loc: Location, message: str) -> None:
    """Refuse at the first entry, of the array at `loc`, for which `holds` is false."""
    if np.count_nonzero(holds) < holds.size:  # A third of the time of `all`, on a short array.
        index = _index(int(np.argmin(holds)), holds.shape)
        raise InvalidRequest.at((*loc, *index), message)


def require_between(array: Floats, loc: Location, low: float, high: float, message: str) -> None:
    """Refuse at the first entry outside [low, high]."""
    if not is_between(array, low, high):
        require((array >= low) & (array <= high), loc, message)


def is_between(array: Floats, low: float, high: float) -> bool:
    if array.size > _SHORT:
        return bool(low <= array.min() and array.max() <= high)
    items: list[float] = sorted(array.ravel().tolist())
    return low <= items[0] and items[-1] <= high


def require_shape(array: NDArray[Any], loc: Location, axes: str, *shapes: tuple[int, ...]) -> None:
    """Refuse an array that has none of `shapes`. `axes` says in words what they stand for."""
    if array.shape not in shapes:
        wanted = " or ".join(_brackets(shape) for shape in shapes)
        message = f"must be {wanted} ({axes}), not {_brackets(array.shape)}"
        raise InvalidRequest.at(loc, message, "shape")


def bounded(array: Floats) -> Floats:
    """`array`, unless an entry is NaN or past the limit on magnitude."""
    flat, short = array.ravel(), array.size <= _SHORT
    if not (math.hypot(*flat.tolist()) if short else _largest(flat)) <= MAGNITUDE:
        require(np.abs(array) <= MAGNITUDE, (), _RANGE)
    return array


def _largest(flat: Floats) -> float:
    """A bound on the size of the entries, in one pass: their length as a vector."""
    return math.sqrt(np.einsum("i,i", flat, flat))


def _blocks(rows: list[Any], length: int) -> Iterator[list[Any]]:
    """The items of equally long rows, in order, about `_BLOCK` at a time."""
    step = max(_BLOCK // max(length, 1), 1)
    for first in range(0, len(rows) if length else 0, step):
        for start in range(0, length, _BLOCK):
            block: list[Any] = []
            for row in rows[first : first + step]:
                block += row if length <= _BLOCK else row[start : start + _BLOCK]
            yield block


def _is_row(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _check_size(numbers: int) -> None:
    if numbers > ARRAY_NUMBERS:
        message = f"holds more than the limit of {ARRAY_NUMBERS:,} numbers"
        raise InvalidRequest.at((), message, "limit_exceeded")


def _index(position: int, shape: list[int] | tuple[int, ...]) -> Location:
    return tuple(int(i) for i in np.unravel_index(position, shape))


def _brackets(shape: tuple[int, ...]) -> str:
    return "".join(f"[{length}]" for length in shape) or "one number"


def _json_name(value: Any) -> str:
    names = {"NoneType": "null", "str": "text", "bool": "a boolean", "dict": "an object"}
    return names.get(type(value).__name__, f"a {type(value).__name__}")
