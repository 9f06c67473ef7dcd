"""From the MDP of a request to the solvers' form of it."""

from typing import NoReturn

import numpy as np

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.arrays import Bools, Floats, Ints, require
from gapweight.schemas.mdp.model import SUM_TOLERANCE, Dimensions, MDPModel, SparseTransitions
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp import returns, transitions
from gapweight.solvers.mdp.planning import MDP

_TRANSITIONS = ("model", "transitions")
_PROBABILITY = "must be a probability, from 0 to 1"


def load_mdp(model: MDPModel, sign: float) -> MDP:
    """The MDP whose rewards are `sign` times the model's. Refuses a row that is no distribution."""
    sizes, moves, available = model.sizes, model.transitions, _available(model)
    read = available.reshape(-1)
    if isinstance(moves, SparseTransitions):
        row, kept = _entry_rows(moves, sizes, available)
        chance, count = moves.probability * kept, sizes.layers * len(read)
        require(chance >= 0, (*_TRANSITIONS, "probability"), _PROBABILITY)
        rows = transitions.from_entries(row, moves.next, chance, count, sizes.states)
    else:
        rows = transitions.from_dense(moves.reshape(-1, sizes.states), read, sizes.entries)
    if (bad := transitions.normalise(rows, read, SUM_TOLERANCE)) >= 0:
        _refuse_row(model, bad, rows.chances[rows.starts[bad] : rows.starts[bad + 1]].sum())
    rewards = model.rewards
    if rewards is None:
        assert isinstance(moves, SparseTransitions)
        assert moves.reward is not None
        totals = np.maximum(np.bincount(row, chance, count), 1 - SUM_TOLERANCE)
        rewards = np.bincount(row, chance * moves.reward, count) / totals
    return MDP(model.horizon, _initial(model), available, sign * by_step(rewards, available), *rows)


def fits_return_range(model: MDPModel, mdp: MDP, deadline: Deadline) -> bool:
    """Whether the returns of all the estimate's paths lie in a range of width `return_range`.

    `mdp` is the model as loaded, with either sign. A certificate's proof needs this.
    """
    moves, payments = model.transitions, None
    if isinstance(moves, SparseTransitions) and moves.reward is not None:
        row, kept = _entry_rows(moves, model.sizes, mdp.available)
        order = np.flatnonzero(kept & (moves.probability > 0))
        order = order[np.argsort(row[order], kind="stable")]
        starts = row[order].searchsorted(np.arange(len(mdp.starts)))
        nexts = moves.next[order].astype(np.uint32)
        payments = returns.Payments(starts, nexts, moves.reward[order])
    return returns.fits(mdp, payments, model.return_range or 0.0, deadline)


def by_step(table: Floats, available: Bools) -> Floats:
    """A table shaped like rewards as [1][S][A] or [H][S][A], with 0 for unavailable actions."""
    return table.reshape(-1, *available.shape) * available


def _available(model: MDPModel) -> Bools:
    """The model's `read_pairs`. Refuses a state that is left with no action and is not terminal."""
    if model.available is not None:
        valid = np.asarray(model.available.any(1))
        if model.terminal is not None:
            valid[model.terminal] = True
        message = "must hold an available action, as this state is not in `terminal`"
        require(valid, ("model", "available"), message)
    return model.read_pairs()


def _initial(model: MDPModel) -> Floats:
    if model.initial.ndim:
        return model.initial / float(model.initial.sum())
    initial = np.zeros(model.sizes.states)
    initial[int(model.initial)] = 1.0
    return initial


def _entry_rows(
    moves: SparseTransitions, sizes: Dimensions, available: Bools
) -> tuple[Ints, Bools]:
    """The row of each entry, and whether it is read."""
    pair = moves.state * sizes.actions + moves.action
    return pair if moves.step is None else moves.step * available.size + pair, available.take(pair)


def _refuse_row(model: MDPModel, row: int, total: float) -> NoReturn:
    moves, sizes = model.transitions, model.sizes
    step, state, action = map(int, np.unravel_index(row, sizes[:3]))
    loc: tuple[str | int, ...] = _TRANSITIONS
    if not isinstance(moves, SparseTransitions):
        index = (step, state, action)[4 - moves.ndim :]
        loc += index
        require(moves[index] >= 0, loc, _PROBABILITY)
    where = f"step {step}" if sizes.layers > 1 else "every step"
    message = f"at {where}, state {state}, action {action}, the probabilities sum to {total:.6g}"
    hint = ", unless the action is not `available` or the state is `terminal`" if total == 0 else ""
    raise InvalidRequest.at(loc, f"{message}; they must sum to 1{hint}")
