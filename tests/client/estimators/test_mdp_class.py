"""`MDPClassEstimator`."""

import itertools

import numpy as np
import pytest

from gapweight import InvalidRequest
from gapweight.client import Learner, MDPClassEstimator

POLICIES = list(itertools.product(range(2), repeat=2))


def random_class(rng):
    return [
        {"horizon": 3, "initial": 0, "transitions": moves, "rewards": rng.random((2, 2))}
        for moves in rng.dirichlet([1, 1], (6, 2, 2))
    ]


def episode(mdp, policy, rng):
    state, steps = 0, []
    for _ in range(3):
        action = policy[state]
        following = rng.choice(2, p=mdp["transitions"][state, action])
        steps.append((state, action, int(rng.random() < mdp["rewards"][state, action]), following))
        state = following
    return steps


def test_the_weights_are_the_posterior():
    mdps = random_class(np.random.default_rng(0))
    learner = Learner(MDPClassEstimator(mdps, POLICIES))
    learner.update(learner.decide(), [(0, 1, 1, 1), (1, 0, 0, 0), (0, 1, 1, 0)])
    moves, means = (np.array([mdp[name] for mdp in mdps]) for name in ("transitions", "rewards"))
    likelihood = moves[:, 0, 1, 1] * moves[:, 1, 0, 0] * means[:, 0, 1] ** 2 * (1 - means[:, 1, 0])
    assert learner.estimator.weights == pytest.approx(likelihood / likelihood.sum())
    with pytest.raises(InvalidRequest, match="impossible under every model"):
        learner.update(learner.decide(), [(0, 1, 0.5, 1)])


@pytest.mark.parametrize("divergence", ["hellinger", "bilinear"])
@pytest.mark.parametrize("seed", range(3))
def test_it_learns_the_best_policy_within_its_certificates(divergence, seed, tmp_path):
    rng = np.random.default_rng(seed)
    mdps, regrets = random_class(rng), []
    learner = Learner(MDPClassEstimator(mdps, POLICIES, divergence=divergence), seed=seed)
    for _ in range(60):
        table, decision = learner.estimator.request(None, "")["model"], learner.decide()
        gaps, p = table["models"][0].max() - table["models"][0], decision.probabilities
        bound = decision.certificate.value + decision.gamma * p @ table["divergences"][0]
        assert p @ gaps <= bound + 1e-9
        regrets.append(p @ gaps)
        learner.update(decision, episode(mdps[0], POLICIES[decision.choice.index], rng))
    assert np.mean(regrets[-20:]) < gaps.mean() / 4
    learner.save(tmp_path / "state")
    assert Learner.load(tmp_path / "state").decide() == learner.decide()
