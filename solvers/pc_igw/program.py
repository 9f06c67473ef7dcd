"""The Charnes-Cooper LP of the policy cover, stated in Pyomo and compiled for HiGHS.

A policy is its occupancy d[h, s, a], and its gap is Σ loss·d. With t = 1/(base + gap) and w = t·d,
the largest d[target]/(base + gap) is the largest w[target] over w, t ≥ 0 with

    base·t + Σ loss·w = 1
    Σ_a w[0, s, a] = initial[s]·t
    Σ_a w[h, s, a] = Σ_{s', a'} P_{h-1}(s | s', a')·w[h - 1, s', a']

A cost limit adds Σ excess·w + slack = room·t, and price·slack to the first row.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import highspy
import numpy as np
import pyomo.environ as pyo
from pyomo.repn.plugins.standard_form import LinearStandardFormCompiler, StandardFormFormat
from scipy import sparse

from gapweight.solvers.backends.highs import checked, new_highs, run
from gapweight.solvers.compiled import Bools, Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp.matrices import layer_matrix
from gapweight.solvers.mdp.planning import MDP

T = TypeVar("T")

SCALARS = 2
"""The columns are t, the slack, then w for each usable triple in order."""

_LEAST_BASE = 1e-7  # Against a largest loss of 1. HiGHS could not tell a smaller one from 0.


class CostRow(NamedTuple):
    """A limit on Σ excess·d, and what each unit of it that goes unused adds to the gap."""

    excess: Floats
    room: float
    price: float


def state(
    mdp: MDP, usable: Bools, losses: Floats, base: float, cost: CostRow | None, deadline: Deadline
) -> Any:
    """The Pyomo model, with no objective, over the triples in `usable` [H][S][A]."""
    model = pyo.ConcreteModel("pc_igw")
    model.t = t = pyo.Var(domain=pyo.NonNegativeReals)
    model.slack = slack = pyo.Var(domain=pyo.NonNegativeReals)
    model.w = w = pyo.Var(pyo.Any, dense=False, domain=pyo.NonNegativeReals)
    model.step = pyo.Block(pyo.Any)
    for h in np.flatnonzero(usable.any((1, 2))).tolist():
        model.step[h].flow = flow = pyo.Constraint(pyo.Any)
        for s, sources in _sources(mdp, usable, h):
            actions = _watched(usable[h, s].nonzero()[0].tolist(), deadline)
            leaving = pyo.quicksum(w[h, s, a] for a in actions)
            arriving = pyo.quicksum(p * w[h - 1, *pair] for pair, p in _watched(sources, deadline))
            flow[s] = leaving == (arriving if h else mdp.initial.item(s) * t)

    def total(table: Floats) -> Any:
        terms = zip(table[usable].tolist(), w.values(), strict=True)
        return pyo.quicksum(weight * variable for weight, variable in _watched(terms, deadline))

    model.totals = totals = pyo.Block()
    unused = 0 if cost is None else cost.price * slack
    totals.denominator = pyo.Constraint(expr=base * t + total(losses) + unused == 1)
    if cost is not None:
        totals.cost = pyo.Constraint(expr=total(cost.excess) + slack == cost.room * t)
    return model


def _watched(items: Iterable[T], deadline: Deadline) -> Iterator[T]:
    for count, item in enumerate(items):
        if count % 1024 == 0:
            deadline.check()
        yield item


def _sources(
    mdp: MDP, usable: Bools, h: int
) -> Iterator[tuple[int, Iterable[tuple[tuple[int, int], float]]]]:
    """Each usable state of step h, with the usable pairs that lead to it and their chances."""
    actions = mdp.shape[2]
    pairs = np.flatnonzero(usable[h - 1] & (h > 0))
    columns = layer_matrix(mdp, h - 1)[pairs].tocsc()
    for s in np.flatnonzero(usable[h].any(1)).tolist():
        part = slice(columns.indptr[s], columns.indptr[s + 1])
        names = (divmod(pair, actions) for pair in pairs[columns.indices[part]].tolist())
        yield s, zip(names, columns.data[part].tolist(), strict=True)


def write(model: Any, target: tuple[int, int, int], path: str) -> None:
    """Write the program for `target`, in the format that the file's ending names."""
    model.visits = pyo.Objective(expr=model.w[tuple(map(int, target))], sense=pyo.maximize)
    model.write(path, io_options={"symbolic_solver_labels": True})


def compile_rows(model: Any, deadline: Deadline) -> sparse.csr_array:
    """The left sides of the equations: the totals, then the flows by step and state.

    Pyomo's own solver interfaces are unsafe in threads, so only its compiler is used. It takes one
    block at a time, so that the deadline is checked in between.
    """
    position = {id(v): i for i, v in enumerate((model.t, model.slack, *model.w.values()))}
    parts = []
    for block in (model.totals, *model.step.values()):
        deadline.check()
        form = LinearStandardFormCompiler().write(
            block, format=StandardFormFormat.MIXED_STANDARD_FORM
        )
        columns, entries = np.array([position[id(v)] for v in form.columns]), form.A.tocoo()
        shape = len(form.rows), len(position)
        parts.append(sparse.csr_array((entries.data, (entries.row, columns[entries.col])), shape))
    return sparse.csr_array(sparse.vstack(parts))


class Simplex:
    """HiGHS on compiled rows, warm from one objective to the next."""

    def __init__(self, rows: sparse.csr_array, base: float, deadline: Deadline) -> None:
        """`rows` were stated with a base of 1 and losses of at most 1. `base` takes its place."""
        base, rows, self.deadline = max(base, _LEAST_BASE), rows.copy(), deadline
        rows.sort_indices()
        rows.data[0] = base
        rows.data[: rows.indptr[1]] /= base + 1
        self.highs = new_highs(
            presolve="off",
            simplex_strategy=4,  # Primal: a new objective leaves the basis feasible.
            small_matrix_value=1e-12,
            primal_feasibility_tolerance=1e-9,
            dual_feasibility_tolerance=1e-9,
        )
        count, width = rows.shape
        sides = (np.arange(count) == 0).astype(np.float64)
        self.columns = np.arange(width, dtype=np.int32)
        checked(self.highs.addVars(width, np.zeros(width), np.full(width, np.inf)))
        starts, indices = rows.indptr.astype(np.int32), rows.indices.astype(np.int32)
        checked(self.highs.addRows(count, sides, sides, rows.nnz, starts, indices, rows.data))

    def start_from(self, basic: Ints) -> None:
        """Make these columns the basis. There must be one for each row."""
        basis, status = highspy.HighsBasis(), highspy.HighsBasisStatus
        is_basic = np.isin(self.columns, basic)
        basis.col_status = [status.kBasic if inside else status.kLower for inside in is_basic]
        basis.row_status = [status.kLower] * len(basic)
        checked(self.highs.setBasis(basis))

    def maximise(self, gains: Floats) -> Floats:
        """The w of the best solution, unverified. It is all 0 where HiGHS finds none."""
        checked(self.highs.changeColsCost(len(gains), self.columns, -gains / (gains.max() or 1.0)))
        if run(self.highs, self.deadline) != highspy.HighsModelStatus.kOptimal:
            checked(self.highs.clearSolver())
            return np.zeros(len(gains) - SCALARS)
        return np.array(self.highs.getSolution().col_value[SCALARS:])
