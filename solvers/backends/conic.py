"""Clarabel, behind a builder that keeps every variable and every row near 1 in size."""

from typing import Any, NamedTuple

import clarabel
import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csc_array

from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline


class Point(NamedTuple):
    """Clarabel's last iterate, in the caller's units. The caller must verify it."""

    values: Floats
    duals: Floats


class ConicProgram:
    """Minimise a linear cost, with each row an affine function of the variables.

    Rows are 0, or at least 0, or triples (a, b, c) with a >= |(b, c)|. Variables and rows are
    declared with their expected sizes, and Clarabel sees them divided by those.
    """

    COST = np.array(-1)
    """The row that is minimised."""
    ONE = np.array(-1)
    """The variable that is always 1."""

    def __init__(self) -> None:
        self._variable_sizes, self._row_sizes = np.empty(0), np.empty(0)
        self._cones: list[Any] = []
        self._terms: list[list[Any]] = []

    def variables(self, sizes: Floats) -> Ints:
        first = len(self._variable_sizes)
        self._variable_sizes = np.append(self._variable_sizes, sizes)
        return first + np.arange(sizes.size).reshape(sizes.shape)

    def zeros(self, sizes: Floats) -> Ints:
        return self._rows(sizes, [clarabel.ZeroConeT(sizes.size)])

    def nonnegatives(self, sizes: Floats) -> Ints:
        return self._rows(sizes, [clarabel.NonnegativeConeT(sizes.size)])

    def triples(self, sizes: Floats) -> Ints:
        """For sizes [N][3]."""
        return self._rows(sizes, [clarabel.SecondOrderConeT(3)] * len(sizes))

    def add(self, rows: Ints, coefficients: ArrayLike, variables: Ints) -> None:
        """Add coefficient·variable to each row. The three arguments broadcast."""
        self._terms.append([x.ravel() for x in np.broadcast_arrays(rows, coefficients, variables)])

    def solve(self, cost_size: float, refine: bool, deadline: Deadline) -> Point | None:
        """None where it does not fit in floating point. `refine` buys digits with time."""
        rows, entries, variables = map(np.concatenate, zip(*self._terms, strict=True))
        height, width = len(self._row_sizes), len(self._variable_sizes)
        entries = entries * np.append(self._variable_sizes, 1.0)[variables]
        entries /= np.append(self._row_sizes, cost_size)[rows]
        if not np.abs(entries).max() < 1e100:
            return None
        in_cost, constant = rows == self.COST, variables == self.ONE
        cost = np.bincount(variables[in_cost], entries[in_cost], width)
        constants = np.bincount(rows[constant], entries[constant], height)
        kept = ~in_cost & ~constant & (entries != 0)
        matrix = csc_array((-entries[kept], (rows[kept], variables[kept])), shape=(height, width))
        quadratic = csc_array((width, width))
        solver = clarabel.DefaultSolver(
            quadratic, cost, matrix, constants, self._cones, _settings(refine)
        )
        solver.set_termination_callback(lambda _: deadline.remaining() <= 0)
        solution = solver.solve()
        deadline.check()
        values = np.array(solution.x) * self._variable_sizes
        duals = np.array(solution.z) * (cost_size / self._row_sizes)
        return Point(values, duals) if np.isfinite(values).all() else None

    def _rows(self, sizes: Floats, cones: list[Any]) -> Ints:
        first = len(self._row_sizes)
        self._row_sizes = np.append(self._row_sizes, sizes)
        self._cones += cones if sizes.size else []
        return first + np.arange(sizes.size).reshape(sizes.shape)


def _settings(refine: bool) -> Any:
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.max_threads = 1
    settings.max_iter = 80
    settings.direct_solve_method = "qdldl"
    settings.equilibrate_enable = False
    settings.iterative_refinement_enable = refine
    return settings
