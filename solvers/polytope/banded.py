"""n banded matrices M_a = diag(d) + Gᵀ·diag(w_a)·G of one pattern, worked on side by side.

The last axis of each array is a, so that the innermost loops run on SIMD units.
"""

import numpy as np

from gapweight.solvers.compiled import Floats, Ints, vector_kernel

_NEGLIGIBLE = 1e-200  # Entries of an inverse die away, and subnormal numbers are slow.
_STRIDE = 16  # Loops of a multiple of this length have no slow ends.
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
def factor(columns: Ints, entries: Floats, w: Floats, d: Floats, widths: Ints) -> Floats:
    """M = L·D·Lᵀ, where column i of L reaches widths[i] places down, the diagonal included.

    Returns [K][widest][n], with 1/D_i at [i][0] and L[i + k][i] at [i][k]. A ridge as large as the
    round-off in GᵀwG keeps each pivot positive.
    """
    size, count = len(d), w.shape[1]
    band = np.zeros((size, widths.max(), count))
    for j in range(len(columns)):
        for k in range(columns.shape[1]):
            for m in range(columns.shape[1]):
                i, offset = columns[j, k], columns[j, m] - columns[j, k]
                product = entries[j, k] * entries[j, m]
                if offset >= 0 and product != 0:
                    for a in range(count):
                        band[i, offset, a] += product * w[j, a]
    least, ratio = np.empty((size, count)), np.empty(count)
    for i in range(size):
        for a in range(count):
            least[i, a] = d[i] + 1e-15 * band[i, 0, a]
            band[i, 0, a] += least[i, a]
    for i in range(size):
        for a in range(count):
            band[i, 0, a] = 1 / max(band[i, 0, a], least[i, a])
        for k in range(1, widths[i]):
            for a in range(count):
                ratio[a] = band[i, k, a] * band[i, 0, a]
            for m in range(k, widths[i]):
                for a in range(count):
                    band[i + k, m - k, a] -= ratio[a] * band[i, m, a]
            for a in range(count):
                band[i, k, a] = ratio[a]
    return band


@vector_kernel
def factor_by_rows(
    columns: Ints, entries: Floats, w: Floats, d: Floats, widths: Ints, order: Ints
) -> Floats:
    """What `factor` gives, by rotating in the rows of G, in an `order` of rising first columns.

    No pivot is found by subtracting, so d is not lost beside a far larger w. Each row costs the
    square of the width, which suits narrow bands only.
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


@vector_kernel
def summed_inverses(band: Floats, widths: Ints, scales: Floats) -> Floats:
    """The upper triangle of Σ_a diag(s_a)·M_a⁻¹·diag(s_a), for scales [K][n].

    Lᵀ·M⁻¹ = D⁻¹·L⁻¹ gives each row of an inverse from the few below it, kept in a ring.
    """
    size, ring, count = band.shape
    padded = -(-size // _STRIDE) * _STRIDE
    total, row, column = np.zeros((size, padded)), np.empty(padded), np.zeros(ring + 3)
    inverses, scale = np.zeros((_TOGETHER, ring, padded)), np.zeros((_TOGETHER, padded))
    for first in range(0, count, _TOGETHER):
        for i in range(size - 1, -1, -1):
            # What this writes left of the diagonal is never read. Unsigned indices need no checks.
            span = range(np.uint64(i - i % _STRIDE), np.uint64(padded))
            here, last = i % ring, widths[i] - 1
            for a in range(min(_TOGETHER, count - first)):
                for k in range(last + 4):
                    column[k] = band[i, k, first + a] if k <= last else 0.0
                for j in span:
                    row[j] = 0.0
                for k in range(1, last + 1, 4):  # By fours, so that `row` is stored less often.
                    w, x = here + k - ring, here + min(k + 1, last) - ring
                    y, z = here + min(k + 2, last) - ring, here + min(k + 3, last) - ring
                    of_w, of_x, of_y, of_z = column[k], column[k + 1], column[k + 2], column[k + 3]
                    for j in span:
                        row[j] -= (
                            of_w * inverses[a, w, j]
                            + of_x * inverses[a, x, j]
                            + of_y * inverses[a, y, j]
                            + of_z * inverses[a, z, j]
                        )
                diagonal = column[0]
                for k in range(1, min(ring, size - i)):
                    inverses[a, here + k - ring, i] = row[i + k]
                    diagonal -= column[k] * row[i + k] if k <= last else 0.0
                row[i] = diagonal
                scale[a, i] = own = scales[i, first + a]
                for j in span:
                    inverses[a, here, j] = entry = row[j] if abs(row[j]) > _NEGLIGIBLE else 0.0
                    total[i, j] += own * scale[a, j] * entry
    return total[:, :size].copy()
