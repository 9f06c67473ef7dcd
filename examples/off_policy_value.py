"""Log a learner's decisions, and recover the value of another policy with vw-estimators.

python -m examples.off_policy_value
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from estimators.bandits import gaussian, snips

from gapweight.client import DecisionLog, Learner, RidgeEstimator, export_dsjson

RATES = np.array([[0.30, 0.20, 0.10], [0.15, 0.25, 0.40]])
"""Each banner's click rate, on a desktop and on a phone."""
CANDIDATE = [1, 2]
"""The policy to evaluate: the banner that it shows on each device."""
TRUE_VALUE = float(RATES[[0, 1], CANDIDATE].mean())


def evaluate(folder: Path, rounds: int) -> tuple[float, float, float]:
    """The candidate's estimated click rate, and a 95 % interval."""
    rng = np.random.default_rng(0)
    with DecisionLog(folder / "log.jsonl") as log:
        # An arm that the learner has ruled out is never shown, and could not be evaluated.
        # The floor keeps every arm in the log.
        estimator = RidgeEstimator(arms=3, dimension=1)
        learner = Learner(estimator, seed=0, log=log, guardrails={"floor": 0.1})
        for phone in rng.integers(2, size=rounds):
            decision = learner.decide([phone])
            learner.update(decision, rng.random() < RATES[phone, decision.choice.index])

    export_dsjson(folder / "log.jsonl", folder / "events.dsjson")
    value, interval = snips.Estimator(), gaussian.Interval()
    for event in map(json.loads, (folder / "events.dsjson").read_text().splitlines()):
        phone = int(event["c"]["context"].get("x0", 0))
        agrees = event["_labelIndex"] == CANDIDATE[phone]
        for each in (value, interval):
            each.add_example(event["_label_probability"], -event["_label_cost"], float(agrees))
    low, high = interval.get()
    return value.get(), low, high


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        estimate, low, high = evaluate(Path(scratch), 20_000)
    print(f"estimated {estimate:.3f} ({low:.3f} to {high:.3f}); the truth is {TRUE_VALUE:.3f}")
