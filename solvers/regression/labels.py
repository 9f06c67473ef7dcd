"""A process that also tries the theory that exactly one arm pays 1 in each context.

That arm is the context's label. A reward of 1 reveals it, and a 0 rules one arm out. Three voices
each give the labels' log-chances: the process's means, clouds of one shape on the ranks, and clouds
of their own shapes on the points. The chances are the softmax of their weighted sum, with the
weights that best explain recent rewards from what was said before each was known.

The theory is trusted as far as it has foretold rewards better than the process alone. It is dropped
for good when it falls far behind, as it soon does on clicks, or when a reward is revised, or is
neither 0 nor 1.
"""

import math
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from gapweight.solvers.compiled import Bools, Floats, Ints
from gapweight.solvers.regression.cells import COLUMNS
from gapweight.solvers.regression.clouds import Clouds, fit_clouds
from gapweight.solvers.regression.process import Place, Process
from gapweight.solvers.regression.rewards import Rewards

MOST_LABELS = 100
_MOST_COLUMNS = 96
_REMEMBERED = 512  # Rewards, for the weights.
_GROWTH = 1.04  # The clouds and the weights are fitted when the rewards have grown by this factor.
_GUESS = np.array([3.0, 0.3, 0.2])  # The weights' prior modes,
_BELIEF = np.array([2.0, 1.2, 0.8])  # and how many rewards each is worth.
_LEAST_CHANCE = 0.02  # That a set of clouds leaves to the labels that it rules out, in all.
_LEAN_OF_ONE_SHAPE, _LEAN_OF_OWN_SHAPES, _POOLING = 3.0, 0.3, 20.0
_GUESSES = 2  # Rounds of guessing the labels of the rows that paid 0.
_FIRST_LOG_ODDS = -2.0
_LEAST_VARIANCE = 0.05  # So that no one reward decides.
_TOLL = 0.02  # In log-odds, for each reward. A theory that only ties is soon given up.
_SURE = 20.0  # The log-odds beyond which evidence is not counted.


class Labelled(Process):
    """Attributes without a _ are saved."""

    def __init__(self, models: int, numeric: Bools) -> None:
        super().__init__(models, numeric)
        self.log_odds, self.offset = _FIRST_LOG_ODDS, 0.0
        """Of the theory, and what the cells' rewards are measured from."""
        self.voices = _GUESS.copy()
        """Their weights."""
        self._forget()

    def add(self, model: int, row: Floats, reward: float) -> None:
        if self.clouds:
            self._judge(model, self._place(row), reward + self.offset)
        super().add(model, row, reward)
        if self.clouds and self.added >= _GROWTH * self.fitted and not self.full:
            self._fit_labels()

    def revise(self, model: int, row: Floats, old: float, new: float) -> None:
        super().revise(model, row, old, new)
        self._drop()

    def add_model(self) -> None:
        super().add_model()
        self._forget()

    def fit(self, scaling: Floats, features: Ints, differs: Bools | None, rewards: Rewards) -> None:
        super().fit(scaling, features, differs, rewards)
        self.offset = rewards.offset
        if rewards.others or self.models > MOST_LABELS:
            self._drop()
        elif self.models > 1 and self.added and self.log_odds > -_SURE:
            self._fit_labels()

    def _forget(self) -> None:
        self.clouds: list[list[Any]] = []
        """Two `Clouds` as lists, or none while the theory is not in use."""
        self.fitted = 0
        """How many rewards there were at their fit."""
        self.said, self.possible = np.empty((0, 3, self.models)), np.empty((0, self.models))
        """For recent rewards: what the voices had said, and a 1 for each label not ruled out."""

    def _drop(self) -> None:
        self.log_odds = -_SURE
        self._forget()

    def _report(self, place: Place, means: Floats) -> Floats:
        if not self.clouds:
            return means
        chances = _softmax(self.voices @ self._ask(place, means))
        trusted: Floats = means + expit(self.log_odds) * (chances - means)
        return trusted

    def _ask(self, place: Place, means: Floats) -> Floats:
        """[3][K]: what each voice says of one context."""
        views = zip(self.clouds, (place.ranks, place.points), strict=True)
        chances = _softmax(np.array([Clouds(*each).scores(rows)[0] for each, rows in views]))
        return np.vstack([means, np.log(chances + _LEAST_CHANCE / self.models)])

    def _judge(self, model: int, place: Place, reward: float) -> None:
        """Score the theory on a reward that it has not seen, as if the errors were normal."""
        labels = np.arange(self.models)
        means = self.offset + self._means(self._across(place, labels, self.held))
        said, possible = self._ask(place, means), (labels == model) == (reward == 1)
        self.said = np.append(self.said[1 - _REMEMBERED :], [said], 0)
        self.possible = np.append(self.possible[1 - _REMEMBERED :], [possible], 0)
        ours, theirs = _softmax(self.voices @ said)[model], min(max(means[model], 0), 1)
        variance = max((self.squared_error + 0.25) / (self.added + 1), _LEAST_VARIANCE)
        gain = ((theirs - reward) ** 2 - (ours - reward) ** 2) / (2 * variance)
        self.log_odds = min(self.log_odds + float(gain) - _TOLL, _SURE)
        if reward not in (0, 1) or self.log_odds <= -_SURE:
            self._drop()

    def _fit_labels(self) -> None:
        models, rewards = self.window[: self.added, :COLUMNS].T
        points, ranks = self._place(self.recent()[0])
        variances = points.var(0) * (np.ptp(points, 0) > 1e-9) * (np.ptp(ranks, 0) > 1e-9)
        columns = np.argsort(-variances, kind="stable")[: min((variances > 0).sum(), _MOST_COLUMNS)]
        played, won = models[:, None] == np.arange(self.models), (rewards + self.offset).clip(0, 1)
        shares = known = played * won[:, None]
        lost = np.flatnonzero(won < 1)
        for _ in range(_GUESSES):
            alike = fit_clouds(ranks, shares, columns, _LEAN_OF_ONE_SHAPE, None)
            guesses = _softmax(np.where(played[lost], -math.inf, alike.scores(ranks[lost])))
            shares = known.copy()
            shares[lost] += (1 - won[lost, None]) * guesses
        self.clouds = [
            list(fit_clouds(ranks, shares, columns, _LEAN_OF_ONE_SHAPE, None)),
            list(fit_clouds(points, shares, columns, _LEAN_OF_OWN_SHAPES, _POOLING)),
        ]
        self.fitted, self.voices = self.added, weigh(self.said, self.possible, self.voices)


def weigh(said: Floats, possible: Floats, start: Floats) -> Floats:
    """The voices' weights [3], moved toward the posterior's mode. Later rewards count for more."""
    recency = np.sqrt(np.arange(1, len(said) + 1) / max(len(said), 1))

    def objective(logs: Floats) -> tuple[float, Floats]:
        weights = _GUESS * np.exp(logs)
        chances = _softmax(weights @ said) + 1e-100
        left = chances * possible
        total = left.sum(1)
        slope = np.einsum("tvk,tk->v", said, recency[:, None] * (chances - left / total[:, None]))
        prior = _BELIEF @ (np.exp(logs) - logs)
        return prior - recency @ np.log(total), weights * slope + _BELIEF * np.expm1(logs)

    options: Any = {"maxfun": 4}
    found = minimize(
        objective,
        np.log(start / _GUESS),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-6, 3)] * len(start),
        options=options,
    )
    weights: Floats = _GUESS * np.exp(found.x)
    return weights


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    chances: Floats = powers / powers.sum(-1, keepdims=True)
    return chances
