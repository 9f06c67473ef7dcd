"""Complexity measures, the Graves-Lai allocation and the lower bound."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import rel_entr

import gapweight


def analyze(errors, scale, **fields):
    model = {"kind": "finite", "family": "gaussian", "sigma": 1, "models": errors}
    model["estimate"] = np.zeros(np.shape(errors)[1])
    return model, gapweight.analyze(model, gammas=[3], scale=scale, **fields).complexity


def longest(errors, scale, context):
    """By the definition, trying every list and each Δ′ just under a value."""
    sizes, best = np.abs(errors), 1
    for level in np.unique(sizes[sizes > scale]) - 1e-7:
        for length in range(best + 1, sizes.shape[1] + 1):
            for order in itertools.permutations(range(sizes.shape[1]), length):
                sums = [(sizes[:, context(order, i)] ** 2).sum(axis=1) for i in range(length)]
                if ((level < sizes[:, order].T) & (np.array(sums) <= level**2)).any(axis=1).all():
                    best = length
                    break
    return best


@pytest.mark.parametrize("seed", range(12))
def test_the_measures_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    errors = (rng.normal(size=(5 + seed % 3 * 6, 5)) + seed % 4).round(1 + seed % 2)
    model, found = analyze(errors, 0.45)
    assert found.exact
    assert found.eluder == longest(errors, 0.45, lambda order, i: list(order[:i]))
    assert found.star == longest(errors, 0.45, lambda order, i: [*order[:i], *order[i + 1 :]])
    rho = gapweight.decide(model, gamma=found.gamma).probabilities
    norms, sizes = errors**2 @ rho, np.abs(errors)
    ratios = [
        level**2 / norm * rho[(sizes[norms <= norm] >= level).any(axis=0)].sum()
        for level, norm in itertools.product(sizes[sizes > 0.45], norms[norms > 0])
    ]
    assert found.disagreement == pytest.approx(max(1, *ratios))


@pytest.mark.parametrize(
    ("errors", "eluder", "star"),
    [(np.eye(6), 6, 6), (np.triu(np.ones((6, 6))), 6, 1), (np.eye(300), 300, 300), ([[0.1]], 1, 1)],
)
def test_known_classes(errors, eluder, star):
    found = analyze(errors, 0.5)[1]
    assert (found.eluder, found.star, found.exact) == (eluder, star, True)


def test_a_large_class_gets_lower_bounds():
    found = analyze(np.triu(np.ones((40, 40))), 0.5)[1]
    assert (found.eluder, found.star, found.exact) == (40, 1, False)


def coin_kl(first, second):
    return rel_entr(first, second) + rel_entr(1 - first, 1 - second)


def test_the_allocation_of_a_bandit_is_lai_and_robbins():
    rates = np.array([0.3, 0.5, 0.1, 0.45])
    models = [
        np.where(np.arange(4) == a, top, rates) for a in range(4) for top in (0.5 + 1e-9, 0.8)
    ]
    model = {"kind": "finite", "family": "bernoulli", "models": models, "estimate": rates}
    found = gapweight.analyze(model, gammas=[1], include=["allocation"]).allocation
    weights = 1 / coin_kl(rates[[0, 2, 3]], 0.5)
    assert found.weights == pytest.approx(np.insert(weights, 1, 0))
    assert found.constant == pytest.approx(weights @ [0.2, 0.4, 0.05])


@pytest.mark.parametrize("seed", range(4))
def test_the_allocation_matches_the_whole_lp(seed):
    rng = np.random.default_rng(seed)
    estimate, models = np.append(0.4, rng.uniform(0.45, 0.9, 7)), rng.uniform(0.1, 0.9, (90, 8))
    models[:60, 0] = 0.4
    model = {"kind": "finite", "family": "bernoulli", "models": models, "estimate": estimate}
    fields = {"objective": "minimize", "guardrails": {"excluded": [7]}, "include": ["allocation"]}
    found = gapweight.analyze(model, gammas=[1], **fields).allocation
    misleading = models[:60, :7][models[:60, :7].min(axis=1) < 0.4]
    kl = coin_kl(estimate[:7], misleading)
    assert found.constant == pytest.approx(linprog(estimate[:7] - 0.4, -kl, -np.ones(len(kl))).fun)
    assert (kl @ found.weights[:7]).min() == pytest.approx(1)
    assert found.weights[7] == 0


@pytest.mark.parametrize("divergence", ["squared", "kl"])
def test_the_lower_bound_is_under_hellinger_whatever_the_divergence(divergence):
    """One observation tells these models apart, so a learner loses 0.3 at most."""
    model = {"kind": "finite", "family": "gaussian", "sigma": 1e-12, "estimate": [0.5, 0.5]}
    model["models"] = [[0.5, 0.2], [0.5, 0.8]]
    found = gapweight.analyze(model | {"divergence": divergence}, rounds=10**8).lower_bound
    assert found == gapweight.analyze(model, rounds=10**8).lower_bound
    assert 0 < found.value <= 0.3


def test_a_table_of_unknown_divergences_has_no_lower_bound():
    model = {"kind": "finite", "family": "table", "models": [[0, 1], [1, 0]], "estimate": [0, 0]}
    model["divergences"] = np.full((2, 2), 1e-9)
    assert gapweight.analyze(model, rounds=9, estimation_error=1).lower_bound is None
    assert gapweight.analyze(model | {"divergence": "hellinger"}, rounds=9).lower_bound.value > 0


@pytest.mark.parametrize("fields", [{"scale": 0.1}, {"include": ["allocation"]}])
def test_other_kinds_refuse_them(fields):
    with pytest.raises(gapweight.InvalidRequest, match="does not apply"):
        gapweight.analyze({"kind": "bandit", "means": [0, 1]}, **fields)
