"""From the MDP of a request to the solvers' form of it."""

from typing import NoReturn

import numpy as np

from gapweight.schemas.errors import InvalidRequest, Location
from gapweight.schemas.fields.arrays import Bools, Floats, Ints, require
from gapweight.schemas.kinds.tabular_mdp import TabularMDP
from gapweight.schemas.mdp.model import SUM_TOLERANCE, MDPModel, SparseTransitions
from gapweight.schemas.mdp.moves import SparseMoves
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp import counts, returns, transitions
from gapweight.solvers.mdp.planning import MDP

_PROBABILITY = "a probability must be from 0 to 1"


def load_mdp(model: MDPModel, sign: float) -> MDP:
    """The MDP whose rewards are `sign` times the model's. Refuses a row that is no distribution.

    For a model with counts, it is the estimate that they give.
    """
    if isinstance(model, TabularMDP) and model.counts is not None:
        return counts.estimate(load_counts(model, sign))
    mdp = _as_sent(model, sign, _PROBABILITY)
    rows = transitions.CompressedRows(mdp.starts, mdp.nexts, mdp.chances)
    if (bad := transitions.normalise(rows, mdp.available.reshape(-1), SUM_TOLERANCE)) >= 0:
        _refuse_row(model, bad, mdp.chances[mdp.starts[bad] : mdp.starts[bad + 1]].sum())
    return mdp


def load_counts(model: TabularMDP, sign: float) -> counts.Experience:
    """What the model's counts have seen, with rewards that are `sign` times its own."""
    assert model.reward_range is not None
    low, high = model.reward_range.tolist()
    mdp = _as_sent(model, sign, "a count must be at least 0")
    moves, slack = model.moves, 1e-6 * (high - low) + 1e-12 * max(high, -low)
    outside = f"the reward is outside `reward_range`, {low:.12g} to {high:.12g}"
    tried = np.diff(mdp.starts).reshape(-1, *mdp.available.shape) > 0
    if model.rewards is not None:
        inside = (low - slack <= model.rewards) & (model.rewards <= high + slack)
        _require_table(inside, tried, "rewards", outside)
    elif isinstance(moves, SparseMoves) and moves.reward is not None:
        inside = (low - slack <= moves.reward) & (moves.reward <= high + slack)
        _require_entries(model, inside | (moves.weights == 0), "reward", outside)
    if model.variances is not None:
        _require_table(model.variances >= -(slack**2), tried, "variances", "it must be at least 0")
    variances = None if model.variances is None else model.variances.clip(0)
    return counts.experience(mdp, variances, *sorted((sign * low, sign * high)))


def fits_return_range(model: MDPModel, mdp: MDP, deadline: Deadline) -> bool:
    """Whether the returns of all the estimate's paths lie in a range as wide as the model states.

    `mdp` is the model as loaded, with either sign. A certificate's proof needs this.
    """
    moves, payments = model.moves, None
    if isinstance(moves, SparseTransitions) and moves.reward is not None:
        row, kept = _entry_rows(moves, mdp.available)
        order = transitions.sorted_by(row, len(mdp.starts), np.arange(len(row)))
        order = order[(kept & (moves.weights > 0))[order]]
        starts = row[order].searchsorted(np.arange(len(mdp.starts)))
        nexts = moves.next[order].astype(np.uint32)
        payments = returns.Payments(starts, nexts, moves.reward[order])
    return returns.fits(mdp, payments, model.return_width or 0.0, deadline)


def by_step(table: Floats, available: Bools) -> Floats:
    """A table shaped like rewards as [1][S][A] or [H][S][A], with 0 for unavailable actions."""
    return table.reshape(-1, *available.shape) * available


def _as_sent(model: MDPModel, sign: float, if_negative: str) -> MDP:
    """The MDP with the probabilities or the counts of the model, whatever their rows sum to."""
    sizes, moves, available = model.sizes, model.moves, _available(model)
    rewards = model.rewards
    if isinstance(moves, SparseMoves):
        row, kept = _entry_rows(moves, available)
        weights, count = moves.weights * kept, sizes.layers * available.size
        _require_entries(model, weights >= 0, moves.weights_field, if_negative)
        rows = transitions.from_entries(row, moves.next, weights, count, sizes.states)
        if moves.reward is not None:
            shares = weights / np.maximum(np.bincount(row, weights, count), 1e-300)[row]
            rewards = np.bincount(row, shares * moves.reward, count).astype(np.float64)
    else:
        read = available.reshape(-1)
        rows = transitions.from_dense(moves.reshape(-1, sizes.states), read, sizes.entries)
        if rows.chances.min(initial=0) < 0:
            index = np.argwhere((moves < 0) & available[:, :, None])[0].tolist()
            _refuse((model.moves_field, *index), index[:-1], if_negative)
    assert rewards is not None
    return MDP(model.horizon, _initial(model), available, sign * by_step(rewards, available), *rows)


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


def _entry_rows(moves: SparseMoves, available: Bools) -> tuple[Ints, Bools]:
    """The row of each entry, and whether it is read."""
    pair = moves.state * available.shape[1] + moves.action
    return pair if moves.step is None else moves.step * available.size + pair, available.take(pair)


def _require_entries(model: MDPModel, holds: Bools, column: str, message: str) -> None:
    """Refuse the first sparse entry that is read, and for which `holds` is false."""
    moves = model.moves
    assert isinstance(moves, SparseMoves)
    if not holds.all() and (bad := ~holds & model.read_pairs()[moves.state, moves.action]).any():
        at = int(bad.argmax())
        place = [each[at] for each in (moves.step, moves.state, moves.action) if each is not None]
        _refuse((model.moves_field, column, at), place, message)


def _require_table(holds: Bools, tried: Bools, name: str, message: str) -> None:
    """Refuse the first entry of a table that was `tried` [L][S][A], and where `holds` is false."""
    if (bad := ~holds & (tried if holds.ndim == 3 else tried.any(0))).any():
        index = np.argwhere(bad)[0].tolist()
        _refuse((name, *index), index, message)


def _refuse_row(model: MDPModel, row: int, total: float) -> NoReturn:
    sizes, moves = model.sizes, model.moves
    index = [int(each) for each in np.unravel_index(row, sizes[:3])]
    hint = ", unless the action is not `available` or the state is `terminal`" if total == 0 else ""
    loc = () if isinstance(moves, SparseMoves) else index[4 - moves.ndim :]
    message = f"the probabilities sum to {total:.6g}; they must sum to 1{hint}"
    _refuse(("transitions", *loc), index[sizes.layers == 1 :], message)


def _refuse(loc: Location, place: list[int], message: str) -> NoReturn:
    """`place` is a state and an action, after the step where there is one."""
    names = ("step", "state", "action")[-len(place) :]
    where = ", ".join(f"{name} {index}" for name, index in zip(names, place, strict=True))
    raise InvalidRequest.at(("model", *loc), f"at {where}, {message}")
