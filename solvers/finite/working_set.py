"""The part of a matrix game that HiGHS holds: some rows of G, and some of its columns.

    minimise v  subject to  G·(base + x) <= v,  floor <= base + x <= cap,  sum(x) = spare,

where each entry of base is a floor or a cap, and x is 0 outside the columns held.
HiGHS's column 0 is v, and its row 0 is the sum.
"""

from dataclasses import dataclass

import highspy
import numpy as np

from gapweight.solvers.allowed import total
from gapweight.solvers.backends.highs import checked, new_highs, run
from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.errors import SolverFailure


@dataclass(frozen=True)
class Vertex:
    p: Floats
    """[K]."""
    value: float
    duals: Floats
    """For each row held."""
    reduced_costs: Floats
    """[K]: negative where more probability would lower the value."""


class WorkingSet:
    def __init__(self, base: Floats, floor: Floats, cap: Floats, deadline: Deadline) -> None:
        self.base, self.low, self.high, self.deadline = base, floor - base, cap - base, deadline
        self.spare = spare = min(max(1 - total(base), 0.0), total(self.high))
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
        if not len(rows):
            return
        tops = block.max(axis=1)
        limits = -(block @ self.base + tops * self.spare)
        block = block - tops[:, None]
        entries = _packed(block[:, self.columns], -1.0)
        checked(self.highs.addRows(len(rows), np.full(len(rows), -np.inf), limits, *entries))
        self.rows, self.entries = np.append(self.rows, rows), np.vstack((self.entries, block))

    def add_columns(self, columns: Ints) -> None:
        zeros, entries = np.zeros(len(columns)), _packed(self.entries[:, columns].T, 1.0)
        low, high = self.low[columns], self.high[columns]
        checked(self.highs.addCols(len(columns), zeros, low, high, *entries))
        self.columns = np.append(self.columns, columns)

    def solve(self) -> Vertex:
        """The optimum, or where round-off keeps HiGHS from proving one, its last vertex."""
        if self._run() != highspy.HighsModelStatus.kOptimal:
            checked(self.highs.clearSolver())  # Its scaling suffers from entries near 0.
            checked(self.highs.setOptionValue("simplex_scale_strategy", 0))
            self._run()
        solution = self.highs.getSolution()
        values, duals = np.array(solution.col_value), -np.array(solution.row_dual)
        if not (solution.value_valid and solution.dual_valid and duals[1:].max() > 1e-7):
            raise SolverFailure("the rewards and divergences differ too much in size; lower γ")
        p = self.base.copy()
        p[self.columns] += values[1:]
        return Vertex(p, values[0], duals[1:], duals[1:] @ self.entries + duals[0])

    def _run(self) -> highspy.HighsModelStatus:
        """In stretches, so that a large solve notices when its caller has gone."""
        stretch = max(int(3e7 / (len(self.rows) * len(self.columns) + 1e4)), 100)
        checked(self.highs.setOptionValue("simplex_iteration_limit", stretch))
        for _ in range(1 + 50 * (len(self.rows) + len(self.columns)) // stretch):
            status = run(self.highs, self.deadline)
            if status != highspy.HighsModelStatus.kIterationLimit:
                break
        return status


def _packed(lines: Floats, first: float) -> tuple[int, Ints, Ints, Floats]:
    """The count, starts, indices and values of the nonzeros, with `first` before each line."""
    lines = np.hstack((np.full((len(lines), 1), first), lines))
    line, index = np.nonzero(lines)
    return len(index), np.flatnonzero(index == 0), index, lines[line, index]
