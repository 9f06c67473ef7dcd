"""A contextual learner's whole round, against Vowpal Wabbit's."""

from collections.abc import Callable, Iterator

import numpy as np
from vowpalwabbit import Workspace

from benchmarks.harness import Comparison, side_by_side
from gapweight.client import Learner, RidgeEstimator

ARMS, FEATURES, VISITS = 10, 20, 5000
BASELINE = "Vowpal Wabbit's `predict` and `learn`, on lines made beforehand"


def comparisons() -> Iterator[Comparison]:
    rng = np.random.default_rng()
    visitors = rng.normal(size=(VISITS, FEATURES))
    rewards = visitors @ rng.normal(size=(FEATURES, ARMS)) + rng.normal(size=(VISITS, ARMS))
    arms = [f"|a arm{arm}" for arm in range(ARMS)]
    lines = [[f"shared |s {_features(row)}", *arms] for row in visitors]
    times = side_by_side(ours(visitors, rewards, ARMS), theirs(lines, rewards, "-q sa"))
    yield _per_round("A round of `RidgeEstimator`, 10 arms × 20 features", *times)

    actions = rng.normal(size=(VISITS, ARMS, FEATURES))
    rewards = actions @ rng.normal(size=FEATURES) + rng.normal(size=(VISITS, ARMS))
    lines = [[f"|a {_features(row)}" for row in rows] for rows in actions]
    times = side_by_side(ours(actions, rewards, None), theirs(lines, rewards, ""))
    yield _per_round("The same, with a row for each action", *times)


def ours(contexts: np.ndarray, rewards: np.ndarray, arms: int | None) -> Callable[[], None]:
    """Each call plays every visit, so that the periodic fits are counted."""
    learner = Learner(RidgeEstimator(arms=arms, dimension=FEATURES))
    visits = list(zip(contexts, rewards.tolist(), strict=True))

    def play() -> None:
        for context, paid in visits:
            decision = learner.decide(context)
            learner.update(decision, paid[decision.choice.index])

    return play


def theirs(visits: list[list[str]], rewards: np.ndarray, flags: str) -> Callable[[], None]:
    workspace = Workspace(f"--cb_explore_adf --squarecb --quiet {flags}")
    luck, costs = np.random.default_rng().random(VISITS).tolist(), (-rewards).tolist()

    def play() -> None:
        for lines, cost, left in zip(visits, costs, luck, strict=True):
            p, arm = workspace.predict(lines), 0
            while (left := left - p[arm]) > 0 and arm < ARMS - 1:
                arm += 1
            labelled = lines.copy()
            labelled[arm - ARMS] = f"0:{cost[arm]}:{p[arm]} {lines[arm - ARMS]}"
            workspace.learn(labelled)

    return play


def _per_round(work: str, our_time: float, their_time: float) -> Comparison:
    return Comparison(work, BASELINE, our_time / VISITS, their_time / VISITS, 2)


def _features(row: np.ndarray) -> str:
    return " ".join(f"{j}:{value:.6g}" for j, value in enumerate(row))
