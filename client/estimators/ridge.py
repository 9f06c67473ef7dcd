"""Online least squares with intervals, for contextual bandits."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gapweight.client.documents import Document
from gapweight.client.estimators.base import Arms, BuiltIn, Outcome, Trial, numbers, table
from gapweight.client.estimators.contextual import Layout, noise, scale
from gapweight.schemas.fields.arrays import Floats

WIDTH = 0.5
"""An interval reaches WIDTH·√log(t + 3) standard errors to each side."""
RECALL = 0.7
"""It reaches RECALL·log(n) further where an arm has had 1/n of the data that even play gives."""
SCALE = 2.0
"""γ = SCALE·√(K·t)/σ."""

_INTERCEPT_PENALTY = 3.0
_PENALTIES = np.geomspace(10**-2.5, 10**2.5, 21)
_PULL_TO_ONE = 2.0  # The weight of the prior on log λ, which matters only while data are few.
_REFIT_GROWTH = 1.15
_CONSTANT = 1e-40  # A feature with a smaller range than this has not varied.


class Prediction(NamedTuple):
    means: Floats
    """[K]"""
    errors: Floats
    """[K]: the standard error of each mean."""
    deviation: float
    """σ, the standard deviation of a reward around its mean."""


class RidgeEstimator(BuiltIn):
    """The θ that minimises Σ(reward - r̄ - <θ, z>)² + λ·|θ|², for each arm or for all actions.

    r̄ is the mean reward. z is an intercept and the features, centred and divided by their ranges,
    so no unit or offset matters. λ has the greatest marginal likelihood. r̄, z and λ are set again
    whenever the data grow by 15 % or a range doubles, and each update between takes O(d²).
    """

    learned = (
        *("seen", "origin", "offset", "gram", "moments", "squares"),
        *("rows", "totals", "least", "most"),
        *("fitted", "ranges", "centre", "spread", "baseline", "inverse", "theta", "residual"),
    )

    def __init__(self, *, dimension: int, arms: Arms | None = None) -> None:
        self._layout = layout = Layout(arms, dimension)
        self.settings = layout.settings
        models, size = layout.models, layout.dimension + 1
        # The data, measured from the first context and reward so that sums keep their digits.
        self.seen, self.origin, self.offset = 0, table(size - 1), 0.0
        self.gram, self.moments, self.squares = table(models, size, size), table(models, size), 0.0
        # Every row of features that was offered, played or not.
        self.rows, self.totals = 0, table(2, size - 1)
        self.least, self.most = table(size - 1), table(size - 1)
        # The last fit, and its updates since.
        self.fitted, self.ranges, self.baseline, self.residual = 0, table(size - 1), 0.0, 0.0
        self.centre, self.spread = table(size - 1), 1.0
        self.inverse, self.theta = self.gram + np.eye(size), table(models, size)

    def predict(self, context: ArrayLike | None) -> Prediction:
        """Each arm's mean reward in this context."""
        features = None if context is None else numbers("context", context, 1, 2)
        z = self._standard(self._layout.rows(features) - self.origin)
        leverage = np.einsum("mkd,kd->mk", z @ self.inverse, z).ravel()
        deviation = noise(self.residual, self.seen)
        means = self.offset + self.baseline + (self.theta @ z.T).ravel()
        return Prediction(means, deviation * np.sqrt(np.maximum(leverage, 0)), deviation)

    def request(self, context: Floats | None, key: str) -> Document:
        means, errors, deviation = self.predict(context)
        neglect = (errors / deviation) ** 2 * self.seen / self.theta.size
        width = WIDTH * math.sqrt(math.log(self.seen + 3)) + RECALL * np.log(np.maximum(neglect, 1))
        reach = width * errors
        model = {"kind": "bandit", "ids": self._layout.ids, "means": means}
        return {
            "model": model | {"lower": means - reach, "upper": means + reach},
            "gamma": SCALE * scale(len(means), self.seen, deviation),
        }

    def observe(self, trial: Trial, outcome: Outcome) -> None:
        model, features = self._layout.played(trial)
        if not self.seen:
            self.origin, self.offset = features.copy(), outcome.reward
        x, reward = np.append(1.0, features - self.origin), outcome.reward - self.offset
        self.seen += 1
        self.gram[model] += np.outer(x, x)
        self.moments[model] += reward * x
        self.squares += reward * reward
        offered = self._layout.rows(trial.context) - self.origin
        self.rows += len(offered)
        self.totals += offered.sum(0), (offered * offered).sum(0)
        self.least = np.minimum(self.least, offered.min(0))
        self.most = np.maximum(self.most, offered.max(0))
        # A feature's first change needs no fit, as its z was 0 in every row so far.
        ranges = self.most - self.least
        self.ranges = np.where(self.ranges > _CONSTANT, self.ranges, ranges)
        if (ranges > 2 * self.ranges).any() or self.seen >= _REFIT_GROWTH * self.fitted:
            self._refit()
        else:
            self._update(model, self._standard(x[None, 1:])[0], reward)

    @property
    def stretch(self) -> Floats:
        """[d]: what each feature is multiplied by, so that their variances sum to 1."""
        return (self.ranges > _CONSTANT) / (self.spread * np.maximum(self.ranges, _CONSTANT))

    def _standard(self, rows: Floats) -> Floats:
        """z for each of the rows [K][d], which are measured from the origin."""
        z = np.full((len(rows), rows.shape[1] + 1), _INTERCEPT_PENALTY**-0.5)
        z[:, 1:] = (rows - self.centre) * self.stretch
        return z

    def _update(self, model: int, z: Floats, reward: float) -> None:
        """One step of recursive least squares."""
        direction = self.inverse[model] @ z
        weight = 1 / (1 + max(float(direction @ z), 0.0))
        error = reward - self.baseline - float(self.theta[model] @ z)
        self.theta[model] += weight * error * direction
        self.inverse[model] -= weight * np.outer(direction, direction)
        self.residual += weight * error * error

    def _refit(self) -> None:
        self.fitted, self.ranges = self.seen, self.most - self.least
        self.centre, mean_square = self.totals / self.rows
        variances = np.maximum(mean_square - self.centre**2, 0)
        self.spread *= math.sqrt(variances @ self.stretch**2) or 1.0
        self.baseline = float(self.moments[:, 0].sum()) / self.seen
        to_z = np.diag(np.append(0.0, self.stretch))
        to_z[:, 0] = self._standard(np.zeros((1, len(self.centre))))[0]
        moments = (self.moments - self.baseline * self.gram[:, 0]) @ to_z.T
        squares = self.squares - self.seen * self.baseline**2
        self.inverse, self.residual = _fit(to_z @ self.gram @ to_z.T, moments, squares, self.seen)
        self.theta = np.einsum("mij,mj->mi", self.inverse, moments)


def _fit(gram: Floats, moments: Floats, squares: float, seen: int) -> tuple[Floats, float]:
    """(G + λI)⁻¹ for each of the Gram matrices, and the penalised squared error E, at the best λ.

    With θ ~ N(0, σ²/λ) and σ fitted, -2·log(marginal likelihood) = n·log E + Σ log det(I + G/λ).
    """
    spectrum, axes = np.linalg.eigh(gram)
    spectrum, penalties = np.maximum(spectrum, 0), _PENALTIES[:, None, None]
    explained = np.einsum("mij,mi->mj", axes, moments) ** 2 / (spectrum + penalties)
    errors = np.maximum(squares - explained.sum((1, 2)), 1e-300 + 1e-14 * abs(squares))
    misfit = seen * np.log(errors) + np.log1p(spectrum / penalties).sum((1, 2))
    best = np.argmin(misfit + _PULL_TO_ONE * np.log(_PENALTIES) ** 2)
    inverse = axes / (spectrum + _PENALTIES[best])[:, None] @ axes.transpose(0, 2, 1)
    return inverse, float(errors[best])
