"""How a step's reward falls about its mean in a listed MDP, and how likely an episode is."""

from typing import Literal, NamedTuple

import numpy as np

from gapweight.solvers.compiled import Floats
from gapweight.solvers.mdp.planning import MDP

LawName = Literal["bernoulli", "gaussian", "deterministic", "unobserved"]


class RewardLaw(NamedTuple):
    name: LawName
    sigma: float = 1.0

    def distances(self, first: Floats, second: Floats) -> Floats:
        """The squared Hellinger distance between the laws with these means."""
        if self.name == "bernoulli":
            ones, zeros = np.sqrt(first) - np.sqrt(second), np.sqrt(1 - first) - np.sqrt(1 - second)
            return np.asarray(np.minimum(ones**2 + zeros**2, 2.0))
        if self.name == "gaussian":
            apart = np.minimum(np.abs(first - second), 40 * self.sigma) / self.sigma
            return np.asarray(-2 * np.expm1(apart**2 / -8))
        return np.asarray(2.0 * (first != second) * (self.name == "deterministic"))

    def log_likelihood(self, means: Floats, rewards: Floats) -> Floats:
        """Of each reward, up to a term that all means share. It is -inf for an impossible one."""
        if self.name == "gaussian":
            return -0.5 * ((rewards - means) / self.sigma) ** 2
        if self.name == "bernoulli":
            chances = means * (rewards == 1) + (1 - means) * (rewards == 0)
        else:
            chances = np.isclose(means, rewards, 1e-9, 0) | (self.name == "unobserved")
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(chances, dtype=float))


def episode_log_likelihood(mdp: MDP, law: RewardLaw, steps: Floats) -> float:
    """Of steps [n][4] of (state, action, reward, next state). No move follows the last step."""
    (horizon, states, actions), h = mdp.shape, np.arange(len(steps))
    state, action, following = steps[:, [0, 1, 3]].astype(int).T
    chances = [mdp.initial[state[0]]]
    for step in h[: horizon - 1]:
        row = (step % mdp.layers * states + state[step]) * actions + action[step]
        entries = slice(mdp.starts[row], mdp.starts[row + 1])
        chances.append(mdp.chances[entries][mdp.nexts[entries] == following[step]].sum())
    means = mdp.rewards[h % len(mdp.rewards), state, action]
    with np.errstate(divide="ignore"):
        return float(np.log(chances).sum() + law.log_likelihood(means, steps[:, 2]).sum())
