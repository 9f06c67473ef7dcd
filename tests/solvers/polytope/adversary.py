"""The worst member of a class against a given p, found directly by a quadratic program."""

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import cdist


def constraints(model, f):
    """The class that a `shaped` or `bandit` model describes, on the variable f."""
    rules = [f >= model["lower"]] if "lower" in model else []
    rules += [f <= model["upper"]] if "upper" in model else []
    if "points" not in model:
        return rules
    if np.ndim(model["points"]) == 2:
        return rules + _in_space(model, f)
    order = np.argsort(model["points"])
    slopes = cp.diff(f[order]) / np.diff(np.asarray(model["points"])[order])
    shapes = {
        "concave": cp.diff(slopes) <= 0,
        "convex": cp.diff(slopes) >= 0,
        "increasing": slopes >= 0,
        "decreasing": slopes <= 0,
    }
    rules += [shapes[name] for name in model.get("shape", [])]
    return rules + ([cp.abs(slopes) <= model["lipschitz"]] if "lipschitz" in model else [])


def _in_space(model, f):
    """Concavity as a supporting plane at each point, which is not how the solver states it."""
    points, rules = np.asarray(model["points"], float), []
    i, j = np.nonzero(1 - np.eye(len(points)))
    for name in model.get("shape", []):
        rises = cp.sum(cp.multiply(cp.Variable(points.shape)[i], points[j] - points[i]), axis=1)
        rules.append(f[j] - f[i] <= rises if name == "concave" else f[j] - f[i] >= rises)
    if "lipschitz" in model:
        rules.append(f[j] - f[i] <= model["lipschitz"] * cdist(points, points)[i, j])
    return rules


def worst_case(model, means, p, revealed, gamma, sign=1):
    """The largest regret - γ·Σ revealed_i·(f_i - means_i)² over the class."""
    f, best = cp.Variable(len(p)), cp.Parameter(len(p))
    error = cp.sum_squares(cp.multiply(np.sqrt(gamma * revealed), f - means))
    problem = cp.Problem(cp.Maximize(sign * (best - p) @ f - error), constraints(model, f))
    values = []
    for corner in np.eye(len(p)):
        best.value = corner
        values.append(problem.solve(solver=cp.CLARABEL))
    return max(values)
