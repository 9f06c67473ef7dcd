"""Send Gymnasium's FrozenLake 8x8 to a running server, and play the policy that comes back.

python -m examples.frozen_lake [URL]
"""

import gymnasium

import gapweight
from examples.episodes import explore, server_url
from gapweight.schemas.arrays import Ints

HORIZON = 100


def main(url: str) -> tuple[float, float]:
    env = gymnasium.make("FrozenLake-v1", map_name="8x8", max_episode_steps=HORIZON)
    env.reset(seed=0)

    def episode(policy: Ints) -> float:
        state, _ = env.reset()
        for actions in policy:
            state, reward, ended, _, _ = env.step(int(actions[state]))
            if ended:
                return float(reward)
        return 0.0

    model = gapweight.from_gymnasium(env, HORIZON, return_range=1)
    return explore(url, model, episode, regret_budget=0.02, key="episode-1")


if __name__ == "__main__":
    main(server_url(__doc__))
