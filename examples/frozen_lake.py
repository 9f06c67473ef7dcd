"""Send Gymnasium's FrozenLake 8x8 to a running server, and play the policy that comes back.

python examples/frozen_lake.py [URL]
"""

import sys
from typing import Any

import gymnasium
import numpy as np

import gapweight
from gapweight.client import Client

HORIZON, EPISODES = 100, 1000


def play(env: gymnasium.Env[Any, Any], policy: Any) -> float:
    """One episode's return under `policy` [H][S]."""
    state, _ = env.reset()
    for actions in policy:
        state, reward, ended, _, _ = env.step(int(actions[state]))
        if ended:
            return float(reward)
    return 0.0


def main(url: str = "http://127.0.0.1:8000") -> tuple[float, float]:
    """The drawn policy's chance of reaching the goal: under the model, and when played."""
    env = gymnasium.make("FrozenLake-v1", map_name="8x8", max_episode_steps=HORIZON)
    env.reset(seed=0)
    model = gapweight.from_gymnasium(env, HORIZON, return_range=1)
    with Client(url) as client:
        reply = client.decide(model, regret_budget=0.02, key="episode-1").model_dump()
    choice = reply["choice"]
    expected = reply["optimal_value"] - reply["gaps"][choice["index"]]
    seen = float(np.mean([play(env, choice["policy"]) for _ in range(EPISODES)]))
    print(f"The best policy reaches the goal {reply['optimal_value']:.1%} of the time.")
    print(f"At γ = {reply['gamma']:.3g}, exploring gives up {reply['expected_gap']:.1%}.")
    print(f"Drew one of {len(reply['gaps']):,} policies, at propensity {choice['propensity']:.3g}.")
    print(f"It should succeed {expected:.1%} of the time. In {EPISODES:,} episodes: {seen:.1%}.")
    return expected, seen


if __name__ == "__main__":
    main(*sys.argv[1:])
