"""Linear rules on a curve f [K], as sparse rows G·f <= h."""

from typing import NamedTuple

import numpy as np

from gapweight.solvers.compiled import Bools, Floats, Ints
from gapweight.solvers.polytope import banded


class Rule(NamedTuple):
    """Row j says that Σ_k entries[j][k]·f[columns[j][k]] <= limits[j]. No entry is over 1 in size.

    A short row is padded with entries of 0, at columns that it has already.
    """

    columns: Ints
    entries: Floats
    limits: Floats

    @classmethod
    def box(cls, lower: Floats, upper: Floats) -> "Rule":
        """lower <= f <= upper, where they are finite."""
        limits = np.append(upper, -lower)
        side, column = np.divmod(np.flatnonzero(np.isfinite(limits)), len(lower))
        return cls(column[:, None], 1.0 - 2 * side[:, None], limits[np.isfinite(limits)])

    def times(self, curves: Floats) -> Floats:
        """G·f [J][n], for curves [K][n]."""
        return banded.times(self.columns, self.entries, curves)

    def transposed_times(self, y: Floats, size: int) -> Floats:
        """Gᵀ·y [K][n], for y [J][n]."""
        return banded.transposed_times(self.columns, self.entries, y, size)

    def only(self, rows: Bools | Ints) -> "Rule":
        return Rule(self.columns[rows], self.entries[rows], self.limits[rows])

    def about(self, curve: Floats) -> "Rule":
        """The same rule for f - curve. Each row must sum to 0."""
        return self._replace(limits=self.limits - self.times((curve - curve[0])[:, None])[:, 0])

    def widths(self, size: int) -> Ints:
        """[K]: how far down each column of the Cholesky factor of GᵀG reaches."""
        last, places = np.arange(size), self.columns.T.copy()  # NumPy is slow along a short axis.
        np.maximum.at(last, places.min(axis=0), places.max(axis=0))
        return np.asarray(np.maximum.accumulate(last) - np.arange(size) + 1)


def joined(*rules: Rule) -> Rule:
    width = max(rule.columns.shape[1] for rule in rules)
    limits = np.concatenate([rule.limits for rule in rules])
    columns, entries = np.empty((len(limits), width), np.int64), np.zeros((len(limits), width))
    first = 0
    for rule in rules:
        count, own = rule.columns.shape
        rows, first = slice(first, first + count), first + count
        columns[rows] = rule.columns[:, :1]
        columns[rows, :own], entries[rows, :own] = rule.columns, rule.entries
    return Rule(columns, entries, limits)


NO_RULE = Rule(np.empty((0, 1), np.int64), np.empty((0, 1)), np.empty(0))
