"""Guardrails as the caller states them, and the scope that they leave to a solver."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import (
    Array,
    Floats,
    Ints,
    require_between,
    require_shape,
)
from gapweight.schemas.fields.ids import Id, Ids
from gapweight.schemas.fields.labels import has_labels
from gapweight.schemas.fields.strict import Strict

_ROUND_OFF = 1e-13  # Ten floors of 0.1 sum to 1, whatever their binary digits say.
_BY_POSITION = Array((0, 1))
_PROBABILITY = "must be a probability, from 0 to 1"


class Scope(NamedTuple):
    """The decisions that are in the problem, and the bounds on their probabilities."""

    kept: Ints | None = None
    """Their positions in the request, or None for all."""
    bounds: tuple[Floats, Floats] | None = None
    """The floor and cap of each decision kept, or None where none can bind."""

    def select(self, array: NDArray[Any], axis: int = 0) -> NDArray[Any]:
        """The part of `array` that belongs to the decisions kept."""
        return array if self.kept is None else array.take(self.kept, axis)

    def spread(self, values: Floats, size: int) -> Floats:
        """Values for the decisions kept, in the request's order, with 0 for the rest."""
        if self.kept is None:
            return values
        full = np.zeros(size)
        full[self.kept] = values
        return full

    def floor_and_cap(self, size: int) -> tuple[Floats, Floats]:
        """The bounds for the `size` decisions kept, as arrays even where there are none."""
        return self.bounds or (np.zeros(size), np.full(size, 1.0))

    def without(self, position: int, size: int) -> "Scope":
        """The scope of the next slot. Caps are dropped once they sum to less than 1."""
        kept = np.arange(size) if self.kept is None else self.kept
        stays = kept != position
        if self.bounds is None:
            return Scope(kept[stays])
        floor, cap = (bound[stays] for bound in self.bounds)
        cap = cap if _sum(cap) >= 1 - _ROUND_OFF else np.ones(len(cap))
        return Scope(kept[stays], (floor, cap) if floor.any() or cap.min() < 1 else None)


EVERYTHING = Scope()


def _read_bound(value: Any) -> Floats | dict[str, float]:
    """An array, or probabilities by the text of an id. A Series with labels is such a map."""
    if not isinstance(value, Mapping) and not (hasattr(value, "iloc") and has_labels(value.index)):
        return _BY_POSITION.read(value)
    by_text: dict[str, float] = {}
    for name, probability in value.items():
        loc = (str(name)[:64],)
        if str(name) in by_text:
            raise InvalidRequest.at(loc, "is named twice; a map matches ids by their text")
        try:
            by_text[str(name)] = float(Array((0,)).read(probability))
        except InvalidRequest as error:
            raise error.under(*loc) from None
        if not 0 <= by_text[str(name)] <= 1:
            raise InvalidRequest.at(loc, _PROBABILITY)
    return by_text


Bound = Annotated[
    Any,
    PlainValidator(_read_bound, json_schema_input_type=float | list[float] | dict[str, float]),
    PlainSerializer(lambda x: x if isinstance(x, dict) else x.tolist(), when_used="json"),
]


class Guardrails(Strict):
    """Bounds that hold exactly, inside the optimisation."""

    floor: Bound | None = None
    """The least probability of each decision: one number, one for each, or a map from id."""
    cap: Bound | None = None
    """The greatest probability of each decision: one number, one for each, or a map from id."""
    excluded: Ids | None = None
    """Ids (indices where there are no ids) that leave the problem and get exactly 0."""

    def scope(self, size: int, ids: list[Id] | None) -> Scope:
        """Resolve against `size` decisions, and refuse guardrails that cannot all hold."""
        kept = self._kept(size, ids)
        floor = Scope(kept).select(self.stated("floor", size, ids, 0.0))
        cap = Scope(kept).select(self.stated("cap", size, ids, 1.0))
        if self.floor is not None and self.cap is not None and (floor > cap).any():
            a = int(np.argmax(floor > cap))
            message = (
                f"decision {a if kept is None else kept[a]} has a floor of {floor[a]:.12g}, "
                f"above its cap of {cap[a]:.12g}"
            )
            raise InvalidRequest.at(("guardrails", "floor"), message)
        if (floors := _sum(floor)) > 1 + _ROUND_OFF:
            message = f"the {len(floor)} floors sum to {floors:.14g}; at most 1 can hold"
            raise InvalidRequest.at(("guardrails", "floor"), message)
        if (caps := _sum(cap)) < 1 - _ROUND_OFF:
            message = f"the {len(cap)} caps sum to {caps:.14g}; they must reach 1"
            raise InvalidRequest.at(("guardrails", "cap"), message)
        return Scope(kept, (floor, cap) if floors > 0 or caps < len(cap) else None)

    def _kept(self, size: int, ids: list[Id] | None) -> Ints | None:
        if not self.excluded:
            return None
        stays = np.full(size, True)
        positions = dict(zip(ids or range(size), range(size), strict=True))
        for place, name in enumerate(self.excluded):
            if name not in positions:
                message = _unknown(size, ids, "case and type")
                raise InvalidRequest.at(("guardrails", "excluded", place), message)
            stays[positions[name]] = False
        if not stays.any():
            message = f"excludes all {size} decisions; at least one must stay"
            raise InvalidRequest.at(("guardrails", "excluded"), message)
        return np.flatnonzero(stays)

    def stated(self, name: str, size: int, ids: list[Id] | None, otherwise: float) -> Floats:
        """[size]: the `floor` or the `cap`, with `otherwise` wherever the caller gave none."""
        bound, loc = getattr(self, name), ("guardrails", name)
        if bound is None:
            return np.full(size, otherwise)
        if not isinstance(bound, dict):
            require_shape(bound, loc, "one for each decision", (), (size,))
            require_between(bound, loc, 0, 1, _PROBABILITY)
            return np.full(size, bound)
        positions = {str(each): a for a, each in enumerate(ids or range(size))}
        if len(positions) < size:
            message = "cannot be a map, as a number and its text are both `ids`; send a list"
            raise InvalidRequest.at(loc, message)
        stated = np.full(size, otherwise)
        for text, probability in bound.items():
            if text not in positions:
                raise InvalidRequest.at((*loc, text[:64]), _unknown(size, ids, "case"))
            stated[positions[text]] = probability
        return stated


def _unknown(size: int, ids: list[Id] | None, matching: str) -> str:
    if ids:
        return f"is not one of the model's `ids`, which must match in {matching}"
    return f"must be an index from 0 to {size - 1}, as the model has no `ids`"


def _sum(bounds: Floats) -> float:
    """Both ways are well within `_ROUND_OFF`, and each is the quicker at its size."""
    return math.fsum(bounds.tolist()) if len(bounds) < 100 else float(bounds.sum())
