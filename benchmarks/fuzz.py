"""`python -m benchmarks.fuzz [REQUESTS] [FIRST_SEED]`: generated requests against a real server.

Every reply must be a distribution or a refusal in the usual form. A fault is printed with its
seed, and `trial(kind, seed)` makes that request again.
"""

import math
import sys
import time
from collections import Counter
from http.client import HTTPConnection
from typing import Any, NamedTuple

import numpy as np

from benchmarks.generated import Dice, request, spoiled_body
from benchmarks.servers import connected, started
from gapweight.schemas import wire
from gapweight.schemas.kinds import KINDS

_COMPLAINTS_ONLY = {
    "GAPWEIGHT_LOG_LEVEL": "warning",
    "NUMBA_DEBUG_CACHE": "1",  # Shows any kernel that the warm-up missed.
    "PYTHONUNBUFFERED": "1",
}


class Trial(NamedTuple):
    route: str
    media_type: str
    body: bytes


def trial(kind: str, seed: int, wild: bool = True) -> Trial:
    """Half are MessagePack with raw buffers. A third are spoiled, or a tenth if not `wild`."""
    dice = Dice(seed, wild)
    route = dice.pick(*["/decide"] * 8, "/analyze", "/decide/batch")
    made, media_type = request(kind, dice, route), dice.pick(wire.JSON, wire.MSGPACK)
    if route == "/decide/batch":
        made = {"requests": [made, request(kind, dice)]}
    if dice.chance(1 / 3 if wild else 0.1):
        return Trial(route, media_type, spoiled_body(made, media_type, dice))
    return Trial(route, media_type, wire.dumps(made, media_type))


def attempt(connection: HTTPConnection, sent: Trial) -> tuple[int, Any]:
    connection.request("POST", sent.route, sent.body, {"Content-Type": sent.media_type})
    reply = connection.getresponse()
    return reply.status, wire.loads(reply.read(), sent.media_type)


def check(status: int, reply: Any) -> None:
    """Raise AssertionError unless `reply` is a sound answer, or a refusal of bad input."""
    assert status in (200, 400, 413, 422), f"status {status}"
    assert status == 200 or "detail" in reply
    for row in reply.get("results", [reply]):
        if "detail" in row:
            assert 1 <= len(row["detail"]) <= 10
            assert all(set(fault) == {"loc", "msg", "type"} for fault in row["detail"])
        elif "curve" in row:
            assert all(_is_gap(point["expected_gap"]) for point in row["curve"]), "a bad gap"
        else:
            _check_decision(row)


def _check_decision(decision: Any) -> None:
    sent, choice, value = decision["probabilities"], decision["choice"], decision["certificate"]
    p = wire.read_buffer(sent) if wire.is_buffer(sent) else np.array(sent, float)
    assert p.min() >= 0, "a negative probability"
    assert abs(math.fsum(p) - 1) <= 1e-12, "probabilities that do not sum to 1"
    assert choice["propensity"] == p[choice["index"]] > 0, "a wrong propensity"
    assert _is_gap(decision["expected_gap"]), "a bad gap"
    assert value["value"] is None or math.isfinite(value["value"]), "a bad certificate"


def _is_gap(gap: float | None) -> bool:
    return gap is not None and 0 <= gap < math.inf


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
