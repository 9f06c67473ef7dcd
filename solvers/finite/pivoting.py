"""From one γ's vertex to the next one's, by a few pivots on a small dense tableau.

    minimise v  subject to  G·x - v <= limits,  0 <= x <= room,  sum(x) = spare.

The old basis is neither primal nor dual feasible for the new G, so this is Dantzig's self-dual
method: perturb both sides until it is optimal, then pivot the perturbation away. Nothing here
guards against round-off, so the caller must verify the result.
"""

import numpy as np

from gapweight.solvers.compiled import Bools, Floats, Ints, kernel, vector_kernel

_TINY = 1e-11


def reoptimise(
    block: Floats, limits: Floats, room: Floats, x: Floats, binding: Bools
) -> tuple[Floats, Floats]:
    """The new x [C] and row duals [R], for G as block [R][C], from the old x and binding rows."""
    height, width = block.shape
    capped = np.flatnonzero(room < x.sum())
    # Rows: the sum, G, the caps, the cost and its perturbation. Columns: x, v, and the same two.
    tableau = np.zeros((1 + height + len(capped) + 2, width + 3))
    tableau[0, :width], tableau[1 : 1 + height, :width] = 1.0, block
    tableau[1 + height + np.arange(len(capped)), capped] = 1.0
    tableau[1 : 1 + height, width], tableau[-2, width] = -1.0, 1.0
    tableau[:-2, -2] = np.concatenate(([x.sum()], limits, room[capped]))
    tight = np.concatenate(([True], binding, x[capped] >= room[capped]))
    entering = np.append(np.argsort(-x)[: max(np.count_nonzero(x), 1)], width)
    values, duals = _optimise(tableau, tight, entering)
    return values[:width], duals[width + 2 : width + 2 + height]


@kernel
def _optimise(tableau: Floats, tight: Bools, entering: Ints) -> Floats:
    """[2]: each variable's value and reduced cost. The columns' come before the rows' slacks."""
    height, width = len(tight), tableau.shape[1] - 2
    basic, outside = np.arange(width, width + height), np.arange(width)

    def exchange(i: int, j: int) -> None:
        _pivot(tableau, i, j)
        basic[i], outside[j] = outside[j], basic[i]

    total, v_row = entering[0], 0  # The sum's slack never enters, and v never leaves.
    exchange(0, total)
    for j in entering[:0:-1]:
        row, size = 0, _TINY
        for i in range(1, height):
            if tight[i] and basic[i] >= width and abs(tableau[i, j]) > size:
                row, size = i, abs(tableau[i, j])
        if row:
            exchange(row, j)
            v_row = v_row or row
    for i in range(height):
        tableau[i, -1] = 1 + 0.618034 * i % 1
    for j in range(width):
        tableau[-1, j] = 1 + 0.414214 * j % 1
    for _ in range(2 * (height + width)):
        i, j = _next_pivot(tableau, v_row, total)
        if min(i, j) < 0:
            break
        exchange(i, j)
    solution = np.zeros((2, width + height))
    for i in range(height):
        solution[0, basic[i]] = tableau[i, -2]
    for j in range(width):
        solution[1, outside[j]] = tableau[-2, j]
    return solution


@kernel
def _next_pivot(tableau: Floats, v_row: int, total: int) -> tuple[int, int]:
    """The pivot that is due as the perturbation shrinks, with -1 in it where there is none."""
    height, width = tableau.shape[0] - 2, tableau.shape[1] - 2
    row, column, level = -1, -1, 1e-13
    for i in range(height):
        if i != v_row and -tableau[i, -2] > level * tableau[i, -1] > 0:
            row, level = i, -tableau[i, -2] / tableau[i, -1]
    for j in range(width):
        if j != total and -tableau[-2, j] > level * tableau[-1, j] > 0:
            row, column, level = -1, j, -tableau[-2, j] / tableau[-1, j]
    least = np.inf
    if column >= 0:
        for i in range(height):
            ratio = (tableau[i, -2] + level * tableau[i, -1]) / tableau[i, column]
            if i != v_row and tableau[i, column] > _TINY and ratio < least:
                row, least = i, ratio
    elif row >= 0:
        for j in range(width):
            ratio = (tableau[-2, j] + level * tableau[-1, j]) / -tableau[row, j]
            if j != total and -tableau[row, j] > _TINY and ratio < least:
                column, least = j, ratio
    return row, column


@vector_kernel
def _pivot(tableau: Floats, row: int, column: int) -> None:
    line = tableau[row] / tableau[row, column]
    line[column] = 1 / tableau[row, column]
    for i in range(len(tableau)):
        factor, tableau[i, column] = tableau[i, column], 0.0
        if factor != 0:
            for j in range(len(line)):
                tableau[i, j] -= factor * line[j]
    for j in range(len(line)):
        tableau[row, j] = line[j]
