"""Tables over an MDP's states and actions, whose unread rows may hold anything.

Dividing counts by their sum leaves NaN in the rows of terminal states and unavailable actions, and
JSON encoders write that as null. So does averaging the rewards of an action that was never tried.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationInfo

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Array, Floats
from gapweight.schemas.mdp.moves import seen_at_most
from gapweight.schemas.wire import is_buffer, read_buffer

_ENTRY_FAULTS = frozenset({"value_error", "number_type", "finite_number"})


@dataclass(frozen=True, slots=True)
class PairTable:
    """A wrap validator for such a table. It sees the fields that come before the table."""

    array: Array
    inner_axes: int
    """How many axes follow the action's: 0 or 1."""
    undefined_at: int | None = None
    """For a table of averages: the most visits at which one may be missing."""

    def read(self, value: Any, _handler: Any, info: ValidationInfo) -> Floats:
        try:
            return self.array.read(value)
        except InvalidRequest as error:
            fault, fields = error.detail[0], info.data
            earlier = [fields.get(name) for name in ("available", "terminal", "counts")]
            at_entry = fault["type"] in _ENTRY_FAULTS and len(fault["loc"]) - 1 in self.array.ranks
            if not at_entry or all(field is None for field in earlier):
                raise
        return self.array.read(self._blanked(value, *earlier))

    def _blanked(self, value: Any, available: Any, terminal: Any, counts: Any) -> Any:
        """A copy with 0 in the unread rows. Sizes that disagree are left for later checks."""
        value = read_buffer(value) if is_buffer(value) else value
        is_array = hasattr(value, "__array__")
        table = np.array(value, subok=True) if is_array else np.array(value, object)
        pairs = table.shape[: table.ndim - self.inner_axes][-2:]
        unread = np.zeros(pairs, np.bool_)
        if available is not None and available.shape == pairs:
            unread |= ~available
        if terminal is not None:
            unread[terminal[(terminal >= 0) & (terminal < len(unread))]] = True
        rows = table if self.inner_axes else table[..., None]
        rows[..., unread, :] = 0
        if counts is not None and self.undefined_at is not None:
            table[seen_at_most(self.undefined_at, counts, table.shape)] = 0
        return table if is_array else table.tolist()
