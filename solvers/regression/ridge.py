"""Bayesian linear models that learn their own penalties.

A term is a product z_l·z_r of standardised columns, where z_0 = 1. Model a predicts <θ_a, φ> for
the terms φ. θ_a = w + δ_a, where all models share w, and each weight has a normal prior whose
variance, in units of the noise's, is learned by MacKay's fixed point for the marginal likelihood.
The terms of one feature have one variance, which leans toward that of the others.

A fit takes O(m³) for each model of m terms. Between fits w is held still, and a reward is one step
of recursive least squares, in O(m²).
"""

import numpy as np

from gapweight.solvers.compiled import Bools, Floats, Ints, vector_kernel
from gapweight.solvers.regression.box import LEVERAGE, MEAN, SHARED
from gapweight.solvers.regression.rewards import Rewards
from gapweight.solvers.regression.scaling import CENTRE, FARTHEST, STRETCH, standardise, unmeasured

WINDOW = 1024
"""The latest rows are kept raw, and standardised afresh at each fit. Older ones are summed."""
PAIRS = 384
"""The most products of a visitor's column with an action's."""

_FLAT = 1e4  # The variance of the common intercept.
_LEAN = 2.0  # How many weights' worth of belief that a feature is like the others,
_GUESS = 2.0  # and that they are all as first guessed.
_PRIOR = np.array([0.3, 0.7, 0.7])  # The signal's share in intercepts, columns and products.
_STEPS = 2  # Of the fixed point, in each fit.


