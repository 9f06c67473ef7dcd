"""`python -m benchmarks.soak [REQUESTS]`: mixed traffic, while the worker's memory is watched.

Most requests are small bandits, as in production. The rest are of every kind and route, in both
formats, with refusals, large bodies, and clients that leave in mid-solve.
"""

import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from fixtures.servers import connected, started
from fixtures.trials import Trial, attempt, check, trial
from gapweight.schemas import wire
from gapweight.schemas.kinds import KINDS

STAGES = 10
CLIENTS = 4
GROWTH = 1.05
"""The most that memory may grow after the second stage."""


def mixed(count: int, rng: np.random.Generator) -> list[Trial]:
    """Fresh models of any kind, one in twenty; a large one in 5,000; and otherwise ten arms."""
    trials = []
    for seed in rng.integers(2**62, size=count).tolist():
        if seed % 20 == 0:
            trials.append(trial(KINDS[seed // 20 % len(KINDS)], seed, wild=False))
        else:
            trials.append(_bandit(100_000 if seed % 5000 == 1 else 10, rng, seed))
    return trials


def _bandit(arms: int, rng: np.random.Generator, seed: int) -> Trial:
    model = {"kind": "bandit", "means": rng.random(arms)}
    model |= {"counts": rng.integers(1000, size=arms)} if seed % 3 == 0 else {}
    media_type = wire.JSON if seed % 7 < 5 else wire.MSGPACK
    made = {"model": model, "gamma": 500, "key": str(seed)}
    return Trial("/decide", media_type, wire.dumps(made, media_type))


def send_all(url: str, trials: list[Trial]) -> Counter[int]:
    statuses: Counter[int] = Counter()
    with connected(url) as client:
        for sent in trials:
            status, reply = attempt(client, sent)
            check(status, reply)
            statuses[status] += 1
    return statuses


def leave_early(url: str) -> None:
    model = {"kind": "bandit", "means": np.linspace(0, 1, 20_000)}
    with connected(url) as client:
        client.request("POST", "/decide", wire.dumps({"model": model, "gamma": 5, "slots": 5000}))
        time.sleep(0.05)


def resident(pid: int) -> float:
    """Megabytes."""
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000


def main(count: int = 1_000_000) -> int:
    rng, memory, start = np.random.default_rng(0), [], time.monotonic()
    statuses: Counter[int] = Counter()
    with started() as server, ThreadPoolExecutor(CLIENTS) as pool:
        [worker] = server.workers()
        for stage in range(1, STAGES + 1):
            for _ in range(10):
                leave_early(server.url)
            shares = [mixed(count // STAGES // CLIENTS, rng) for _ in range(CLIENTS)]
            statuses = sum(pool.map(partial(send_all, server.url), shares), statuses)
            memory.append(resident(worker))
            print(f"{stage * count // STAGES:>9,} requests: {memory[-1]:.1f} MB", flush=True)
    print(f"Statuses, in {time.monotonic() - start:.0f} s: {dict(sorted(statuses.items()))}")
    return 0 if memory[-1] <= GROWTH * memory[1] else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
