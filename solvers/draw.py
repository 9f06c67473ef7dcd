"""The keyed draw: an exponential race between the decisions, run on hashes.

Decision a, with the 64-bit code i, gets u = ((mix(k XOR mix(i)) >> 12) + ½)/2⁵² from the key's
hash k, and the least -log(u)/p_a wins. Callers reproduce this elsewhere, so it never changes.
"""

import numpy as np
from xxhash import xxh64_intdigest

from gapweight.solvers.compiled import Floats, Ints, Words, inlined_kernel, kernel

BY_INDEX: Words = np.empty(0, np.uint64)
"""The codes of decisions that have no ids."""


def draw(key: str, p: Floats, codes: Words = BY_INDEX, slot: int = 0) -> int:
    """The index that `key` draws from the distribution p [K]."""
    hashed = xxh64_intdigest(key.encode(), slot)
    hashed -= hashed >> 63 << 64  # As an int64, so that one type compiles.
    return _race(hashed, p, codes, np.empty(2 * len(p)))


def draw_rows(keys: list[str], p: Floats, codes: Words = BY_INDEX) -> Ints:
    """`draw` for each of N keys, from its row of p [N][K]."""
    hashed = np.fromiter(map(xxh64_intdigest, map(str.encode, keys)), np.uint64, len(keys))
    return _race_rows(hashed.view(np.int64), p, codes)


@kernel
def _mix(x: np.uint64) -> np.uint64:
    """One step of SplitMix64."""
    x += np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@kernel
def _race_rows(hashed: Ints, p: Floats, codes: Words) -> Ints:
    winners, scratch = np.empty(len(p), np.int64), np.empty(2 * p.shape[1])
    for row in range(len(p)):
        winners[row] = _race(hashed[row], p[row], codes, scratch)
    return winners


@inlined_kernel
def _race(hashed: int, p: Floats, codes: Words, scratch: Floats) -> int:
    """-log(u) >= 1 - u, so most decisions lose on that bound, and few logarithms are taken."""
    size, key = len(p), np.uint64(hashed)
    u, bound = scratch[:size], scratch[size:]
    for a in range(size):
        mixed = _mix(key ^ _mix(codes[a] if len(codes) else np.uint64(a)))
        u[a] = (np.int64(mixed >> np.uint64(12)) + 0.5) * 2.0**-52
        bound[a] = (1 - u[a]) / abs(p[a])
    winner, least = 0, np.inf
    for a in range(size):
        winner, least = a if bound[a] < least else winner, min(bound[a], least)
    least, bound[winner] = -np.log(u[winner]) / p[winner], np.inf
    for a in range(size):
        if bound[a] <= least:
            time = -np.log(u[a]) / p[a]
            if time < least:
                winner, least = a, time
    return winner
