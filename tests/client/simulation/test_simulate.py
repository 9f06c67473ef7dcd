import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from examples import off_policy_value
from gapweight.cli.main import app
from gapweight.client.simulation.catalogue import BUILT_IN, random_mdp

BANDIT = {"kind": "bandit", "ids": ["a", "b"], "means": [0.1, 0.9]}
CHAIN = {
    "kind": "tabular_mdp",
    "horizon": 2,
    "transitions": {
        "state": [0, 0, 1, 1],
        "action": [0, 1, 0, 1],
        "next": [2, 1, 2, 2],
        "probability": [1, 1, 1, 1],
        "reward": [1, 0, 0, 20],
    },
    "initial": [0.9, 0, 0.1],
    "terminal": [2],
}
CLASS = {"kind": "finite", "family": "bernoulli", "models": [[0.1, 0.9], [0.9, 0.1]]}


@pytest.fixture
def simulate(tmp_path):
    def simulate(problem, *flags):
        if not isinstance(problem, str):
            (tmp_path / "request.json").write_text(json.dumps(problem))
            problem = str(tmp_path / "request.json")
        return CliRunner().invoke(app, ["simulate", problem, "--rounds=100", "--runs=2", *flags])

    return simulate


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_problem_runs_and_repeats(simulate, name):
    first, second = (simulate(name, "--rounds=7", "--json").stdout for _ in range(2))
    assert first == second
    assert json.loads(first)["rounds"] == [1, 2, 3, 4, 5, 6, 7]
    assert name in simulate(name, "--help").stdout


@pytest.mark.parametrize(
    "request_",
    [
        {"model": BANDIT},
        {"model": BANDIT, "objective": "minimize"},
        {"model": BANDIT | {"means": [30, 50], "counts": [0, 0], "variances": [9, 9]}},
        {
            "model": {"kind": "linear", "features": [[0], [1], [4]], "theta": [0.22]},
            "strategy": "logdet",
        },
        {"model": CLASS | {"weights": [0.5, 0.5]}},
        {"model": CLASS | {"weights": [0.5, 0.5]}, "strategy": "ids"},
        {"model": CHAIN},
        {"model": CHAIN, "objective": "minimize"},
    ],
)
def test_a_users_model_is_learned(simulate, request_):
    curve = json.loads(simulate(request_, "--json").stdout)
    assert 0 <= curve["mean"][-1] < 0.4 * curve["random_play"][-1]


def test_a_files_guardrails_apply(simulate):
    request = {"model": BANDIT, "guardrails": {"cap": [1, 0]}}
    assert json.loads(simulate(request, "--json").stdout)["mean"][-1] == pytest.approx(80)


def test_a_table_and_a_plot(simulate, tmp_path):
    result = simulate("bernoulli", "--runs=1", "--plot", str(tmp_path / "regret.png"))
    rows = [line.split() for line in result.stdout.splitlines()[2:]]
    assert [(row[0], row[2]) for row in rows] == [(str(n), "-") for n in range(10, 101, 10)]
    assert (tmp_path / "regret.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bernouli"], "one of bernoulli"),
        (["bernoulli", "--gamma=nan"], "gamma"),
        (["bernoulli", "--plot=regret.txt"], ".png"),
        ([[1, 2]], "must be an object"),
        ([{"model": BANDIT | {"means": [3, 4]}}], "noise: is needed"),
        ([{"model": BANDIT, "strategy": "igw"}], "strategy: cannot be simulated"),
        ([{"model": BANDIT}, "--noise=nan"], "noise"),
        ([{"model": BANDIT | {"feedback": "full"}}], "model.feedback"),
        ([{"model": CHAIN | {"horizon": 10**9}}], "limit"),
    ],
)
def test_bad_input_is_one_message(simulate, arguments, message):
    result = simulate(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_command_loads_nothing_heavy_until_it_runs():
    code = "import sys, gapweight.cli.simulate; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_policys_regret_is_what_its_episodes_lose():
    rng = np.random.default_rng(0)
    problem = random_mdp(rng, 2, 2, 3, 1.0)
    policies = [np.reshape(actions, (3, 2)) for actions in np.ndindex(*[2] * 6)]
    best, *_, worst = sorted(policies, key=problem.regret)
    returns = [
        np.mean([sum(step[2] for step in problem.episode(policy, rng)) for _ in range(3000)])
        for policy in (best, worst)
    ]
    assert problem.regret(best) == pytest.approx(0, abs=1e-12)
    assert returns[0] - returns[1] == pytest.approx(problem.regret(worst), abs=0.08)


def test_the_example_recovers_a_known_value(tmp_path):
    estimate, low, high = off_policy_value.evaluate(tmp_path, 3000)
    assert low < off_policy_value.TRUE_VALUE < high < low + 0.2
    assert estimate == pytest.approx(off_policy_value.TRUE_VALUE, abs=0.05)


@pytest.mark.parametrize("model", [BANDIT, CLASS | {"ids": ["a", "b"], "weights": [1, 0]}])
def test_an_excluded_decision_is_no_cause_for_regret(simulate, model):
    result = simulate({"model": model, "guardrails": {"excluded": ["b"]}}, "--json")
    curve = json.loads(result.stdout)
    assert curve["mean"][-1] == curve["random_play"][-1] == 0
