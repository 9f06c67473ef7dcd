"""The Gaussian process's kernel, and the search for its parameters.

In units of the noise's variance, between points u and u' of models a and a' out of K,

    k = c + c'·[a = a'] + (ρ + (1 - ρ)·[a = a'])·(A·matérn(|u - u'|) + B·<u, u'> + C·likeness).

A point is the standardised columns, each times the weight of its feature, and the likeness is that
of the columns' ranks. The models' correlation is ρ = (s - 1)/(s - 1 + K). With s above 1 they move
together, as click rates do. With s near 0 their sum is fixed, as when one answer is right. The
parameters have log-normal priors, and are moved toward the posterior's mode.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from gapweight.solvers.compiled import Bools, Floats, Ints
from gapweight.solvers.regression.cells import invert, squared_distances, steady

COMMON, OWN, CURVED, LINEAR, RANKED, COUPLING, SHARPNESS, WEIGHTS = range(8)
"""The logs of c, c', A, B, C and s, of a factor for all weights, and of each column's own."""

_GUESS = np.array([2.0, -1.0, 1.0, 1.1, 1.8, -1.0, 0.0])
_DOUBT = np.array([1.0, 1.0, 1.3, 0.8, 1.2, 1.5, 0.4])  # The priors' deviations.
_WEIGHT_DOUBT = 0.5
_MOST = 9.0  # A larger log of an amplitude would leave the kernel's matrix singular.
_STEPS = 6  # Of the search. The next starts where it ended.


class Data(NamedTuple):
    """The cells, N of them."""

    z: Floats
    likeness: Floats
    """[N][N]"""
    same: Floats
    """[N][N]: 1 where two cells are of one model, and otherwise 0."""
    models: int
    rewards: int
    noise: Floats
    """[N][N]: the covariance of the means' errors."""
    means: Floats
    spread: float
    """The part of the rewards' squares that no cell's mean holds."""


def first_guess(signal: float) -> Floats:
    """[7]: the priors' centres, given a guess at the variance of the means."""
    guess = _GUESS.copy()
    guess[:COUPLING] += 1.5 * np.log(signal)
    return guess


def covariances(
    parameters: Floats,
    models: int,
    same: Floats | Bools,
    distances: Floats,
    products: Floats,
    likeness: Floats,
) -> Floats:
    """k, from whether the models are the `same`, the squared `distances`, and the <u, u'>."""
    common, own, curved, linear, ranked, coupling = np.exp(parameters[:SHARPNESS])
    shapes = curved * _matern(distances)[0] + linear * products + ranked * likeness
    rho = (coupling - 1) / (coupling - 1 + models)
    kernel: Floats = common + own * same + (rho + (1 - rho) * same) * shapes
    return kernel


def improve(parameters: Floats, guess: Floats, features: Ints, data: Data) -> Floats:
    """A few quasi-Newton steps on the log posterior. The columns of a feature have one weight."""
    first = WEIGHTS + np.unique(features, return_index=True)[1]
    centres = np.append(guess, np.zeros(len(first)))
    doubts = np.append(_DOUBT, np.full(len(first), _WEIGHT_DOUBT))
    places = np.append(np.arange(WEIGHTS), WEIGHTS + features)

    def objective(x: Floats) -> tuple[float, Floats]:
        logs = centres + doubts * x
        value, slope = misfit(logs[places], data)
        return value + float(x @ x) / 2, doubts * np.bincount(places, slope) + x

    start = (np.append(parameters[:WEIGHTS], parameters[first]) - centres) / doubts
    bounds = np.c_[np.full(len(start), -8.0), np.minimum((_MOST - centres) / doubts, 6.0)]
    options: Any = {"maxfun": _STEPS, "ftol": 1e-4}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    logs: Floats = centres + doubts * found.x
    return logs[places]


def misfit(parameters: Floats, data: Data) -> tuple[float, Floats]:
    """Minus the log marginal likelihood, ½·(t·log E + log det C), and its gradient.

    C is the covariance of the cells' means, and E = spread + meansᵀ·C⁻¹·means. The noise's
    variance is at its best, E/t.
    """
    z, likeness, same, models, rewards, noise, means, spread = data
    common, own, curved, linear, ranked, coupling = np.exp(parameters[:SHARPNESS])
    points = z * np.exp(parameters[SHARPNESS] + parameters[WEIGHTS:])
    products, (curve, fall) = points @ points.T, _matern(squared_distances(points, points))
    rho = (coupling - 1) / (coupling - 1 + models)
    shapes, linked = curved * curve + linear * products + ranked * likeness, rho + (1 - rho) * same
    pull, log_det = invert(steady(linked * shapes + own * same + common) + noise)
    alpha = pull @ means
    error, freedom = spread + alpha @ means, rewards - 1
    pull -= np.outer(alpha * (freedom / error), alpha)  # Twice the gradient in C.
    slope = np.empty(len(parameters))
    slope[COMMON], slope[OWN] = common * pull.sum(), own * np.vdot(pull, same)
    slope[COUPLING] = coupling / models * (1 - rho) ** 2 * np.vdot(pull - pull * same, shapes)
    pull *= linked
    slope[CURVED], slope[LINEAR] = curved * np.vdot(pull, curve), linear * np.vdot(pull, products)
    slope[RANKED] = ranked * np.vdot(pull, likeness)
    fall *= pull
    mixed = (2 * linear * pull + 4 * curved * fall) @ points
    slope[WEIGHTS:] = (points * mixed).sum(0) - 4 * curved * fall.sum(1) @ points**2
    slope[SHARPNESS] = slope[WEIGHTS:].sum()
    return (freedom * np.log(error) + log_det) / 2, slope / 2


def _matern(distances: Floats) -> tuple[Floats, Floats]:
    """Matérn's 3/2 at these squared distances, and how fast it falls with them."""
    reach = np.sqrt(3 * distances)
    decay = np.exp(-reach)
    return (1 + reach) * decay, 1.5 * decay
