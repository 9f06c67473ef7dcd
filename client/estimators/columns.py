"""The encoder that contextual estimators share: from features by name to a bounded table."""

import math
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy

import numpy as np
from xxhash import xxh64_intdigest

from gapweight.client.documents import Document
from gapweight.client.estimators.base import table
from gapweight.client.estimators.contexts import Context, Row, has_action_rows, names, width
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Floats, Ints
from gapweight.solvers.regression import scaling

Key = tuple[str | int, str | int]
"""A feature's name or position, and either one of its categories or one of the three below."""
_NUMBER, _MISSING, _PRESENT = range(3)

_AT_ONCE = 32  # A feature's categories after this many get a column only when they come again.
_REMEMBERED = 4096  # How many such categories are waited for.
_STALE = 256  # The rounds for which a column must be idle before its own feature may reuse it.
_ARRAYS = ("numeric", "differs", "sample", "sizes", "used")


class Columns:
    """A column for each number, for each category of a text, and for whether a number is there.

    The numbers of the first context keep their columns for good. At most `spare` more are made.
    After that a newcomer takes the longest unused column of the feature that has the most. Given
    a `dimension`, the names of the first named context stand for the positions of an array.
    """

    def __init__(self, dimension: int | None, spare: int) -> None:
        self.dimension, self.spare = dimension, spare
        self.founders: list[str] | None = None
        """The numbers of the first named context, which are taken to be there as a rule."""
        self.rounds, self.fixed = 0, dimension or 1
        self.sample = table(self.fixed, scaling.SAMPLE)
        self.keys: list[Key] = [(position, _NUMBER) for position in range(self.fixed)]
        self.numeric, self.differs = np.full(self.fixed, True), np.full(self.fixed, False)
        """`differs` marks the columns that have differed between the actions of one context."""
        self.sizes, self.used = np.zeros(self.fixed, np.int64), np.zeros(self.fixed, np.int64)
        self.waiting: dict[int, None] = {}
        self._index()

    def check(self, context: Context) -> None:
        """Refuse a context whose features cannot be matched to the columns."""
        if isinstance(context, np.ndarray):
            if self.dimension is None and self.founders is not None:
                raise InvalidRequest.at(("context",), "must name its features, as earlier ones did")
        elif self.founders is not None:
            return
        if self.dimension not in (None, size := width(context)):
            shape = "[K]" if has_action_rows(context) else ""
            message = f"must be {shape}[{self.dimension}] features, not {shape}[{size}]"
            raise InvalidRequest.at(("context",), message, "shape")

    def encode(self, context: Context) -> Floats:
        """[K][n] raw values, with NaN for a missing number. What has no column is left out."""
        if isinstance(context, np.ndarray):
            rows = context if context.ndim == 2 else context[None]
            if rows.shape[1] == self.dimension == len(self.keys):
                return rows
            encoded = np.tile(self._blank, (len(rows), 1))
            if rows.shape[1] == self.dimension:
                encoded[:, : self.dimension] = rows
            return encoded
        if self.founders is None:
            trial = deepcopy(self)
            trial._found(context)
            return trial.encode(context)[:, : len(self.keys)].copy()
        return self._fill([dict(self._entries(row)) for row in _rows(context)])

    def learn(self, context: Context, played: int = 0) -> tuple[Floats, list[int], bool]:
        """Make columns for what is new in the context, of which the row `played` matters most.

        Returns the context in the new columns; those that are new or now stand for something else;
        and whether a number has begun to vary, so that its unit is worth measuring at once.
        """
        before = len(self.keys)
        self.rounds += 1
        if isinstance(context, np.ndarray):
            if self.dimension is None and self.founders is None:
                self.dimension = self.fixed = context.shape[-1]
                self._append([(position, _NUMBER) for position in range(1, self.fixed)])
            rows, reused = self.encode(context), []
        else:
            if self.founders is None:
                self._found(context)
            entries = [dict(self._entries(row)) for row in _rows(context)]
            reused = self._admit(entries, played)
            rows = self._fill(entries)
        young = scaling.note(rows, self.numeric, self.sample, self.sizes, self.differs)
        fresh = [*reused, *range(before, len(self.keys))]
        return rows, fresh, young and len(self.keys) < self.fixed + self.spare

    def measure(self, rows: Floats, weights: Floats) -> Floats:
        """[4][n]: the units and fences that `scaling.standardise` takes, centred on the rows."""
        return scaling.measure(self.numeric, self.sample, self.sizes, rows, weights)

    def features(self) -> Ints:
        """[n]: which feature each column belongs to, counted from 0."""
        numbers: dict[str | int, int] = {}
        return np.array([numbers.setdefault(name, len(numbers)) for name, _ in self.keys])

    def named(self, row: Row | Floats) -> Row:
        """The row by name, where it is an array whose positions have names."""
        if isinstance(row, dict):
            return row
        return {str(name): x for (name, _), x in zip(self.keys, row.tolist(), strict=False)}

    def state(self) -> Document:
        plain = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return deepcopy(plain | {"keys": list(map(list, self.keys)), "waiting": list(self.waiting)})

    def restore(self, state: Document) -> None:
        vars(self).update(deepcopy(state))
        self.keys = list(map(tuple, state["keys"]))
        self.waiting = dict.fromkeys(state["waiting"])
        self._index()

    def _index(self) -> None:
        self._places = {key: place for place, key in enumerate(self.keys)}
        self._blank = np.where(self.numeric, math.nan, 0.0).tolist()
        self._usual = frozenset(self.founders or ())
        self._owned = Counter(name for name, _ in self.keys[self.fixed :])

    def _found(self, context: Row | list[Row]) -> None:
        given, rows = names(context), _rows(context)
        self.founders = [name for name in given if all(type(r.get(name)) is float for r in rows)]
        if len(given) == self.dimension:
            self.keys[: self.fixed] = [(name, _NUMBER) for name in given]
        elif self.dimension is None and self.founders:
            self.keys[0], self.fixed = (self.founders[0], _NUMBER), len(self.founders)
            self._append([(name, _NUMBER) for name in self.founders[1:]])
        self._index()

    def _entries(self, row: Row) -> Iterator[tuple[Key, float]]:
        """Past rows had every founder and no later number, so a new flag was 0 in all of them."""
        for name, value in row.items():
            if isinstance(value, float):
                yield (name, _NUMBER), value
                if name not in self._usual:
                    yield (name, _PRESENT), 1.0
            elif value is not None:
                yield (name, value), 1.0
        for name in self.founders or ():
            if not isinstance(row.get(name), float):
                yield (name, _MISSING), 1.0

    def _fill(self, entries: list[dict[Key, float]]) -> Floats:
        rows = np.tile(self._blank, (len(entries), 1))
        for row, values in zip(rows, entries, strict=True):
            for key, value in values.items():
                if (place := self._places.get(key)) is not None:
                    row[place] = value
        return rows

    def _admit(self, entries: list[dict[Key, float]], played: int) -> list[int]:
        """Returns the columns that changed hands."""
        keys = dict.fromkeys(key for row in (entries[played], *entries) for key in row)
        self.used[[self._places[key] for key in keys if key in self._places]] = self.rounds
        new: list[Key] = []
        reused = []
        for key in [key for key in keys if key not in self._places]:
            room = self.fixed + self.spare - len(self.keys) - len(new)
            at_once = self._owned[key[0]] < _AT_ONCE and 2 * room > self.spare
            if not (at_once or self._came_before(key)):
                continue
            if room > 0:
                new.append(key)
                self._owned[key[0]] += 1
            elif key in entries[played] and not new and (place := self._idle(key[0])):
                self.keys[place], self.numeric[place] = key, key[1] == _NUMBER
                self.differs[place], self.sizes[place], self.used[place] = False, 0, self.rounds
                reused.append(place)
                self._index()
        if new:
            self._append(new)
        return reused

    def _came_before(self, key: Key) -> bool:
        code = xxh64_intdigest(repr(key).encode())
        if code in self.waiting:
            return True
        self.waiting[code] = None
        if len(self.waiting) > _REMEMBERED:
            del self.waiting[next(iter(self.waiting))]
        return False

    def _idle(self, name: str | int) -> int | None:
        """The column that the feature `name` may take over, if any."""
        owned = np.array([self._owned[owner] for owner, _ in self.keys[self.fixed :]])
        first = int(np.lexsort((self.used[self.fixed :], -owned))[0])
        stale = self.used[self.fixed + first] < self.rounds - _STALE
        return self.fixed + first if stale or owned[first] > 2 * self._owned[name] + 2 else None

    def _append(self, keys: list[Key]) -> None:
        self.keys += keys
        for name in _ARRAYS:
            old = getattr(self, name)
            new = np.zeros((len(keys), *old.shape[1:]), old.dtype)
            setattr(self, name, np.concatenate([old, new]))
        self.numeric[len(self.keys) - len(keys) :] = [kind == _NUMBER for _, kind in keys]
        self.used[len(self.keys) - len(keys) :] = self.rounds
        self._index()


def _rows(context: Row | list[Row]) -> list[Row]:
    return context if isinstance(context, list) else [context]