class Ridge:
    """`models` linear models over a changing table of columns. Every attribute is saved."""

    def __init__(self, models: int, numeric: Bools) -> None:
        size = len(numeric) + 1
        self.scaling = unmeasured(numeric)
        self.terms = np.stack([np.arange(size), np.zeros(size, np.int64)])
        """[2][m]: l > r for each term, or 0 and 0."""
        self.variances = np.full((2, size), np.nan)
        """Those of δ and of w. NaN until first guessed."""
        self.gram, self.moments = np.zeros((models, size, size)), np.zeros((models, size))
        """Σφφᵀ and Σφ·reward over the rows that have left the window."""
        self.rows, self.held = np.zeros((WINDOW, len(numeric) + 2)), 0
        """The window: each row's model, its reward, and its raw columns."""
        self.covariance, self.theta = self.gram + np.eye(size), np.zeros((models, size))
        self.squared_error = 0.0

    @property
    def full(self) -> bool:
        return self.held == WINDOW

    def recent(self) -> tuple[Floats, Floats]:
        """Raw rows to centre a scaling on, and their weights."""
        return self.rows[: self.held, 2:], np.ones(self.held)

    def predict(self, rows: Floats, offset: float) -> Floats:
        """[3][K] for one row and K models, or K rows and one model. Means gain `offset`."""
        z, out = standardise(rows, self.scaling), np.zeros((3, len(rows) * len(self.theta)))
        _predict(z, self.terms, self.theta, self.covariance, offset, out)
        return out

    def add(self, model: int, row: Floats, reward: float) -> None:
        """Learn from a raw row [1][n]. When it is `full`, `fit` comes first."""
        kept, z = self.rows[self.held], standardise(row, self.scaling)
        kept[0], kept[1], kept[2:] = model, reward, row
        self.held += 1
        self.squared_error += _step(z, self.terms, self.theta, self.covariance, model, reward)

    def revise(self, model: int, row: Floats, old: float, new: float) -> None:
        """Replace a reward that this model had for the raw row [1][n]."""
        phi, window = self._expand(standardise(row, self.scaling))[0], self.rows[: self.held]
        wanted = np.r_[model, old, row[0]]
        found = np.flatnonzero(np.isclose(window, wanted, 0, 0, equal_nan=True).all(1))
        if len(found):
            window[found[-1], 1] = new
        else:
            self.moments[model] += (new - old) * phi
        before = self.theta[model] @ phi
        self.theta[model] += (new - old) * self.covariance[model] @ phi
        self.squared_error += float((new - old) * (new + old - before - self.theta[model] @ phi))

    def add_model(self) -> None:
        """It has no data, so the next `fit` gives it the shared weights."""
        if len(self.gram) == 1:
            self.variances[:, 0] = np.nan
        for name in ("gram", "moments", "covariance", "theta"):
            array = getattr(self, name)
            setattr(self, name, np.concatenate([array, np.zeros_like(array[:1])]))

    def renew(self, fresh: list[int], numeric: Bools, features: Ints) -> None:
        """Start these columns from their priors. Those past the end are added."""
        if more := len(numeric) - self.scaling.shape[1]:
            added = np.arange(len(numeric) - more, len(numeric)) + 1
            self.terms = np.hstack([self.terms, [added, 0 * added]])
            for name in ("scaling", "variances", "moments", "theta", "rows"):
                setattr(self, name, np.pad(getattr(self, name), ((0, 0), (0, more))))
            for name in ("gram", "covariance"):
                setattr(self, name, np.pad(getattr(self, name), ((0, 0), (0, more), (0, more))))
        self.scaling[:, fresh] = unmeasured(numeric[fresh])
        self.rows[:, 2:][:, fresh] = np.where(numeric[fresh], np.nan, 0.0)
        lost = self._forget(np.array(fresh) + 1)
        self.theta[:, lost] = self.covariance[:, lost] = self.covariance[:, :, lost] = 0
        self.variances[:, lost] = np.nan
        groups, _ = self._groups(features)
        for term in lost:
            peers = self.variances[:, groups == groups[term]]
            self.variances[:, term] = np.fmax.reduce(peers, 1)
        self.covariance[:, lost, lost] = np.nan_to_num(self.variances[0, lost], nan=_PRIOR[1])

    def fit(self, scaling: Floats, features: Ints, differs: Bools | None, rewards: Rewards) -> None:
        """Move to a new scaling, learn the variances, and solve.

        `differs` marks the actions' columns, where a row holds the visitor's too.
        """
        window, squares, seen = self.rows[: self.held], rewards.squares, rewards.seen
        z = standardise(window[:, 2:].copy(), scaling)
        pairs = [] if differs is None else [self._pairs(z, scaling, features, differs)]
        self._rebase(scaling, np.hstack([self.terms[:, self.terms[1] == 0], *pairs]))
        phi, leaving = self._expand(z), self.held // 2 if self.full else 0
        _accumulate(phi[:leaving], window[:leaving], self.gram, self.moments)
        gram, moments = self.gram.copy(), self.moments.copy()
        _accumulate(phi[leaving:], window[leaving:], gram, moments)
        self.held -= leaving
        self.rows[: self.held] = window[leaving:]

        groups, families = self._groups(features)
        active = np.einsum("aii->i", gram) > 0
        counts = np.bincount(families[np.unique(groups, return_index=True)[1]], None, 3)
        guess = rewards.signal() * (_PRIOR / np.maximum(counts, 1))[families]
        self.variances = np.where(np.isnan(self.variances), guess, self.variances)
        for step in range(_STEPS + 1):
            self.variances[-(len(gram) > 1), 0] = _FLAT
            self.theta, self.covariance, weights, used = _posterior(gram, moments, self.variances)
            self.squared_error = max(squares - np.vdot(self.theta, moments), 1e-12 * squares)
            if step < _STEPS and seen > 1:
                evidence = weights * (seen - 1) / max(self.squared_error, 1e-300)
                for part in range(len(used)):
                    self.variances[part] = _reestimate(
                        evidence[part] * active, used[part], groups, families, guess
                    )

    def _expand(self, z: Floats) -> Floats:
        phi: Floats = z.take(self.terms[0], 1) * z.take(self.terms[1], 1)
        return phi

    def _groups(self, features: Ints) -> tuple[Ints, Ints]:
        """For each term, its group (the features it multiplies) and family (how many they are)."""
        left, right = np.sort(np.append(0, features + 1)[self.terms], 0)
        groups = np.unique(left * (len(features) + 1) + right, return_inverse=True)[1]
        return groups, (self.terms > 0).sum(0)

    def _pairs(self, z: Floats, scaling: Floats, features: Ints, differs: Bools) -> Ints:
        """[2][n]: the products that carry most of the window's variation. Old ones are preferred.

        Until a context has had several rows, any two features may be a visitor's and an action's.
        """
        varied = scaling[STRETCH] > 0
        wanted = (differs[:, None] != differs) | ~differs.any()
        wanted &= np.outer(varied, varied) & (features[:, None] != features)
        energy = np.minimum(z[:, 1:] ** 2, 1).sum(0) + 1
        score = np.pad(np.tril(wanted) * np.outer(energy, energy), ((1, 0), (1, 0)))
        score[tuple(self.terms)] *= 4
        found = np.flatnonzero(score)
        best = found[np.argsort(-score.flat[found], kind="stable")[:PAIRS]]
        return np.array(np.unravel_index(np.sort(best), score.shape))

    def _rebase(self, scaling: Floats, terms: Ints) -> None:
        """Restate the sums. Each new z is α·z + β, so each new term is linear in the old ones."""
        old, size = self.scaling, self.terms.shape[1]
        ratio = np.divide(scaling[STRETCH], old[STRETCH], where=old[STRETCH] > 0, out=0 * old[1])
        alpha = np.append(1.0, ratio)
        beta = np.append(0.0, np.nan_to_num((old[CENTRE] - scaling[CENTRE]) * scaling[STRETCH]))
        places = np.full((len(alpha), len(alpha)), size)
        places[tuple(self.terms)] = np.arange(size)
        left, right = terms
        change, new = np.zeros((len(left), size + 1)), np.arange(len(left))
        change[new, places[left, right]] += alpha[left] * alpha[right]
        change[new, places[left, 0]] += alpha[left] * beta[right]
        change[new, places[right, 0]] += beta[left] * alpha[right]
        change[new, 0] += beta[left] * beta[right]
        change = change[:, :size]
        padded = np.pad(self.variances, ((0, 0), (0, 1)), constant_values=np.nan)
        self.scaling, self.terms, self.variances = scaling, terms, padded[:, places[left, right]]
        self.moments = self.moments @ change.T
        if self.gram[:, 0, 0].any():
            self.gram = change @ self.gram @ change.T
        else:
            self.gram = np.zeros((len(self.gram), len(left), len(left)))
        # A value that was summed before it could be known as wild spoils only its own column.
        sizes = np.einsum("aii->i", self.gram)
        if (wild := ~(sizes <= FARTHEST**2 * sizes[0]) & (right == 0)).any():
            self._forget(left[wild])

    def _forget(self, columns: Ints) -> Ints:
        """Drop what was summed of these columns of z. Returns their terms."""
        lost = np.flatnonzero(np.isin(self.terms, columns).any(0))
        self.moments[:, lost] = self.gram[:, lost] = self.gram[:, :, lost] = 0
        return lost


