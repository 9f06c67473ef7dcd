"""The families of a finite class: how far M models of K decisions are from an estimate."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from gapweight.solvers.compiled import Floats, Ints
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.finite import outcome_divergence as outcomes
from gapweight.solvers.finite.gaussian_mixture import from_mixture


@dataclass(frozen=True)
class Merger:
    """A partition of the models. Model m makes up shares[m] of the mixture groups[m]."""

    groups: Ints
    shares: Floats

    def of(self, rows: Floats) -> Floats:
        """[J][N]: each group's mean of rows [M][N]."""
        entries = self.shares, (self.groups, np.arange(len(rows)))
        return np.asarray(csr_array(entries) @ rows)


class Family(ABC):
    """Each method gives [M][K] divergences of the models, or with a merger [J][K] of its groups."""

    @abstractmethod
    def from_estimate(self, estimate: Floats) -> Floats:
        """From one model."""

    @abstractmethod
    def from_mixture(self, weights: Floats, merger: Merger | None = None) -> Floats:
        """From the mixture of the class under weights [M]."""

    @abstractmethod
    def averaged(self, weights: Floats) -> Floats:
        """From each model of the class, averaged under weights [M]."""


@dataclass(frozen=True)
class Squared(Family):
    """The squared difference of means [M][K], in units of `scale` (a number, or [K])."""

    means: Floats
    scale: Floats | float = 1.0

    def from_estimate(self, estimate: Floats) -> Floats:
        return self._squared(self.means - estimate)

    def from_mixture(self, weights: Floats, merger: Merger | None = None) -> Floats:
        centred = self.means - self.means[weights.argmax()]
        return self._squared((merger.of(centred) if merger else centred) - weights @ centred)

    def averaged(self, weights: Floats) -> Floats:
        squares = self.from_mixture(weights)
        return np.asarray(squares + weights @ squares)

    def _squared(self, differences: Floats) -> Floats:
        """Capped short of overflow, beyond the largest divergence that is ever used as it is."""
        differences /= self.scale
        np.clip(differences, -1e125, 1e125, out=differences)
        return np.square(differences, out=differences)


@dataclass(frozen=True)
class Categorical(Family):
    """KL or squared Hellinger distance, for chances [M][K][O] of each outcome."""

    chances: Floats
    kl: bool

    def from_estimate(self, estimate: Floats) -> Floats:
        return self._summed(self._flat, outcomes.fixed(estimate.ravel()))

    def from_mixture(self, weights: Floats, merger: Merger | None = None) -> Floats:
        laws = merger.of(self._flat) if merger else self._flat
        return self._summed(laws, outcomes.mixed(self._flat, weights))

    def averaged(self, weights: Floats) -> Floats:
        return self._summed(self._flat, outcomes.averaged(self._flat, weights, self.kl))

    @property
    def _flat(self) -> Floats:
        return self.chances.reshape(len(self.chances), -1)

    def _summed(self, laws: Floats, reference: outcomes.Reference) -> Floats:
        terms = outcomes.terms(laws, reference, self.kl).reshape(-1, *self.chances.shape[1:])
        return terms[:, :, 0] if terms.shape[2] == 1 else np.einsum("mko->mk", terms)


class Bernoulli(Family):
    """KL or squared Hellinger distance, for rates [M][K]: the sum of two outcomes' terms."""

    def __init__(self, rates: Floats, kl: bool) -> None:
        self.one = Categorical(rates[:, :, None], kl)
        self.zero = Categorical(1 - rates[:, :, None], kl)

    def from_estimate(self, estimate: Floats) -> Floats:
        return self.one.from_estimate(estimate) + self.zero.from_estimate(1 - estimate)

    def from_mixture(self, weights: Floats, merger: Merger | None = None) -> Floats:
        return self.one.from_mixture(weights, merger) + self.zero.from_mixture(weights, merger)

    def averaged(self, weights: Floats) -> Floats:
        return self.one.averaged(weights) + self.zero.averaged(weights)


@dataclass(frozen=True)
class Gaussian(Family):
    """KL or squared Hellinger distance, for means [M][K] and standard deviations sigma [K].

    Two means that are z standard deviations apart have KL z²/2 and Hellinger 2 - 2·exp(-z²/8).
    """

    means: Floats
    sigma: Floats
    kl: bool
    deadline: Deadline

    def from_estimate(self, estimate: Floats) -> Floats:
        squares = Squared(self.means, self.sigma).from_estimate(estimate)
        return squares / 2 if self.kl else -2 * np.expm1(squares / -8)

    def from_mixture(self, weights: Floats, merger: Merger | None = None) -> Floats:
        return self._integrated(weights, merger, 1.0)

    def averaged(self, weights: Floats) -> Floats:
        if self.kl:
            return Squared(self.means, self.sigma).averaged(weights) / 2
        return self._integrated(weights, None, 0.5)

    def _integrated(self, weights: Floats, merger: Merger | None, power: float) -> Floats:
        merger = merger or Merger(np.arange(len(weights)), np.ones(len(weights)))
        columns = []
        for means, sigma in zip(self.means.T, self.sigma.tolist(), strict=True):
            self.deadline.check()
            order = np.argsort(means)
            members = weights[order], merger.groups[order], merger.shares[order]
            columns.append(from_mixture(means[order], sigma, *members, power, self.kl))
        return np.maximum(np.stack(columns, axis=1), 0.0)
