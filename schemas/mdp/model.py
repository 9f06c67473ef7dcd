"""The fields that describe a finite-horizon MDP, for every kind that takes one."""

from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import ValidationError, ValidationInfo, WrapValidator, model_validator

from gapweight.schemas.errors import InvalidRequest, Location
from gapweight.schemas.fields.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    Vector,
    require,
    require_shape,
)
from gapweight.schemas.fields.strict import Count, Positive, Strict, refusal
from gapweight.schemas.limits import Cost
from gapweight.schemas.mdp.tables import PairTable
from gapweight.schemas.model import Model, Query
from gapweight.schemas.wire import is_buffer

MOST_TRIPLES = 100_000_000
"""The largest H·S·A, whatever the other limits are."""

SUM_TOLERANCE = 0.002 + 1e-12
"""Probabilities that sum this close to 1 are renormalised."""

Indices = Annotated[Ints, Array((1,), "integer")]
_STEPS, _DENSE = PairTable(Array((2, 3)), 0), PairTable(Array((3, 4)), 1)
StepTable = Annotated[Floats, _STEPS.array, WrapValidator(_STEPS.read)]


class SparseTransitions(Strict):
    """Transitions as columns of equal length. Repeated entries add up."""

    state: Indices
    """The state that each entry leaves."""
    action: Indices
    """The action taken."""
    next: Indices
    """The state reached."""
    probability: Vector
    """The chance of reaching it."""
    step: Indices | None = None
    """The step, from 0. Without this column, every step has the same transitions."""
    reward: Vector | None = None
    """The mean reward of each transition, in place of the model's `rewards`."""

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        for name, column in vars(self).items():
            if column is not None:
                require_shape(column, (name,), "as long as `state`", self.state.shape)
                if column.dtype == np.int64:
                    require(column >= 0, (name,), "must be an index, from 0")
        return self


def _read_transitions(value: Any, union: Any, info: ValidationInfo) -> Any:
    """Pick the form first, so that a refusal speaks of that form alone."""
    if not isinstance(value, dict | SparseTransitions) or is_buffer(value):
        return _DENSE.read(value, union, info)
    try:
        return SparseTransitions.model_validate(value)
    except ValidationError as error:
        raise refusal(error, SparseTransitions) from None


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


