import json

import numpy as np
import pytest
from vowpalwabbit import Workspace

import gapweight
from gapweight.client import (
    Client,
    DecisionLog,
    Learner,
    export_bandit_feedback,
    export_dsjson,
    read_log,
    replay,
)
from tests.client.runs import CASES, advance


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
