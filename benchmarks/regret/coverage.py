"""How often `evaluate`'s 95 % interval holds the truth on a learner's own, adaptive logs.

The peers are the intervals of `vw-estimators`, on the same logs.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from estimators.bandits import cressieread, cs, gaussian

from gapweight.client import DecisionLog, Learner, RidgeEstimator, evaluate

RUNS, ROUNDS, SEGMENTS, ARMS = 60, 1000, 2, 3
LOGS = {
    "The default floor": {},
    "A floor of 10 %": {"guardrails": {"floor": 0.1}},
}
PEERS = {"Gaussian": gaussian, "Cressie-Read": cressieread, "Confidence sequence": cs}


def intervals(options: dict, seed: int, path: Path) -> Iterator[tuple[str, str, bool, float]]:
    """For each policy and method: whether the interval holds the truth, and its width."""
    rng = np.random.default_rng(seed)
    rates, seen = rng.uniform(0.02, 0.3, (SEGMENTS, ARMS)), []
    with DecisionLog(path) as log:
        learner = Learner(RidgeEstimator(arms=ARMS), seed=seed, log=log, **options)
        for segment in rng.integers(SEGMENTS, size=ROUNDS):
            decision = learner.decide({"segment": str(segment)})
            reward = float(rng.random() < rates[segment, decision.choice.index])
            learner.update(decision, reward)
            seen.append((segment, decision.choice, reward))
    for name, arms in {"best": rates.argmax(1), "worst": rates.argmin(1)}.items():
        truth = np.mean([rates[segment, arms[segment]] for segment, *_ in seen])
        ends = {"`evaluate`": evaluate(path, lambda x, arms=arms: arms[int(x["segment"])])[1:3]}
        for peer, module in PEERS.items():
            interval = module.Interval()
            for segment, choice, reward in seen:
                interval.add_example(
                    choice.propensity, reward, float(choice.index == arms[segment])
                )
            ends[peer] = [end or 0.0 for end in interval.get()]
        for method, (lower, upper) in ends.items():
            yield name, method, lower <= truth <= upper, upper - lower


def main() -> None:
    print("\n### Coverage of off-policy intervals, and their median width\n")
    print(f"| Log | Policy | `evaluate` | {' | '.join(PEERS)} |\n|{' --- |' * (3 + len(PEERS))}")
    for title, options in LOGS.items():
        found = defaultdict(lambda: defaultdict(list))
        for seed in range(RUNS):
            with TemporaryDirectory() as folder:
                for name, method, *result in intervals(options, seed, Path(folder) / "log"):
                    found[name][method].append(result)
        for name, methods in found.items():
            columns = (np.transpose(results) for results in methods.values())
            cells = (f"{held.mean():.0%}, {np.median(width):.3f}" for held, width in columns)
            print(f"| {title} | The {name} arms | {' | '.join(cells)} |", flush=True)
