"""The work and memory of loading a tabular MDP, and of exploring it."""

from typing import NamedTuple

from gapweight.schemas.limits import Cost

_LOAD_START, _LOAD_PER_SPARSE_ENTRY, _LOAD_PER_DENSE_NUMBER, _PLAN_PER_TRIPLE = 60_000, 60, 4, 10
_BYTES_PER_SPARSE_ENTRY, _BYTES_PER_DENSE_NUMBER, _BYTES_PER_ROW_ENTRY = 80, 9, 12
_PLAN_BYTES_PER_TRIPLE = 56

_STEPWISE_START, _STEPWISE_PER_ENTRY, _STEPWISE_PER_TRIPLE = 150_000, 4, 15
_STEPWISE_PER_CHOICE, _STEPWISE_PER_DRAW, _STEPWISE_BYTES_PER_TRIPLE = 300, 400, 40

_COVER_START, _COVER_PER_TRIPLE = 150_000, 60
_SWEEP_PER_ENTRY, _SWEEP_PER_PAIR, _SWEEP_PER_STATE, _IDLE_LANES = 0.09, 0.4, 0.4, 32
_COVER_BYTES_PER_TRIPLE, _COVER_BYTES_PER_TARGET, _LANE_BYTES_PER_PAIR = 120, 900, 256
_PER_LISTED_ACTION, _BYTES_PER_LISTED_ACTION = 10, 24

_STATEMENT_START, _STATEMENT_PER_TERM, _TERMS_PER_VARIABLE, _TERMS_PER_STEP = 5e6, 5000, 10, 300
_STATEMENT_BYTES, _STATEMENT_BYTES_PER_TERM = 1e7, 400
_PROGRAM_START, _LEAST_PIVOTS, _PIVOT_PER_TERM, _PIVOT_PER_COLUMN = 300_000, 10, 2, 30


class Dimensions(NamedTuple):
    """H, S and A, and how many transitions there are."""

    horizon: int
    states: int
    actions: int
    layers: int
    """1 where every step has the same transitions, and H otherwise."""
    entries: int
    """Transitions sent, in all layers. Dense zeros are not counted."""

    @property
    def triples(self) -> int:
        return self.horizon * self.states * self.actions


class Extent(NamedTuple):
    """The states, the pairs of state and action, and the transitions that a solver reads."""

    states: float
    pairs: float
    entries: float


def loading(sizes: Dimensions, dense: bool) -> Cost:
    """Reading the model into the solvers' form, and one backward induction."""
    sent = sizes.layers * sizes.states**2 * sizes.actions if dense else sizes.entries
    read = sent * (_LOAD_PER_DENSE_NUMBER if dense else _LOAD_PER_SPARSE_ENTRY)
    induction = sizes.horizon / sizes.layers * sizes.entries + _PLAN_PER_TRIPLE * sizes.triples
    memory = sent * (_BYTES_PER_DENSE_NUMBER if dense else _BYTES_PER_SPARSE_ENTRY)
    memory += _BYTES_PER_ROW_ENTRY * sizes.entries + _PLAN_BYTES_PER_TRIPLE * sizes.triples
    return Cost(_LOAD_START + read + induction, memory, sizes.horizon * sizes.states)


def stepwise(sizes: Dimensions, step: Extent) -> Cost:
    """One backward pass, a box and a draw for each step and state, and the policy's value."""
    each = _STEPWISE_PER_ENTRY * step.entries + _STEPWISE_PER_CHOICE * step.pairs
    each += _STEPWISE_PER_DRAW * step.states
    work = _STEPWISE_START + _STEPWISE_PER_TRIPLE * sizes.triples + sizes.horizon * each
    return Cost(work, _STEPWISE_BYTES_PER_TRIPLE * sizes.triples, sizes.triples)


def cover(sizes: Dimensions, step: Extent) -> Cost:
    """The routes of a policy cover by dynamic programming, and their weights."""
    memory = _BYTES_PER_ROW_ENTRY * step.entries * sizes.layers
    memory += _COVER_BYTES_PER_TRIPLE * sizes.triples
    memory += _COVER_BYTES_PER_TARGET * sizes.horizon * sizes.states
    memory += _LANE_BYTES_PER_PAIR * sizes.states * sizes.actions
    work = _COVER_START + _COVER_PER_TRIPLE * sizes.triples + _sweeps(sizes, step)
    return Cost(work, memory, 2 * _policies(sizes, step))


def listing(sizes: Dimensions, step: Extent, randomised: bool) -> Cost:
    """Building the table of every policy of a cover."""
    numbers = _policies(sizes, step) * sizes.horizon * sizes.states
    numbers *= sizes.actions if randomised else 1
    work = sizes.actions * _sweeps(sizes, step) / 2 + _PER_LISTED_ACTION * numbers
    return Cost(work, _BYTES_PER_LISTED_ACTION * numbers, numbers)


def statement(sizes: Dimensions, step: Extent) -> Cost:
    """Stating the LP in Pyomo, and compiling or writing it."""
    terms = step.entries + _TERMS_PER_VARIABLE * (step.pairs + step.states) + _TERMS_PER_STEP
    terms *= sizes.horizon
    work = _STATEMENT_START + _STATEMENT_PER_TERM * terms
    return Cost(work, _STATEMENT_BYTES + _STATEMENT_BYTES_PER_TERM * terms, 0)


def programs(sizes: Dimensions, held: Extent, limited: bool) -> Cost:
    """Solving an LP for each state that it holds, or under a cost limit about three a pair."""
    count = 3 * held.pairs if limited else held.states
    pivot = _PIVOT_PER_TERM * held.entries + _PIVOT_PER_COLUMN * held.pairs
    work = count * (_PROGRAM_START + (_LEAST_PIVOTS + held.states / 2) * pivot)
    return Cost(work, 8 * count * sizes.horizon * sizes.states, sizes.triples if limited else 0)


def together(*parts: Cost) -> Cost:
    return Cost(*map(sum, zip(*parts, strict=True)))


def _sweeps(sizes: Dimensions, step: Extent) -> float:
    """Two or three rounds for each target, with little pruned. Fast mixing needs far less."""
    each = _SWEEP_PER_ENTRY * step.entries + _SWEEP_PER_PAIR * step.pairs
    targets = sizes.horizon * sizes.states + _IDLE_LANES
    return targets * sizes.horizon * (each + _SWEEP_PER_STATE * step.states)


def _policies(sizes: Dimensions, step: Extent) -> float:
    return sizes.horizon * step.pairs + 1
