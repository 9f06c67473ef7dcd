"""The finite class, written out from its definitions."""

import numpy as np
from scipy.optimize import linprog
from scipy.special import rel_entr

GRID = np.linspace(-8, 9, 1701)
FAMILIES = ["bernoulli", "gaussian", "categorical"]
DIVERGENCES = ["hellinger", "kl", "squared"]


def random_model(rng, family, divergence, estimator, models=12, decisions=5):
    model = {"kind": "finite", "family": family, "divergence": divergence}
    laws = rng.uniform(0.05, 0.95, (models + 1, decisions))
    if family == "categorical":
        laws = rng.dirichlet([2, 2, 2], (models + 1, decisions))
        model["outcome_rewards"] = rng.normal(size=(decisions, 3))
    if family == "gaussian":
        model["sigma"] = rng.uniform(0.3, 0.8, decisions)
    if estimator == "estimate":
        return model | {"models": laws[1:], "estimate": laws[0]}
    weights = rng.dirichlet(np.ones(models))
    return model | {"models": laws[1:], "weights": weights, "randomized": estimator == "randomized"}


def outcomes(model, laws):
    """The chance of each outcome, along a new last axis, and the outcomes' rewards."""
    if model["family"] == "categorical":
        return laws, model["outcome_rewards"]
    if model["family"] == "bernoulli":
        return np.stack((1 - laws, laws), axis=-1), np.array([0.0, 1.0])
    density = np.exp(-(((GRID - laws[..., None]) / model["sigma"][:, None]) ** 2) / 2)
    return density / density.sum(axis=-1, keepdims=True), GRID


def divergence(name, first, second, rewards):
    if name == "squared":
        return ((first - second) * rewards).sum(axis=-1) ** 2
    if name == "kl":
        return rel_entr(first, second).sum(axis=-1)
    return ((np.sqrt(first) - np.sqrt(second)) ** 2).sum(axis=-1)


def tables(model, sign=1):
    """Regrets [M][K], divergences [M][K] and the estimate's gaps [K]."""
    name, (chances, rewards) = model["divergence"], outcomes(model, model["models"])
    if "estimate" in model:
        estimate = outcomes(model, model["estimate"])[0]
    else:
        estimate = np.tensordot(model["weights"], chances, 1)
    if model.get("randomized"):
        each = [divergence(name, chances, other, rewards) for other in chances]
        divergences = np.tensordot(model["weights"], each, 1)
    else:
        divergences = divergence(name, chances, estimate, rewards)
    means, estimated = (sign * (x * rewards).sum(axis=-1) for x in (chances, estimate))
    return means.max(axis=1, keepdims=True) - means, divergences, estimated.max() - estimated


def game_value(payoffs, floor=0.0, cap=1.0):
    """min over p of max(payoffs·p), from the whole LP."""
    rows, columns = payoffs.shape
    bounds = zip(np.broadcast_to(floor, columns), np.broadcast_to(cap, columns), strict=True)
    result = linprog(
        [0] * columns + [1],
        A_ub=np.c_[payoffs, -np.ones(rows)],
        b_ub=np.zeros(rows),
        A_eq=[[1] * columns + [0]],
        b_eq=[1],
        bounds=[*bounds, (None, None)],
    )
    assert result.success
    return result.fun
