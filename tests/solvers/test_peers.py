"""`squarecb` against Vowpal Wabbit and Eppo, both run offline."""

import json

import eppo_client
import numpy as np
import pytest
import vowpalwabbit

import gapweight


@pytest.mark.parametrize(("scale", "exponent"), [(10, 0.5), (300, 0), (2, 1)])
def test_vowpal_wabbit(scale, exponent):
    options = f"--squarecb --gamma_scale {scale} --gamma_exponent {exponent}"
    explorer = vowpalwabbit.Workspace(f"--cb_explore_adf {options} --quiet")
    rng = np.random.default_rng(0)
    actions = [f"|a arm{a}" for a in range(5)]
    rounds = 40
    for round_ in range(rounds):
        lines = list(actions)
        lines[round_ % 5] = f"0:{rng.normal():.3f}:0.2 {lines[round_ % 5]}"
        explorer.learn(lines)
    examples = explorer.parse(actions)
    theirs = explorer.predict(examples)
    model = gapweight.Bandit(means=[each.get_partial_prediction() for each in examples])
    explorer.finish_example(examples)
    decision = gapweight.decide(
        model=model, gamma=scale * rounds**exponent, strategy="squarecb", objective="minimize"
    )
    assert decision.probabilities == pytest.approx(theirs, abs=1e-5)


class LastEvent(eppo_client.AssignmentLogger):
    def log_assignment(self, event):
        pass

    def log_bandit_action(self, event):
        self.event = event


def eppo_configuration(scores, gamma, floor):
    now = "2027-01-01T00:00:00Z"
    split = {"variationKey": "b", "shards": []}
    flag = {
        "key": "flag",
        "enabled": True,
        "variationType": "STRING",
        "variations": {"b": {"key": "b", "value": "b"}},
        "allocations": [{"key": "all", "splits": [split], "doLog": False}],
        "totalShards": 10_000,
    }
    flags = {
        "createdAt": now,
        "format": "SERVER",
        "environment": {"name": "test"},
        "flags": {"flag": flag},
        "bandits": {
            "b": [{"key": "b", "flagKey": "flag", "variationKey": "b", "variationValue": "b"}]
        },
    }
    unused = {
        f"{owner}{kind}Coefficients": []
        for owner in ("subject", "action")
        for kind in ("Numeric", "Categorical")
    }
    data = {
        "gamma": gamma,
        "defaultActionScore": 0,
        "actionProbabilityFloor": floor,
        "coefficients": {a: {"actionKey": a, "intercept": s, **unused} for a, s in scores.items()},
    }
    bandit = {"banditKey": "b", "modelName": "falcon", "modelVersion": "1", "updatedAt": now}
    bandits = {"updatedAt": now, "bandits": {"b": {**bandit, "modelData": data}}}
    return eppo_client.Configuration(
        flags_configuration=json.dumps(flags).encode(),
        bandits_configuration=json.dumps(bandits).encode(),
    )


@pytest.mark.parametrize(("gamma", "floor"), [(1.0, 0.0), (20.0, 0.0), (50.0, 0.3)])
def test_eppo(gamma, floor):
    scores = {"a": 0.3, "b": -0.2, "c": 0.35, "d": 0.1}
    logger = LastEvent()
    client = eppo_client.init(
        eppo_client.ClientConfig(
            api_key="offline",
            base_url="http://127.0.0.1",
            assignment_logger=logger,
            is_graceful_mode=False,
            poll_interval_seconds=None,  # So it never fetches.
            initial_configuration=eppo_configuration(scores, gamma, floor),
        )
    )
    theirs = {}
    for subject in range(400):
        client.get_bandit_action("flag", str(subject), {}, {a: {} for a in scores}, "none")
        theirs[logger.event["action"]] = logger.event["actionProbability"]
    client.shutdown()
    ours = gapweight.decide(
        model=gapweight.Bandit(means=list(scores.values())),
        gamma=gamma,
        strategy="squarecb",
        guardrails={"floor": floor / len(scores)},
    )
    assert dict(zip(scores, ours.probabilities, strict=True)) == pytest.approx(theirs, abs=1e-12)
