"""Guardrails as the caller states them, and the scope that they leave to a solver."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gapweight.schemas.arrays import Floats, Ints, NumberOrVector, require, require_shape
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.ids import Id, Ids
from gapweight.schemas.strict import Strict

_ROUND_OFF = 1e-13  # Ten floors of 0.1 sum to 1, whatever their binary digits say.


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
        return _scope(kept[stays], floor, cap if _can_fill(cap) else np.ones(len(cap)))


EVERYTHING = Scope()


class Guardrails(Strict):
    """Bounds that hold exactly, inside the optimisation."""

    floor: NumberOrVector | None = None
    """The least probability of each decision: one number, or one for each."""
    cap: NumberOrVector | None = None
    """The greatest probability of each decision: one number, or one for each."""
    excluded: Ids | None = None
    """Ids (indices where there are no ids) that leave the problem and get exactly 0."""

    def scope(self, size: int, ids: list[Id] | None) -> Scope:
        """Resolve against `size` decisions, and refuse guardrails that cannot all hold."""
        stays = self._stays(size, ids)
        floor, cap = self._bound("floor", 0.0, size), self._bound("cap", 1.0, size)
        if (crossed := np.flatnonzero(stays & (floor > cap))).size:
            a = crossed[0]
            message = f"decision {a} has a floor of {floor[a]:.12g}, above its cap of {cap[a]:.12g}"
            raise InvalidRequest.at(("guardrails", "floor"), message)
        floor, cap = floor[stays], cap[stays]
        if math.fsum(floor) > 1 + _ROUND_OFF:
            message = f"the {len(floor)} floors sum to {math.fsum(floor):.14g}; at most 1 can hold"
            raise InvalidRequest.at(("guardrails", "floor"), message)
        if not _can_fill(cap):
            message = f"the {len(cap)} caps sum to {math.fsum(cap):.14g}; they must reach 1"
            raise InvalidRequest.at(("guardrails", "cap"), message)
        return _scope(None if len(floor) == size else np.flatnonzero(stays), floor, cap)

    def _stays(self, size: int, ids: list[Id] | None) -> NDArray[np.bool_]:
        stays = np.full(size, True)
        if self.excluded:
            positions = dict(zip(ids or range(size), range(size), strict=True))
            for place, name in enumerate(self.excluded):
                if name not in positions:
                    message = (
                        "is not one of the model's `ids`, which must match in case and type"
                        if ids
                        else f"must be an index from 0 to {size - 1}, as the model has no `ids`"
                    )
                    raise InvalidRequest.at(("guardrails", "excluded", place), message)
                stays[positions[name]] = False
            if not stays.any():
                message = f"excludes all {size} decisions; at least one must stay"
                raise InvalidRequest.at(("guardrails", "excluded"), message)
        return stays

    def _bound(self, name: str, default: float, size: int) -> Floats:
        bound, loc = getattr(self, name), ("guardrails", name)
        if bound is None:
            return np.full(size, default)
        require_shape(bound, loc, "one for each decision", (), (size,))
        require((bound >= 0) & (bound <= 1), loc, "must be a probability, from 0 to 1")
        return np.full(size, bound)


def _can_fill(cap: Floats) -> bool:
    return math.fsum(cap) >= 1 - _ROUND_OFF


def _scope(kept: Ints | None, floor: Floats, cap: Floats) -> Scope:
    return Scope(kept, (floor, cap) if floor.any() or cap.min() < 1 else None)
