"""n banded matrices M_a = diag(d) + Gᵀ·diag(w_a)·G of one narrow pattern, worked on side by side.

The last axis of each array is a, so that the innermost loops run on SIMD units.
"""

import numpy as np

from gapweight.solvers.backends.simd import WIDTH, add_product, load, splat, store
from gapweight.solvers.compiled import Floats, Ints, kernel, vector_kernel

_NEGLIGIBLE = 1e-200
"""Entries of an inverse die away, and subnormal numbers are slow, so they are rounded to this."""
_TOGETHER = 8  # So many matrices share a cache line.


@vector_kernel
def dots(left: Floats, right: Floats) -> Floats:
    """[n]: the dot product of each column with its like."""
    sums = np.zeros(left.shape[1])
    for i in range(len(left)):
        for a in range(len(sums)):
            sums[a] += left[i, a] * right[i, a]
    return sums


@vector_kernel
def times(columns: Ints, entries: Floats, x: Floats) -> Floats:
    """G·x for x [K][n], where row j of G has entries[j] at columns[j]."""
    out = np.zeros((len(columns), x.shape[1]))
    for j in range(len(columns)):
        for k in range(columns.shape[1]):
            i, entry = columns[j, k], entries[j, k]
            for a in range(x.shape[1]):
                out[j, a] += entry * x[i, a]
    return out


@vector_kernel
def transposed_times(columns: Ints, entries: Floats, y: Floats, size: int) -> Floats:
    """Gᵀ·y for y [J][n]."""
    out = np.zeros((size, y.shape[1]))
    for j in range(len(columns)):
        for k in range(columns.shape[1]):
            i, entry = columns[j, k], entries[j, k]
            for a in range(y.shape[1]):
                out[i, a] += entry * y[j, a]
    return out


@vector_kernel
def factor(
    columns: Ints, entries: Floats, w: Floats, d: Floats, widths: Ints, order: Ints
) -> Floats:
    """M = L·D·Lᵀ, where column i of L reaches widths[i] places down, the diagonal included.

    Returns [K][widest][n], with 1/D_i at [i][0] and L[i + k][i] at [i][k].

    The rows of G are rotated in, in an `order` of rising first columns. No pivot is found by
    subtracting, so d is not lost beside a far larger w. Each row costs the square of the width,
    which suits narrow bands only.
    """
    size, count, widest = len(d), w.shape[1], widths.max()
    band, row = np.zeros((size, widest, count)), np.empty((widest, count))
    weight, share, kept = np.empty(count), np.empty(count), np.empty(count)
    for i in range(size):
        for a in range(count):
            band[i, 0, a] = max(d[i], _NEGLIGIBLE)
    for j in order:
        first = columns[j].min()
        width = widths[first]
        row[:] = 0.0
        for k in range(columns.shape[1]):
            for a in range(count):
                row[columns[j, k] - first, a] += entries[j, k]
        for a in range(count):
            weight[a] = w[j, a]
        for k in range(width):
            i = first + k
            for a in range(count):
                pivot = band[i, 0, a] + weight[a] * row[k, a] * row[k, a]
                share[a], kept[a] = weight[a] * row[k, a] / pivot, band[i, 0, a] / pivot
                band[i, 0, a] = pivot
            for a in range(count):
                weight[a] *= kept[a]
            for m in range(k + 1, width):
                for a in range(count):
                    entry, ratio = row[m, a], band[i, m - k, a]
                    row[m, a] = entry - row[k, a] * ratio
                    band[i, m - k, a] = kept[a] * ratio + share[a] * entry
    for i in range(size):
        for a in range(count):
            band[i, 0, a] = 1 / band[i, 0, a]
    return band


@vector_kernel
def solve(band: Floats, widths: Ints, right: Floats) -> Floats:
    """M⁻¹·right, for right [K][n]."""
    x = right.copy()
    size, count = x.shape
    for i in range(size):
        for k in range(1, widths[i]):
            for a in range(count):
                x[i + k, a] -= band[i, k, a] * x[i, a]
    for i in range(size - 1, -1, -1):
        for a in range(count):
            x[i, a] *= band[i, 0, a]
        for k in range(1, widths[i]):
            for a in range(count):
                x[i, a] -= band[i, k, a] * x[i + k, a]
    return x


@kernel
def summed_inverses(band: Floats, widths: Ints, scales: Floats) -> Floats:
    """The upper triangle of Σ_a diag(s_a)·M_a⁻¹·diag(s_a), for scales [K][n].

    Lᵀ·M⁻¹ = D⁻¹·L⁻¹ gives each row of an inverse from the few below it, kept in a ring.
    """
    (size, count), ring = scales.shape, band.shape[1]
    blocks = -(-size // WIDTH)
    total, column = _table(size, blocks), np.empty(ring + 1)
    below = np.empty(ring + 1, np.int64)
    nothing, snap = splat(0.0), splat(_NEGLIGIBLE)
    for first in range(0, count, _TOGETHER):
        inverses = _table(_TOGETHER * ring, blocks)
        scale = _table(_TOGETHER, blocks)
        for i in range(size - 1, -1, -1):
            slot, width, reach = i % ring, widths[i], min(ring, size - i)
            for a in range(min(_TOGETHER, count - first)):
                here, own = a * ring + slot, scales[i, first + a]
                for k in range(reach):
                    below[k] = here + k - ring * (slot + k >= ring)
                for k in range(width):
                    column[k] = -band[i, k, first + a]
                column[width], below[reach] = 0.0, here
                for block in range(i // WIDTH, blocks):
                    odd = even = nothing  # Two sums, so that neither waits for the other.
                    for k in range(1, width, 2):
                        odd = add_product(odd, column[k], load(inverses, below[k] * blocks + block))
                        even = add_product(
                            even, column[k + 1], load(inverses, below[k + 1] * blocks + block)
                        )
                    entries = (odd + even + snap) - snap
                    store(inverses, here * blocks + block, entries)
                    sums, others = load(total, i * blocks + block), load(scale, a * blocks + block)
                    store(total, i * blocks + block, add_product(sums, own, others * entries))
                diagonal = -column[0]
                for k in range(1, reach):
                    inverses[below[k], i] = entry = inverses[here, i + k]
                    diagonal += column[k] * entry if k < width else 0.0
                inverses[here, i], scale[a, i] = diagonal, own
                total[i, i] += own * own * diagonal
    return total[:, :size].copy()


@kernel
def _table(rows: int, blocks: int) -> Floats:
    """Zeros [rows][blocks·WIDTH] that start on a cache line, so that no load spans two."""
    size = rows * blocks * WIDTH
    memory = np.zeros(size + 8)
    start = -np.int64(memory.ctypes.data) % 64 // 8
    return memory[start : start + size].reshape(rows, blocks * WIDTH)
