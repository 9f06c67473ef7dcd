"""Transitions as they are sent, dense or sparse, put into the compressed rows of an `MDP`."""

from typing import NamedTuple

import numpy as np

from gapweight.solvers.compiled import Bools, Floats, Ints, kernel
from gapweight.solvers.mdp.planning import MDP, States


class CompressedRows(NamedTuple):
    """The arrays of an `MDP`, with no zero or repeated entry."""

    starts: Ints
    nexts: States
    chances: Floats


def from_dense(table: Floats, read: Bools, entries: int) -> CompressedRows:
    """The rows of `table` [layers·S·A][S], which has at most `entries` that are not 0.

    Rows whose state and action are not in `read` [S·A] are left empty.
    """
    room = _room(len(table), entries + 1)
    _compress(table, read, room)
    return _trimmed(room)


def from_entries(row: Ints, state: Ints, chance: Floats, rows: int, states: int) -> CompressedRows:
    """The sum of entries that each give a row, a next state and a chance."""
    order = sorted_by(row, rows, sorted_by(state, states, np.arange(len(row))))
    room = _room(rows, len(order))
    _merge(row, state, chance, order, room)
    return _trimmed(room)


def to_dense(mdp: MDP) -> Floats:
    """[L][S][A][S]: the chances of each of the MDP's layers."""
    table = np.zeros((len(mdp.starts) - 1, len(mdp.initial)))
    table[entry_rows(mdp.starts), mdp.nexts] = mdp.chances
    return table.reshape(mdp.layers, *mdp.available.shape, -1)


def entry_rows(starts: Ints) -> Ints:
    """The row of each entry."""
    return np.arange(len(starts) - 1).repeat(np.diff(starts))


@kernel
def normalise(rows: CompressedRows, read: Bools, tolerance: float) -> int:
    """Scale each row that is read to sum to 1, or stop at the first whose sum is too far off.

    Returns that row, which is left as it was, or -1.
    """
    starts, _, chances = rows
    for row in range(len(starts) - 1):
        if read[row % len(read)]:
            entries = chances[starts[row] : starts[row + 1]]
            total = 0.0
            for chance in entries:
                total += chance
            if abs(total - 1) > tolerance:
                return row
            for i in range(len(entries)):
                entries[i] /= total
    return -1


def _room(rows: int, entries: int) -> CompressedRows:
    starts = np.zeros(rows + 1, np.int64)
    return CompressedRows(starts, np.empty(entries, np.uint32), np.empty(entries))


def _trimmed(room: CompressedRows) -> CompressedRows:
    starts, nexts, chances = room
    return CompressedRows(starts, nexts[: starts[-1]], chances[: starts[-1]])


@kernel
def _compress(table: Floats, read: Bools, room: CompressedRows) -> None:
    starts, nexts, chances = room
    count = 0
    for row in range(len(table)):
        if read[row % len(read)]:
            for state in range(table.shape[1]):
                nexts[count], chances[count] = state, table[row, state]
                count += table[row, state] != 0
        starts[row + 1] = count


@kernel
def sorted_by(keys: Ints, size: int, order: Ints) -> Ints:
    """A stable counting sort of `order`, the positions of `keys`, which are below `size`."""
    places, result = np.zeros(size + 1, np.int64), np.empty(len(order), np.int64)
    for key in keys:
        places[key + 1] += 1
    for key in range(size):
        places[key + 1] += places[key]
    for i in order:
        result[places[keys[i]]] = i
        places[keys[i]] += 1
    return result


@kernel
def _merge(row: Ints, state: Ints, chance: Floats, order: Ints, room: CompressedRows) -> None:
    starts, nexts, chances = room
    count, last = 0, -1
    for i in order:
        if chance[i] != 0:
            if last < 0 or row[i] != row[last] or state[i] != state[last]:
                nexts[count], chances[count] = state[i], 0.0
                starts[row[i] + 1] += 1
                count, last = count + 1, i
            chances[count - 1] += chance[i]
    for i in range(len(starts) - 1):
        starts[i + 1] += starts[i]
