import json
import resource

import numpy as np
import pandas as pd
import pytest
from vowpalwabbit import Workspace

import gapweight
from gapweight.client import (
    Client,
    CountEstimator,
    DecisionLog,
    Learner,
    export_bandit_feedback,
    export_dsjson,
    read_log,
    replay,
)
from tests.client.runs import CASES, Recent, advance


def record(name, path, rounds):
    with DecisionLog(path) as log:
        learner = Learner(CASES[name].estimator(), seed=0, log=log, gamma=1)
        return advance(CASES[name], learner, range(rounds), [])


def log_one(log, model, reward, **fields):
    request = {"model": model, "gamma": 5} | fields
    decision = gapweight.decide(**request)
    log.decision(request, decision)
    log.reward(decision.key, reward)
    return decision


def test_a_line_holds_what_replays_it(tmp_path, server):
    with DecisionLog(tmp_path / "log", sync=True) as log:
        typed = gapweight.Bandit(means=[0.1, 0.2], ids=['a\n"b"', 2**63])
        narrow = {"kind": "bandit", "means": np.float32([0.1, 0.2, 0.3])}
        made = [log_one(log, typed, True), log_one(log, narrow, 2.5, slots=2)]
    logged = list(read_log(tmp_path / "log"))
    assert [each.decision for each in logged] == [each.replay() for each in logged] == made
    assert [each.reward for each in logged] == [1, 2.5]
    assert len((tmp_path / "log").read_bytes().splitlines()) == 4
    with Client(server) as client:
        assert replay(tmp_path / "log", client) == []


def test_replay_finds_an_altered_line(tmp_path):
    record("rates", tmp_path / "log", 3)
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    lines[1]["decision"]["choice"]["propensity"] *= 1.001
    (tmp_path / "log").write_text("\n".join(map(json.dumps, lines)))
    assert replay(tmp_path / "log") == ["0/1"]


def test_a_crash_at_any_byte_loses_only_its_own_line(tmp_path):
    path = tmp_path / "log"
    record("rates", path, 2)
    first, second = path.read_bytes().splitlines(keepends=True)
    for tail in [second[:cut] for cut in range(len(second) - 1)] + [second[:5] + bytes(40)]:
        path.write_bytes(first + tail)
        assert len(list(read_log(path))) == 1
        with DecisionLog(path) as log:
            log.reward("0/0", 1)
        assert [each.reward for each in read_log(path)] == [1]


