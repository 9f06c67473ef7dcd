"""The keyed draw: an exponential race between the decisions, run on hashes.

Decision a, with the 64-bit code i, gets u = ((mix(k XOR mix(i)) >> 12) + ½)/2⁵² from the key's
hash k, and the least -log(u)/p_a wins. Callers reproduce this elsewhere, so it never changes.
"""

import numpy as np
from xxhash import xxh64_intdigest

from gapweight.solvers.compiled import Floats, Ints, Words, kernel

BY_INDEX: Words = np.empty(0, np.uint64)
"""The codes of decisions that have no ids."""


def draw(key: str, p: Floats, codes: Words = BY_INDEX, slot: int = 0) -> int:
    """The index that `key` draws from the distribution p [K]."""
    hashed = xxh64_intdigest(key.encode(), slot)
    return _race(hashed - (hashed >> 63 << 64), p, codes)  # As an int64, so one type compiles.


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
def _race(hashed: int, p: Floats, codes: Words) -> int:
    return int(_race_rows(np.full(1, hashed), p.reshape(1, -1), codes)[0])


@kernel
def _race_rows(hashed: Ints, p: Floats, codes: Words) -> Ints:
    """-log(u) >= 1 - u, so most decisions lose on that bound, and few logarithms are taken."""
    rows, size = p.shape
    winners, mixed = np.empty(rows, np.int64), np.empty(size, np.uint64)
    u, bound = np.empty(size), np.empty(size)
    bits = u.view(np.uint64)
    for a in range(size):
        mixed[a] = _mix(codes[a] if len(codes) else np.uint64(a))
    for row in range(rows):
        key, chances = np.uint64(hashed[row]), p[row]
        for a in range(size):  # The top 52 bits, as the fraction of a float in [1, 2).
            bits[a] = _mix(key ^ mixed[a]) >> np.uint64(12) | np.uint64(0x3FF0000000000000)
        for a in range(size):
            u[a] = (u[a] - 1) + 2.0**-53
            bound[a] = (1 - u[a]) / abs(chances[a])
        winner, least = 0, np.inf
        for a in range(size):
            winner, least = a if bound[a] < least else winner, min(bound[a], least)
        least, bound[winner] = -np.log(u[winner]) / p[row, winner], np.inf
        for a in range(size):
            if bound[a] <= least:
                time = -np.log(u[a]) / p[row, a]
                if time < least:
                    winner, least = a, time
        winners[row] = winner
    return winners
