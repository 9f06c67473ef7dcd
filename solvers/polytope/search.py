"""The rows of some traits, handed out as they are needed."""

from collections.abc import Iterator

import numpy as np

from gapweight.solvers.compiled import Bools, Floats, Ints, Words, kernel
from gapweight.solvers.polytope.rules import NO_RULE, Rule, joined
from gapweight.solvers.polytope.shapes import Trait

_MOST_ROWS_PER_POINT = 100
"""Keeps the work bounded. With rows left out the class is larger, and a bound on V(p) holds."""


class Search:
    """Each row is handed out once, as a rule on the change δ from a curve.

    If `lenient`, a row that the curve itself breaks, by round-off, is widened to admit it.
    """

    def __init__(self, traits: list[Trait], curve: Floats, *, lenient: bool) -> None:
        self.curve, self.least = curve, 0.0 if lenient else -np.inf
        self.tightest = [trait.tightest for trait in traits if trait.tightest]
        """Empty where the first rows are all that there are."""
        self.known: Words = np.empty(0, np.uint64)
        if self.tightest:
            self.hashes = np.random.default_rng(0).integers(2**63, size=(len(curve), 3), dtype="u8")
            self.hashes[:, 0] = 0  # The columns are for the signs 0, 1 and -1.
        first = [self._new(trait.first) if trait.tightest else trait.first for trait in traits]
        self.first = self._about(joined(*first))

    def broken_by(self, changes: Floats, margins: Floats) -> Rule:
        """New rows that one of changes [K][n] breaks by more than its entry of margins [n]."""
        if len(self.known) > _MOST_ROWS_PER_POINT * len(self.curve):
            return NO_RULE
        found = self._breaks(changes, margins)
        new = [self._new(rule.only(np.flatnonzero(breaks))) for rule, breaks in found]
        return self._about(joined(NO_RULE, *new))

    def kept_by(self, changes: Floats, margins: Floats) -> Bools:
        """[n]: whether each change keeps, within its margin, to all rows that are searched for."""
        kept = np.full(len(margins), True)
        for _, breaks in self._breaks(changes, margins):
            kept &= ~breaks.any(axis=1)
        return kept

    def _breaks(self, changes: Floats, margins: Floats) -> Iterator[tuple[Rule, Bools]]:
        """Each trait's n·K tightest rows, and which [n][K] are broken."""
        curves = np.ascontiguousarray(changes.T)
        level = self.curve - self.curve[0]
        for tightest in self.tightest:
            rule = tightest(level + curves)
            yield rule, _excesses(*rule, level, self.least, curves) > margins[:, None]

    def _about(self, rule: Rule) -> Rule:
        rule = rule.about(self.curve)
        return rule._replace(limits=np.maximum(rule.limits, self.least))

    def _new(self, rule: Rule) -> Rule:
        """A row is known by its points and the signs that it gives them, through a random hash."""
        keys = self.hashes[rule.columns, np.sign(rule.entries).astype(np.int64)]
        keys, places = np.unique(keys.sum(axis=1), return_index=True)
        new = (keys != 0) & ~np.isin(keys, self.known, assume_unique=True)
        self.known = np.append(self.known, keys[new])
        return rule.only(places[new])


@kernel
def _excesses(
    columns: Ints, entries: Floats, limits: Floats, curve: Floats, least: float, changes: Floats
) -> Floats:
    """[n][K]: how far each of changes [n][K] goes past its own K rows, taken about `curve`."""
    excesses = np.empty(changes.shape)
    for j in range(len(columns)):
        owner, point = divmod(j, len(curve))
        used = moved = 0.0
        for k in range(columns.shape[1]):
            used += entries[j, k] * curve[columns[j, k]]
            moved += entries[j, k] * changes[owner, columns[j, k]]
        excesses[owner, point] = moved - max(limits[j] - used, least)
    return excesses
