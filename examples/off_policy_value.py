"""Log a learner's decisions, and find what another policy would have earned.

python -m examples.off_policy_value
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gapweight import client
from gapweight.client import DecisionLog, Learner, RidgeEstimator

RATES = {"desktop": [0.30, 0.20, 0.10], "phone": [0.15, 0.25, 0.40]}
"""Each banner's click rate."""
CANDIDATE = {"desktop": 1, "phone": 2}
"""The policy to evaluate: the banner that it shows on each device."""
TRUE_VALUE = float(np.mean([RATES[device][banner] for device, banner in CANDIDATE.items()]))


def evaluate(folder: Path, rounds: int) -> tuple[float, float, float]:
    """The candidate's estimated click rate, and a 95 % interval."""
    rng = np.random.default_rng(0)
    with DecisionLog(folder / "log.jsonl") as log:
        # A floor buys a narrower interval for policies that the learner would seldom follow.
        learner = Learner(RidgeEstimator(arms=3), seed=0, log=log, guardrails={"floor": 0.1})
        for device in rng.choice(list(RATES), rounds):
            decision = learner.decide({"device": device})
            learner.update(decision, rng.random() < RATES[device][decision.choice.index])
    found = client.evaluate(log.path, lambda context: CANDIDATE[context["device"]])
    return found.value, found.lower, found.upper


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        value, lower, upper = evaluate(Path(scratch), 20_000)
    print(f"estimated {value:.3f} ({lower:.3f} to {upper:.3f}); the truth is {TRUE_VALUE:.3f}")