def _posterior(
    gram: Floats, moments: Floats, variances: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """θ, its covariance given w, and for δ and w: the squared weights, and how many are determined.

    With M_a = (G_a + Λ⁻¹)⁻¹ and R_a = M_a·G_a, w has the precision Σ Λ⁻¹·R_a + Λ_w⁻¹.
    One model has no w.
    """
    own, shared = variances
    covariance = np.linalg.inv(gram + np.diag(1 / own))
    covariance = (covariance + covariance.transpose(0, 2, 1)) / 2
    theta = np.matvec(covariance, moments)
    doubt = np.einsum("aii->i", covariance)
    if len(gram) == 1:
        return theta, covariance, theta**2, 1 - doubt[None] / own
    trust = np.eye(len(own)) - covariance / own
    common = np.linalg.inv(trust.sum(0) / own[:, None] + np.diag(1 / shared))
    w = common @ (theta.sum(0) / own)
    delta = theta - trust @ w
    doubt = doubt + np.einsum("aij,aij->i", trust @ common, trust)
    used = np.array([len(gram) - doubt / own, 1 - common.diagonal() / shared])
    return w + delta, covariance, np.array([(delta**2).sum(0), w**2]), used


def _reestimate(
    evidence: Floats, used: Floats, groups: Ints, families: Ints, guess: Floats
) -> Floats:
    """Each term's variance: its group's squared weights, over how many the data determine."""
    variances = guess
    for labels, belief in ((families, _GUESS), (groups, _LEAN)):
        sums, counts = (np.bincount(labels, each)[labels] for each in (evidence, used))
        variances = (sums + belief * variances) / (np.maximum(counts, 0) + belief)
    return np.minimum(variances, 1e6)


def _accumulate(phi: Floats, rows: Floats, gram: Floats, moments: Floats) -> None:
    for model in np.unique(rows[:, 0]).astype(int).tolist():
        own = rows[:, 0] == model
        mine = phi[own]
        gram[model] += mine.T @ mine
        moments[model] += rows[own, 1] @ mine


@vector_kernel
def _predict(
    z: Floats, terms: Ints, theta: Floats, covariance: Floats, offset: float, out: Floats
) -> None:
    phi = np.empty((len(z), terms.shape[1]))
    for k in range(len(z)):
        _multiply(z[k], terms, phi[k])
        for model in range(len(theta)):
            out[MEAN, k + model] = offset + _dot(theta[model], phi[k])
            for i, value in enumerate(phi[k]):
                if value:
                    out[LEVERAGE, k + model] += value * _dot(covariance[model, i], phi[k])
    if len(z) > 1:
        toward = _apply(covariance[0], phi[np.argmax(out[MEAN])])
        for k in range(len(z)):
            out[SHARED, k] = _dot(toward, phi[k])


@vector_kernel
def _step(
    z: Floats, terms: Ints, theta: Floats, covariance: Floats, model: int, reward: float
) -> float:
    """One step of recursive least squares. Returns what it adds to the squared error."""
    phi = np.empty(terms.shape[1])
    _multiply(z[0], terms, phi)
    direction = _apply(covariance[model], phi)
    weight = 1 / (1 + max(_dot(direction, phi), 0.0))
    error = reward - _dot(theta[model], phi)
    for i in range(len(phi)):
        theta[model, i] += weight * error * direction[i]
        row, scaled = covariance[model, i], weight * direction[i]
        for j in range(len(phi)):
            row[j] -= scaled * direction[j]
    return weight * error * error


@vector_kernel
def _multiply(z: Floats, terms: Ints, phi: Floats) -> None:
    for i in range(len(phi)):
        phi[i] = z[terms[0, i]] * z[terms[1, i]]


@vector_kernel
def _apply(matrix: Floats, vector: Floats) -> Floats:
    """The product with a symmetric matrix, which skips the vector's zeros."""
    out = np.zeros(len(vector))
    for i, value in enumerate(vector):
        if value:
            row = matrix[i]
            for j in range(len(out)):
                out[j] += value * row[j]
    return out


@vector_kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