class MDPModel(Model):
    """An estimated MDP with H steps, S states and A actions."""

    horizon: Count
    """H, the number of steps in an episode."""
    available: Annotated[Bools, Array((2,), "boolean")] | None = None
    """[S][A]: whether each action may be taken in each state. By default, all may."""
    terminal: Annotated[Ints, Array((1,), "integer", may_be_empty=True)] | None = None
    """The states that end the episode and earn nothing more."""
    transitions: Annotated[
        SparseTransitions | Annotated[Floats, _DENSE.array], WrapValidator(_read_transitions)
    ]
    """The chance of each next state: [S][A][S], [H][S][A][S], or sparse columns."""
    rewards: StepTable | None = None
    """[S][A] or [H][S][A] mean rewards. Needed unless the transitions have a `reward` column."""
    initial: Annotated[Floats, Array((0, 1))]
    """[S]: the chance of starting in each state. Or the index of the one starting state."""
    return_range: Positive | None = None
    """The width of the range that an episode's realised return can fall in."""

    @property
    def sizes(self) -> Dimensions:
        states, actions, by_step, entries = self._counts
        return Dimensions(self.horizon, states, actions, self.horizon if by_step else 1, entries)

    @cached_property
    def _counts(self) -> tuple[int, int, bool, int]:
        """S, A, whether the transitions differ by step, and how many there are."""
        moves = self.transitions
        if not isinstance(moves, SparseTransitions):
            states, actions = moves.shape[-3:-1]
            return states, actions, moves.ndim == 4, int(np.count_nonzero(moves != 0))
        last_states = [moves.state.max(), moves.next.max()]
        last_states.append(len(self.initial) - 1 if self.initial.ndim else self.initial)
        last_actions = [moves.action.max()]
        if self.terminal is not None:
            last_states.append(self.terminal.max(initial=0))
        for table in (self.rewards, self.available):
            if table is not None:
                last_states.append(table.shape[-2] - 1)
                last_actions.append(table.shape[-1] - 1)
        states, actions = int(max(last_states)) + 1, int(max(last_actions)) + 1
        return states, actions, moves.step is not None, len(moves.state)

    def check(self, query: Query[Any]) -> None:
        if query.chosen_strategy == "pc_igw_theory" and self.return_range is None:
            message = "is needed with `pc_igw_theory`, which sets η from it"
            raise InvalidRequest.at(("model", "return_range"), message, "missing")

    def loading_cost(self) -> Cost:
        """Reading the model into the solvers' form, and one backward induction."""
        sizes, moves = self.sizes, self.transitions
        read = 60 * sizes.entries if isinstance(moves, SparseTransitions) else 4 * moves.size
        induction = sizes.horizon / sizes.layers * sizes.entries + 10 * sizes.triples
        sent = 80 * sizes.entries if isinstance(moves, SparseTransitions) else 9 * moves.size
        memory = sent + 12 * sizes.entries + 56 * sizes.triples
        return Cost(60_000 + read + induction, memory, sizes.horizon * sizes.states)

    def read_pairs(self) -> Bools:
        """[S][A]: the actions that can be taken, which are none in a terminal state."""
        read = (
            np.ones(self.sizes[1:3], np.bool_) if self.available is None else self.available.copy()
        )
        if self.terminal is not None:
            read[self.terminal] = False
        return read

    def require_step_table(self, table: Floats, loc: Location) -> None:
        """Refuse a table that is not shaped like rewards."""
        shape = self.sizes[:3]
        require_shape(table, loc, "[S][A] or [H][S][A]", shape[1:], shape)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        horizon, states, actions = self.sizes[:3]
        if self.sizes.triples > MOST_TRIPLES:
            message = (
                f"a horizon of {horizon:.6g}, {states:.6g} states and {actions:.6g} actions pass "
                f"the limit of {MOST_TRIPLES:,} on H·S·A; states and actions are numbered from 0"
            )
            raise InvalidRequest.at((), message, "limit_exceeded")
        self._check_transitions()
        if self.rewards is not None:
            self.require_step_table(self.rewards, ("rewards",))
        if self.available is not None:
            require_shape(self.available, ("available",), "[S][A]", (states, actions))
        a_state = f"must be the index of a state, from 0 to {states - 1}"
        if self.terminal is not None:
            require((self.terminal >= 0) & (self.terminal < states), ("terminal",), a_state)
        if self.initial.ndim:
            self._check_initial_chances()
        elif not ((start := float(self.initial)).is_integer() and 0 <= start < states):
            raise InvalidRequest.at(("initial",), f"{a_state}, or {states} probabilities")
        return self

    def _check_transitions(self) -> None:
        moves, (horizon, states, actions) = self.transitions, self.sizes[:3]
        has_column = isinstance(moves, SparseTransitions) and moves.reward is not None
        if has_column == (self.rewards is not None):
            message = "send `rewards`, or a `reward` column in sparse `transitions`, but not both"
            raise InvalidRequest.at(
                ("rewards",), message, "value_error" if has_column else "missing"
            )
        if not isinstance(moves, SparseTransitions):
            shape = states, actions, states
            axes = "state, action, next state; with the step first if they change by step"
            require_shape(moves, ("transitions",), axes, shape, (horizon, *shape))
        elif moves.step is not None:
            message = f"must be a step, from 0 to {horizon - 1}"
            require(moves.step < horizon, ("transitions", "step"), message)

    def _check_initial_chances(self) -> None:
        require_shape(self.initial, ("initial",), "one for each state", (self.sizes.states,))
        require(self.initial >= 0, ("initial",), "must be a probability, from 0 to 1")
        if abs((total := self.initial.sum()) - 1) > SUM_TOLERANCE:
            raise InvalidRequest.at(("initial",), f"sums to {total:.6g}; it must sum to 1")