def test_a_key_used_again_gets_its_own_rewards(tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        for reward in (1, 2):
            log_one(log, {"kind": "bandit", "means": [0, 1]}, reward, key="user")
        log.reward("user", 5)
        log.reward("stranger", 9)
    assert [each.reward for each in read_log(tmp_path / "log")] == [1, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,b\n", "line 1 .* not from"), ("{}\n", "not from"), ('{"gapweight_log":3}', "upgrade")],
)
def test_another_file_is_refused(text, message, tmp_path):
    (tmp_path / "log").write_text(text)
    with pytest.raises(ValueError, match=message):
        list(read_log(tmp_path / "log"))


@pytest.mark.parametrize("name", ["rates", "ridge", "ridge-actions"])
def test_vowpal_wabbit_reads_the_export(name, tmp_path):
    record(name, tmp_path / "log", 301)
    assert export_dsjson(tmp_path / "log", tmp_path / "events") == 300
    workspace = Workspace("--cb_adf --dsjson --strict_parse --quiet -q ca")
    lines = (tmp_path / "events").read_text().splitlines()
    for line, logged in zip(lines, read_log(tmp_path / "log"), strict=False):
        examples, choice = workspace.parse(line), logged.decision.choice
        labels = [example.get_label().costs for example in examples[1:4]]
        assert [bool(label) for label in labels] == [arm == choice.index for arm in range(3)]
        assert labels[choice.index][0].cost == -logged.reward
        assert labels[choice.index][0].probability == pytest.approx(choice.propensity)
        workspace.learn(examples)
        workspace.finish_example(examples)
    event = json.loads(lines[0])
    if name == "ridge":  # Where the first arm is clearly the best, as it always is in the others.
        event["c"]["context"] |= {"x0": 2, "x1": -2}
    assert np.argmin(workspace.predict(json.dumps(event))) == 0


def test_bandit_feedback_has_the_fields_of_obp(tmp_path):
    made = record("ridge", tmp_path / "log", 11)
    feedback = export_bandit_feedback(tmp_path / "log")
    assert (feedback["n_rounds"], feedback["n_actions"]) == (9, 3)
    assert feedback["action"].tolist() == [each.choice.index for each in made[:9]]
    assert feedback["pscore"].tolist() == [each.choice.propensity for each in made[:9]]
    assert feedback["reward"].tolist() == [each.reward for each in read_log(tmp_path / "log")][:9]
    shapes = [feedback[name].shape for name in ("context", "position", "action_context", "pi_b")]
    assert shapes == [(9, 2), (9,), (3, 3), (9, 3, 1)]
    assert export_bandit_feedback(tmp_path / "log", missing_reward=0)["n_rounds"] == 11


def test_bandit_feedback_follows_arms_by_id(tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        made = [
            log_one(log, {"kind": "bandit", "means": [0, 1], "ids": list(ids)}, 1)
            for ids in ("ab", "ba", "cb") * 5
        ]
    feedback = export_bandit_feedback(tmp_path / "log")
    assert [feedback["action_ids"][a] for a in feedback["action"]] == [d.choice.id for d in made]
    assert feedback["pscore"].tolist() == [each.choice.propensity for each in made]


def test_a_refused_export_writes_nothing(tmp_path):
    record("tabular", tmp_path / "log", 5)
    with pytest.raises(ValueError, match="MDP"):
        export_dsjson(tmp_path / "log", tmp_path / "events")
    with pytest.raises(ValueError, match="the log itself"):
        export_dsjson(tmp_path / "log", tmp_path / "log")
    assert [path.name for path in tmp_path.iterdir()] == ["log"]


def taught(path, arguments):
    """Vowpal Wabbit after learning an export, and the export's last event."""
    export_dsjson(path, path.with_suffix(".json"))
    workspace = Workspace(f"{arguments} --dsjson --strict_parse --quiet")
    lines = path.with_suffix(".json").read_text().splitlines()
    for line in lines:
        workspace.learn(examples := workspace.parse(line))
        workspace.finish_example(examples)
    return workspace, lines[-1]


def test_costs_stay_costs(tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        for n in range(60):
            request = {
                "model": {"kind": "bandit", "means": [0, 0]},
                "gamma": 1,
                "objective": "minimize",
            }
            log.decision(request, decision := gapweight.decide(**request, key=str(n)))
            log.reward(decision.key, [5, 1][decision.choice.index])
    workspace, event = taught(log.path, "--cb_adf")
    assert np.argmin(workspace.predict(event)) == 1
    feedback = export_bandit_feedback(log.path)
    assert feedback["reward"].tolist() == [[-5, -1][a] for a in feedback["action"]]


def test_vowpal_wabbit_keeps_ids_and_names_apart(tmp_path):
    texts = ["a b", "a_b", "a:b", "a|b", "a%20b", "_a", "a\tb", " a", "a", "1", "01"]
    with DecisionLog(tmp_path / "log") as log:
        request = {"model": {"kind": "bandit", "means": [0] * 11, "ids": texts}, "gamma": 1}
        log.decision(request, decision := gapweight.decide(**request), dict.fromkeys(texts, 1))
        log.reward(decision.key, 1)
    workspace, event = taught(log.path, "--cb_adf")
    shared, *arms = workspace.parse(event)
    assert len({tuple(arm.iter_features()) for arm in arms[:11]}) == 11
    assert len(dict(shared.iter_features())) == 12


def test_named_contexts_reach_both_exports(tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        for n in range(200):
            request = {"model": {"kind": "bandit", "means": [0, 0]}, "gamma": 1}
            context = pd.Series({"city": ["Oslo", "São Paulo"][n % 2], "age": [None, 3][n % 2]})
            log.decision(request, decision := gapweight.decide(**request, key=str(n)), context)
            log.reward(decision.key, decision.choice.index == n % 2)
    assert next(read_log(log.path)).context == {"city": "Oslo", "age": None}
    workspace, event = taught(log.path, "--cb_adf -q ca")
    assert np.argmin(workspace.predict(event)) == 1
    feedback = export_bandit_feedback(log.path)
    assert feedback["context_names"] == ["city=Oslo", "city=São Paulo", "age"]
    assert feedback["context"][:2].tolist() == [[1, 0, 0], [0, 1, 3]]


def test_vowpal_wabbit_learns_from_slates(tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        learner = Learner(Recent(4), seed=0, log=log, slots=2, gamma=0.1)
        for _ in range(150):
            decision = learner.decide()
            learner.update(decision, [[0, 0, 1, 0.5][each.index] for each in decision.slate])
    workspace, event = taught(log.path, "--ccb_explore_adf --epsilon 0")
    examples = workspace.parse(event)
    for slot, choice in zip(examples[5:7], decision.slate, strict=True):
        (taken,) = slot.get_label().outcome.action_probs
        assert (taken.action, taken.score) == (choice.index, pytest.approx(choice.propensity))
    assert [slot[0][0] for slot in workspace.predict(examples)] == [2, 3]
    with pytest.raises(ValueError, match="slates as dsjson"):
        export_bandit_feedback(log.path)


def test_a_write_that_fails_on_any_byte_can_be_retried(tmp_path):
    """The kernel's limit on a file's size stands in for a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with DecisionLog(tmp_path / "log") as log:
        key = log_one(log, {"kind": "bandit", "means": [0, 1]}, 1).key
        length = len(log.path.read_bytes().splitlines(keepends=True)[-1])
        for room in range(length):
            resource.setrlimit(resource.RLIMIT_FSIZE, (log.path.stat().st_size + room, limits[1]))
            try:
                with pytest.raises(OSError, match="too large"):
                    log.reward(key, 1)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            log.reward(key, 1)
    assert [each.reward for each in read_log(log.path)] == [1 + length]


def test_replay_passes_round_off_and_names_another_release(tmp_path):
    record("rates", tmp_path / "log", 3)
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    lines[0]["decision"]["choice"]["propensity"] += 2e-9
    lines[1]["decision"]["choice"]["propensity"] += 0.01
    lines[1]["decision"]["version"] = "0.0.9"
    (tmp_path / "log").write_text("\n".join(map(json.dumps, lines)))
    with pytest.warns(UserWarning, match=r"release 0\.0\.9"):
        assert replay(tmp_path / "log") == ["0/1"]


def test_labels_reach_the_log_and_the_state(tmp_path):
    means, counts = pd.Series({"a": 0.1, "b": 0.2}), pd.Series({"b": 50, "a": 900})
    floor = pd.Series({"b": 0.9, "a": 0.0})
    with DecisionLog(tmp_path / "log") as log:
        log_one(log, {"kind": "bandit", "means": means, "counts": counts}, 1)
        days = [pd.Timestamp("2027-01-01")] * 2
        log_one(
            log, {"kind": "experiment", "period": days, "arm": [0, 1], "conversions": [0, 1]}, 1
        )
        learner = Learner(CountEstimator(["a", "b"]), log=log, guardrails={"floor": floor})
        learner.save(tmp_path / "state")
        learner.decide()
        Learner(CountEstimator(2), log=log).decide(guardrails={"floor": {1: 0.8}})
    assert replay(log.path) == []
    assert Learner.load(tmp_path / "state").decide().probabilities[1] == pytest.approx(0.9)


def test_stepwise_episodes_are_logged_and_replayed(tmp_path):
    with DecisionLog(tmp_path / "log") as log:
        made = advance(
            CASES["tabular"], Learner(CASES["tabular"].estimator(), log=log), range(4), []
        )
    first = next(read_log(log.path))
    assert (first.decision, first.decision.probabilities, replay(log.path)) == (made[0], None, [])
    assert first.observation[:, 2].sum() == first.reward
