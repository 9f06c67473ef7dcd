"""The part of a matrix game that HiGHS holds: some rows of G, and some of its columns.

    minimise v  subject to  G·(floor + x) <= v,  0 <= x <= room,  sum(x) = spare,

where x is 0 outside the columns held. HiGHS's column 0 is v, and its row 0 is the sum.
"""

from dataclasses import dataclass

import highspy
import numpy as np

from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.errors import SolverFailure
from gapweight.solvers.highs import checked, new_highs, run

_BASIC = highspy.HighsBasisStatus.kBasic


@dataclass(frozen=True)
class Vertex:
    p: Floats
    """[K]."""
    value: float
    duals: Floats
    """For each row held."""
    reduced_costs: Floats
    """[K]: negative where more probability would lower the value."""


@dataclass(frozen=True)
class Basis:
    """The rows and columns that matter at a vertex, with HiGHS's status for each."""

    rows: Ints
    columns: Ints
    statuses: highspy.HighsBasis


class WorkingSet:
    def __init__(self, floor: Floats, room: Floats, spare: float, deadline: Deadline) -> None:
        self.floor, self.room, self.spare, self.deadline = floor, room, spare, deadline
        self.rows, self.columns = np.empty(0, np.int64), np.empty(0, np.int64)
        self.entries = np.empty((0, len(floor)))
        self.highs = new_highs(
            presolve="off",
            small_matrix_value=1e-12,
            primal_feasibility_tolerance=1e-10,
            dual_feasibility_tolerance=1e-10,
        )
        checked(self.highs.addCol(1.0, -np.inf, np.inf, 0, np.empty(0, np.int32), np.empty(0)))
        checked(self.highs.addRow(spare, spare, 0, np.empty(0, np.int32), np.empty(0)))

    def add_rows(self, rows: Ints, block: Floats) -> None:
        """Hold these rows, given in full as block [len(rows)][K].

        As x has a fixed sum, each row's largest entry moves to the right-hand side. That makes
        the rows sparse wherever most decisions are alike.
        """
        tops = block.max(axis=1)
        limits = -(block @ self.floor + tops * self.spare)
        block = block - tops[:, None]
        entries = _packed(block[:, self.columns], -1.0)
        checked(self.highs.addRows(len(rows), np.full(len(rows), -np.inf), limits, *entries))
        self.rows, self.entries = np.append(self.rows, rows), np.vstack((self.entries, block))

    def add_columns(self, columns: Ints) -> None:
        zeros, entries = np.zeros(len(columns)), _packed(self.entries[:, columns].T, 1.0)
        checked(self.highs.addCols(len(columns), zeros, zeros, self.room[columns], *entries))
        self.columns = np.append(self.columns, columns)

    def solve(self) -> Vertex:
        if run(self.highs, self.deadline) != highspy.HighsModelStatus.kOptimal:
            raise SolverFailure("the rewards and divergences differ too much in size; lower γ")
        solution = self.highs.getSolution()
        values, duals = np.array(solution.col_value), -np.array(solution.row_dual)
        p = self.floor.copy()
        p[self.columns] += values[1:]
        return Vertex(p, values[0], duals[1:], duals[1:] @ self.entries + duals[0])

    def basis(self) -> Basis:
        """The last vertex, without the rows that are slack."""
        statuses = self.highs.getBasis()
        total, *rows = statuses.row_status
        binding = np.array([status != _BASIC for status in rows])
        statuses.row_status = [total, *(status for status in rows if status != _BASIC)]
        return Basis(self.rows[binding], self.columns, statuses)

    def restore(self, basis: Basis, block: Floats) -> None:
        """Start an empty set from `basis`, whose rows now have the entries in `block`."""
        self.add_columns(basis.columns)
        self.add_rows(basis.rows, block)
        checked(self.highs.setBasis(basis.statuses))


def _packed(lines: Floats, first: float) -> tuple[int, Ints, Ints, Floats]:
    """The count, starts, indices and values of the nonzeros, with `first` before each line."""
    lines = np.hstack((np.full((len(lines), 1), first), lines))
    line, index = np.nonzero(lines)
    return len(index), np.flatnonzero(index == 0), index, lines[line, index]
