"""The fields that describe a finite-horizon MDP, for every kind that takes one."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import ValidationInfo, WrapValidator, model_validator

from gapweight.schemas.costs.mdp import Dimensions, loading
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
from gapweight.schemas.fields.strict import Count, Positive
from gapweight.schemas.limits import Cost
from gapweight.schemas.mdp.moves import DENSE, SparseMoves
from gapweight.schemas.mdp.tables import PairTable
from gapweight.schemas.model import Model, Query

MOST_TRIPLES = 100_000_000
"""The largest H·S·A, whatever the other limits are."""

SUM_TOLERANCE = 0.002 + 1e-12
"""Probabilities that sum this close to 1 are renormalised."""

_STEPS, _DENSE = PairTable(Array((2, 3)), 0), PairTable(DENSE, 1)
_MEANS = PairTable(_STEPS.array, 0, undefined_at=0)
StepTable = Annotated[Floats, _STEPS.array, WrapValidator(_STEPS.read)]


class SparseTransitions(SparseMoves):
    """Transitions as columns of equal length. Repeated entries add up."""

    probability: Vector
    """The chance of reaching `next`."""

    weights_field: ClassVar = "probability"


def _read_transitions(value: Any, union: Any, info: ValidationInfo) -> Any:
    if isinstance(value, dict) and "count" in value:
        message = "belongs in `counts`, which takes the place of `transitions`"
        raise InvalidRequest.at(("count",), message, "extra_forbidden")
    return SparseTransitions.read(value) or _DENSE.read(value, union, info)


Transitions = Annotated[
    SparseTransitions | Annotated[Floats, DENSE], WrapValidator(_read_transitions)
]


class MDPModel(Model):
    """An estimated MDP with H steps, S states and A actions."""

    horizon: Count
    """H, the number of steps in an episode."""
    available: Annotated[Bools, Array((2,), "boolean")] | None = None
    """[S][A]: whether each action may be taken in each state. By default, all may."""
    terminal: Annotated[Ints, Array((1,), "integer", may_be_empty=True)] | None = None
    """The states that end the episode and earn nothing more."""
    transitions: Transitions
    """The chance of each next state: [S][A][S], [H][S][A][S], or sparse columns."""
    rewards: Annotated[Floats, _MEANS.array, WrapValidator(_MEANS.read)] | None = None
    """[S][A] or [H][S][A] mean rewards. Needed unless the transitions have a `reward` column."""
    initial: Annotated[Floats, Array((0, 1))]
    """[S]: the chance of starting in each state. Or the index of the one starting state."""
    return_range: Positive | None = None
    """The width of the range that an episode's realised return can fall in."""

    @property
    def moves(self) -> SparseMoves | Floats:
        """The transitions, or the counts that stand in their place."""
        return self.transitions

    @property
    def moves_field(self) -> str:
        """The name of the field that holds `moves`."""
        return "transitions"

    @property
    def return_width(self) -> float | None:
        """R, the width of the range of returns, where the model states or implies it."""
        return self.return_range

    @property
    def sizes(self) -> Dimensions:
        states, actions, by_step, entries = self._measures
        return Dimensions(self.horizon, states, actions, self.horizon if by_step else 1, entries)

    @cached_property
    def _measures(self) -> tuple[int, int, bool, int]:
        """S, A, whether the transitions differ by step, and how many there are."""
        moves = self.moves
        if not isinstance(moves, SparseMoves):
            states, actions = moves.shape[-3:-1]
            return states, actions, moves.ndim == 4, int(np.count_nonzero(moves != 0))
        last_states = [moves.state.max(initial=0), moves.next.max(initial=0)]
        last_states.append(len(self.initial) - 1 if self.initial.ndim else self.initial)
        last_actions = [moves.action.max(initial=0)]
        if self.terminal is not None:
            last_states.append(self.terminal.max(initial=0))
        for table in (self.rewards, self.available):
            if table is not None:
                last_states.append(table.shape[-2] - 1)
                last_actions.append(table.shape[-1] - 1)
        states, actions = int(max(last_states)) + 1, int(max(last_actions)) + 1
        return states, actions, moves.step is not None, len(moves.state)

    def check(self, query: Query[Any]) -> None:
        if query.chosen_strategy == "pc_igw_theory" and self.return_width is None:
            message = "is needed with `pc_igw_theory`, which sets η from it"
            raise InvalidRequest.at(("model", "return_range"), message, "missing")

    def loading_cost(self) -> Cost:
        """Reading the model into the solvers' form, and one backward induction."""
        return loading(self.sizes, dense=not isinstance(self.moves, SparseMoves))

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
        moves, (horizon, states, actions) = self.moves, self.sizes[:3]
        name = self.moves_field
        has_column = isinstance(moves, SparseMoves) and moves.reward is not None
        if has_column == (self.rewards is not None):
            message = f"send `rewards`, or a `reward` column in sparse `{name}`, but not both"
            raise InvalidRequest.at(
                ("rewards",), message, "value_error" if has_column else "missing"
            )
        if not isinstance(moves, SparseMoves):
            shape = states, actions, states
            axes = "state, action, next state; with the step first if they change by step"
            require_shape(moves, (name,), axes, shape, (horizon, *shape))
        elif moves.step is not None:
            message = f"must be a step, from 0 to {horizon - 1}"
            require(moves.step < horizon, (name, "step"), message)

    def _check_initial_chances(self) -> None:
        require_shape(self.initial, ("initial",), "one for each state", (self.sizes.states,))
        require(self.initial >= 0, ("initial",), "must be a probability, from 0 to 1")
        if abs((total := self.initial.sum()) - 1) > SUM_TOLERANCE:
            raise InvalidRequest.at(("initial",), f"sums to {total:.6g}; it must sum to 1")
