"""The worst member of a class against a given p, found directly by a quadratic program."""

import cvxpy as cp
import numpy as np


def constraints(model, f):
    """The class that a `shaped` or `bandit` model describes, on the variable f."""
    rules = [f >= model["lower"]] if "lower" in model else []
    rules += [f <= model["upper"]] if "upper" in model else []
    if "points" not in model:
        return rules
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
