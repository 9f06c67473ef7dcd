"""`python -m benchmarks.fuzz [REQUESTS] [FIRST_SEED]`: generated requests against a real server.

Every reply must be a distribution or a refusal in the usual form. A fault is printed with its
seed, and `trial(kind, seed)` makes that request again.
"""

import sys
import time
from collections import Counter

from fixtures.servers import connected, started
from fixtures.trials import attempt, check, trial
from gapweight.schemas.kinds import KINDS

_COMPLAINTS_ONLY = {
    "GAPWEIGHT_LOG_LEVEL": "warning",
    "NUMBA_DEBUG_CACHE": "1",  # Shows any kernel that the warm-up missed.
    "PYTHONUNBUFFERED": "1",
}


def main(count: int = 100_000, first: int = 0) -> int:
    statuses: Counter[int] = Counter()
    faults, slowest, start = 0, 0.0, time.monotonic()
    with started(env=_COMPLAINTS_ONLY) as server, connected(server.url) as client:
        warm_up = len(server.log.read_text())
        for seed in range(first, first + count):
            kind = KINDS[seed % len(KINDS)]
            sent, began = trial(kind, seed), time.monotonic()
            status, reply = attempt(client, sent)
            slowest = max(slowest, time.monotonic() - began)
            statuses[status] += 1
            try:
                check(status, reply)
            except AssertionError as error:
                faults += 1
                print(f"trial({kind!r}, {seed}): {error}", flush=True)
        time.sleep(0.2)  # The log is written a moment after the reply.
        complaints = server.log.read_text()[warm_up:].splitlines()
    print(*complaints[:20], sep="\n")
    print(
        f"{count:,} requests in {time.monotonic() - start:.0f} s; the slowest took {slowest:.2f} s"
    )
    print(f"Statuses: {dict(sorted(statuses.items()))}")
    print(f"Faults: {faults}. Warnings, errors and late kernels in the log: {len(complaints)}.")
    return 1 if faults or complaints else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
