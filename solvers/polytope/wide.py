"""What `banded` does, for bands so wide that the cache sets the pace.

The matrices are taken WIDTH at a time, as the lanes of one table of their own. Its rows hold each
column of L in turn, from the diagonal down, and then a few zeros.
"""

import numpy as np

from gapweight.solvers.backends.simd import WIDTH, add_product, load, splat, store
from gapweight.solvers.compiled import Floats, Ints, kernel, vector_kernel

_NEGLIGIBLE = 1e-200
"""Entries of an inverse die away, and subnormal numbers are slow, so they are rounded to this."""
_ABREAST = 4  # So many sums are made at once, so that none waits for another.


@kernel
def factor(columns: Ints, entries: Floats, w: Floats, d: Floats, widths: Ints) -> Floats:
    """M = L·D·Lᵀ, where column i of L reaches widths[i] places down, the diagonal included.

    Returns the tables [blocks][rows][WIDTH], with 1/D in place of L's diagonal.
    """
    tops, blocks = _tops(widths), -(-w.shape[1] // WIDTH)
    tables, weights = _table(blocks * tops[-1]).reshape(blocks, -1, WIDTH), _table(len(w))
    terms, products = _terms(columns, entries, tops)
    for block in range(blocks):
        table = tables[block]
        _gather(w, block, weights)
        for t in range(len(products)):
            j, place = terms[t, 0], terms[t, 1]
            store(table, place, add_product(load(table, place), products[t], load(weights, j)))
        _eliminate(table, d, widths, tops)
    return tables


@kernel
def _terms(columns: Ints, entries: Floats, tops: Ints) -> tuple[Ints, Floats]:
    """The terms of GᵀG's lower triangle: each one's row of G and place in a table, and its size."""
    most, count = columns.size * columns.shape[1], 0
    terms, products = np.empty((most, 2), np.int64), np.empty(most)
    for j in range(len(columns)):
        for k in range(columns.shape[1]):
            for m in range(columns.shape[1]):
                offset, product = columns[j, m] - columns[j, k], entries[j, k] * entries[j, m]
                terms[count, 0], terms[count, 1] = j, tops[columns[j, k]] + offset
                products[count] = product
                count += (offset >= 0) & (product != 0)
    return terms[:count], products[:count]


@vector_kernel
def _eliminate(table: Floats, d: Floats, widths: Ints, tops: Ints) -> None:
    """Add d, and factor in place. A ridge as large as the round-off keeps each pivot positive."""
    size = len(d)
    earliest = np.searchsorted(np.arange(size) + widths, np.arange(size), side="right")
    pivots, pulls, least = _table(size), _table(size), np.empty(WIDTH)
    for i in range(size):
        top = tops[i]
        for a in range(WIDTH):
            least[a] = d[i] + 1e-15 * table[top, a]
            table[top, a] += least[a]
        for c in range(earliest[i], i):
            store(pulls, c, load(pivots, c) * load(table, tops[c] + i - c))
        for k in range(0, widths[i], _ABREAST):
            one, two = load(table, top + k), load(table, top + k + 1)
            three, four = load(table, top + k + 2), load(table, top + k + 3)
            for c in range(earliest[i + k], i):
                pull, left = load(pulls, c), tops[c] + i + k - c
                one, two = one - pull * load(table, left), two - pull * load(table, left + 1)
                three = three - pull * load(table, left + 2)
                four = four - pull * load(table, left + 3)
            store(table, top + k, one)
            store(table, top + k + 1, two)
            store(table, top + k + 2, three)
            store(table, top + k + 3, four)
        for a in range(WIDTH):
            pivots[i, a] = max(table[top, a], least[a])
            table[top, a] = 1 / pivots[i, a]
        for place in range(top + 1, top + widths[i]):
            store(table, place, load(table, place) * load(table, top))


@vector_kernel
def solve(tables: Floats, widths: Ints, right: Floats) -> Floats:
    """M⁻¹·right, for right [K][n]."""
    (size, count), tops = right.shape, _tops(widths)
    x, out = _table(size), np.empty(right.shape)
    for block in range(len(tables)):
        table = tables[block]
        _gather(right, block, x)
        for i in range(size):
            top, known = tops[i], load(x, i)
            for k in range(1, widths[i]):
                store(x, i + k, load(x, i + k) - load(table, top + k) * known)
        for i in range(size - 1, -1, -1):
            top = tops[i]
            entry = load(x, i) * load(table, top)
            for k in range(widths[i] - 1, 0, -1):
                entry = entry - load(table, top + k) * load(x, i + k)
            store(x, i, entry)
            for a in range(min(WIDTH, count - block * WIDTH)):
                out[i, block * WIDTH + a] = x[i, a]
    return out


@kernel
def summed_inverses(tables: Floats, widths: Ints, scales: Floats) -> Floats:
    """The upper triangle of Σ_a diag(s_a)·M_a⁻¹·diag(s_a), for scales [K][n].

    Lᵀ·M⁻¹ = D⁻¹·L⁻¹ gives each row of an inverse from those below it. It is kept as U + Uᵀ, where U
    is upper triangular, with entry j of row i at starts[i] + j and a few zeros before the diagonal.
    """
    size, tops = len(scales), _tops(widths)
    padded = size + _ABREAST
    starts = np.cumsum(padded - np.arange(padded)) - size
    upper, scale, total = _table(starts[-1] + size), _table(size), np.zeros((size, size))
    column, row, snap = _table(padded), _table(padded), splat(_NEGLIGIBLE)
    for block in range(len(tables)):
        table = tables[block]
        _gather(scales, block, scale)
        for i in range(size - 1, -1, -1):
            for j in range(i + 1, size):
                store(row, j, splat(0.0))
                store(column, j, load(table, tops[i] + min(j - i, widths[i])))
            _subtract_product(upper, starts, column, i + 1, i + widths[i], row)
            diagonal = load(table, tops[i])
            for j in range(i + 1, size):
                entry = (load(row, j) + snap) - snap
                store(upper, starts[i] + j, entry)
                diagonal = diagonal - load(column, j) * entry
                store(row, j, entry)
            store(upper, starts[i] + i, splat(0.5) * diagonal)
            store(row, i, diagonal)
            _add_scaled(row, scale, i, total)
    return total


@vector_kernel
def _subtract_product(
    upper: Floats, starts: Ints, column: Floats, first: int, last: int, row: Floats
) -> None:
    """row -= (U + Uᵀ)·column, from `first` on. The column is 0 from `last` on."""
    for k in range(first, last, _ABREAST):
        at_1, at_2, at_3, at_4 = starts[k], starts[k + 1], starts[k + 2], starts[k + 3]
        by_1, by_2 = load(column, k), load(column, k + 1)
        by_3, by_4 = load(column, k + 2), load(column, k + 3)
        sum_1 = sum_2 = sum_3 = sum_4 = splat(0.0)
        for j in range(k, len(row) - _ABREAST):
            one, two, by = load(upper, at_1 + j), load(upper, at_2 + j), load(column, j)
            three, four = load(upper, at_3 + j), load(upper, at_4 + j)
            store(row, j, load(row, j) - by_1 * one - by_2 * two - by_3 * three - by_4 * four)
            sum_1, sum_2 = sum_1 + by * one, sum_2 + by * two
            sum_3, sum_4 = sum_3 + by * three, sum_4 + by * four
        store(row, k, load(row, k) - sum_1)
        store(row, k + 1, load(row, k + 1) - sum_2)
        store(row, k + 2, load(row, k + 2) - sum_3)
        store(row, k + 3, load(row, k + 3) - sum_4)


@vector_kernel
def _add_scaled(row: Floats, scale: Floats, i: int, total: Floats) -> None:
    """Add row i of each lane's scaled inverse to the total."""
    for j in range(i, len(total)):
        entry = 0.0
        for a in range(WIDTH):
            entry += scale[i, a] * scale[j, a] * row[j, a]
        total[i, j] += entry


@kernel
def _tops(widths: Ints) -> Ints:
    """[K + 1]: where each column starts in a table, and where the last ends."""
    tops = np.zeros(len(widths) + 1, np.int64)
    for i in range(len(widths)):
        tops[i + 1] = tops[i] + widths[i] + _ABREAST - 1
    return tops


@kernel
def _gather(source: Floats, block: int, table: Floats) -> None:
    """Copy a block of columns into the lanes of `table`. Any lanes left over are 0."""
    first, count = block * WIDTH, source.shape[1]
    for i in range(len(source)):
        for a in range(WIDTH):
            table[i, a] = source[i, np.uint64(first + a)] if first + a < count else 0.0


@kernel
def _table(rows: int) -> Floats:
    """Zeros [rows][WIDTH] that start on a cache line, so that no load spans two."""
    memory = np.zeros(rows * WIDTH + 8)
    start = -np.int64(memory.ctypes.data) % 64 // 8
    return memory[start : start + rows * WIDTH].reshape(rows, WIDTH)
