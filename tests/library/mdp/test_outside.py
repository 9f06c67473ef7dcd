"""MDPs from other packages: Gymnasium's toy text, and the two examples."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import gapweight
from examples import frozen_lake, icu_sepsis

PEAK_MEMORY = """
import gapweight
from examples.icu_sepsis import load
gapweight.decide(load(20), gamma=1e12, include=["cover"])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def value_of(env, horizon):
    """Value iteration straight on the environment's own table."""
    table = env.unwrapped.P
    values = np.zeros(len(table))
    for _ in range(horizon):
        values = [
            max(
                sum(p * (r + (not end) * values[s]) for p, s, r, end in row)
                for row in rows.values()
            )
            for rows in (table[state] for state in range(len(table)))
        ]
    return env.unwrapped.initial_state_distrib @ values


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"])
def test_toy_text_models_have_their_environments_value(name):
    env = gymnasium.make(name)
    decision = gapweight.decide(gapweight.from_gymnasium(env, 20), gamma=1e6)
    assert decision.optimal_value == pytest.approx(value_of(env, 20))


def test_the_cliff_walk_ends_at_the_goal():
    model = gapweight.from_gymnasium(gymnasium.make("CliffWalking-v1"), 30)
    assert gapweight.decide(model, gamma=1e6).optimal_value == -13


def test_an_environment_with_no_table_is_refused():
    with pytest.raises(ValueError, match="toy-text"):
        gapweight.from_gymnasium(gymnasium.make("CartPole-v1"), 5)


@pytest.mark.parametrize("example", [frozen_lake, icu_sepsis])
def test_the_policy_from_the_server_earns_what_the_model_says(server, example):
    value, mean = example.main(server)
    assert value > 0.3
    assert mean == pytest.approx(value, abs=0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_icu_sepsis_needs_under_one_and_a_half_gigabytes():
    assert int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY])) < 1.5e6
