"""`finite`."""

from collections.abc import Callable, Iterator

import numpy as np

from gapweight.problem import Fields, Problem, Solution
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.finite import Finite
from gapweight.schemas.model import Query
from gapweight.schemas.request import AnalyzeRequest
from gapweight.solvers import allowed
from gapweight.solvers.compiled import Bools, Floats
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.finite import complexity, families, posterior
from gapweight.solvers.finite.allocation import allocate
from gapweight.solvers.finite.game import Equilibrium, Game, GameSolver

INFINITE_KL = 1e6
"""What an infinite KL counts as."""
LARGEST_DIVERGENCE = 1e200
"""Finite divergences are capped here, so that γ times one cannot overflow."""


class FiniteClass(Problem[Finite]):
    """The regrets and divergences of a class, which every strategy needs."""

    def __init__(self, query: Query[Finite], scope: Scope, deadline: Deadline) -> None:
        self.query, self.scope, self.deadline, model = query, scope, deadline, query.model
        laws = _laws(model, scope, model.models, 1)
        means = _means(model, scope, laws)
        self.divergence = model.divergence or ("table" if model.family == "table" else "hellinger")
        if model.weights is not None:
            self.weights = weights = model.weights / model.weights.sum()
            self.family = family = _family(model, scope, laws, means, deadline)
            estimate = weights @ means
            measure = family.averaged if model.randomized else family.from_mixture
            divergences = measure(weights)
        else:
            assert model.estimate is not None
            law = _laws(model, scope, model.estimate, 0)
            estimate = _means(model, scope, law)
            if model.divergences is not None:
                divergences = scope.select(model.divergences, 1)
            else:
                family = _family(model, scope, laws, means, deadline)
                divergences = family.from_estimate(
                    estimate if self.divergence == "squared" else law
                )
        deadline.check()
        self.means, self.estimate = means, estimate
        rewards, estimate = means if query.sign > 0 else -means, query.sign * estimate
        best = rewards.max(axis=1)
        self.gaps, self.regrets = estimate.max() - estimate, best[:, None] - rewards
        self.exact = bool(divergences.max() <= LARGEST_DIVERGENCE)
        self.divergences = divergences if self.exact else _capped(divergences)
        self.near = _near(query, best, float(estimate.max()))
        bounds = scope.floor_and_cap(len(estimate))
        self.game = Game(self.regrets[self.near], self.divergences[self.near], *bounds)

    def typical_gamma(self) -> float:
        """Where the information from uniform play is worth as much as its regret."""
        regret = float(self.game.regrets.mean())
        information = float(np.minimum(self.game.divergences, INFINITE_KL).mean())
        return regret / information / 10 if regret and information else 1.0

    def under_hellinger(self) -> Problem[Finite]:
        if (model := self.query.model.under_hellinger()) is self.query.model:
            return self
        return Minimax(self.query.model_copy(update={"model": model}), self.scope, self.deadline)

    def analysis_fields(self, gamma: float) -> Fields:
        query, fields = self.query, {}
        assert isinstance(query, AnalyzeRequest)
        if query.scale is not None:
            errors, rho = self.means[self.near] - self.estimate, self.solve(gamma).probabilities
            fields["complexity"] = {
                **complexity.dimensions(errors, query.scale, self.deadline)._asdict(),
                "disagreement": complexity.disagreement(errors, rho, query.scale, self.deadline),
                "gamma": gamma,
            }
        if query.include:
            kl = _kl_of_estimate(query.model, self.scope, self.deadline)[self.near]
            constant, weights = allocate(self.gaps, self.game.regrets, kl, self.deadline)
            weights = self.scope.spread(weights, query.model.size())
            fields["allocation"] = {"constant": constant, "weights": weights}
        return fields

    def _solution(self, p: Floats, value: float, lower: float | None) -> Solution:
        lower = lower if self.exact else None
        return Solution(
            p,
            float(p @ self.gaps),
            value,
            exact=self.exact,
            divergence=self.divergence,
            lower=lower,
        )


class Minimax(FiniteClass):
    """`dec`."""

    def __init__(self, query: Query[Finite], scope: Scope, deadline: Deadline) -> None:
        super().__init__(query, scope, deadline)
        self.solver = GameSolver(self.game, deadline)

    def solve(self, gamma: float) -> Solution:
        return self._from(self.solver.solve(gamma))

    def curve(self, gammas: list[float]) -> Iterator[Solution]:
        return map(self._from, self.solver.curve(gammas))

    def _from(self, found: Equilibrium) -> Solution:
        solution = self._solution(found.p, found.value, found.lower)
        solution.reply_fields = lambda: {"worst_case": found.prior}
        return solution


class Bayesian(FiniteClass):
    """`bayes`, `posterior_sampling` and `ids`. Only the first depends on γ."""

    def __init__(self, query: Query[Finite], scope: Scope, deadline: Deadline) -> None:
        super().__init__(query, scope, deadline)
        regrets, weights = self.regrets, self.weights
        regret = weights @ regrets
        self.rule: Callable[[float], Floats]
        if query.chosen_strategy == "bayes":
            information = _capped(posterior.information_on_best(self.family, regrets, weights))
            self.rule = lambda gamma: posterior.least(regret - gamma * information)
        elif query.chosen_strategy == "ids":
            directed = posterior.information_directed(regret, weights @ self.divergences)
            self.rule = lambda gamma: directed
        else:
            matched = posterior.probability_matching(regrets, weights)
            self.rule = lambda gamma: matched

    def solve(self, gamma: float) -> Solution:
        p = allowed.settle(self.rule(gamma), self.game.floor, self.game.cap)
        return self._solution(p, float(self.game.payoffs(p, gamma).max()), None)


def prepare(query: Query[Finite], scope: Scope, deadline: Deadline) -> FiniteClass:
    return (Minimax if query.chosen_strategy == "dec" else Bayesian)(query, scope, deadline)


def _laws(model: Finite, scope: Scope, laws: Floats, axis: int) -> Floats:
    """The laws of the decisions in scope, which lie along `axis`, with chances that sum to 1."""
    laws = scope.select(laws, axis)
    return laws / np.einsum("...o->...", laws)[..., None] if model.family == "categorical" else laws


def _means(model: Finite, scope: Scope, laws: Floats) -> Floats:
    if model.outcome_rewards is None:
        return laws
    rewards = scope.select(np.broadcast_to(model.outcome_rewards, model.models.shape[1:]))
    return np.asarray(np.einsum("...ko,ko->...k", laws, rewards))


def _family(
    model: Finite, scope: Scope, laws: Floats, means: Floats, deadline: Deadline
) -> families.Family:
    kl = model.divergence == "kl"
    if model.divergence == "squared":
        return families.Squared(means)
    if model.sigma is not None:
        sigma = scope.select(np.broadcast_to(model.sigma, model.size()))
        return families.Gaussian(means, sigma, kl, deadline)
    return (families.Bernoulli if model.family == "bernoulli" else families.Categorical)(laws, kl)


def _kl_of_estimate(model: Finite, scope: Scope, deadline: Deadline) -> Floats:
    """[M][K]: KL(estimate ‖ model), which is the reverse of the certificate's."""
    assert model.estimate is not None
    law = _laws(model, scope, model.estimate, 0)[None]
    family = _family(model.model_copy(update={"divergence": "kl"}), scope, law, law, deadline)
    return np.vstack([family.from_estimate(each) for each in _laws(model, scope, model.models, 1)])


def _capped(divergences: Floats) -> Floats:
    """Smaller divergences, so that a certificate computed from them is still a bound."""
    return np.where(np.isinf(divergences), INFINITE_KL, np.minimum(divergences, LARGEST_DIVERGENCE))


def _near(query: Query[Finite], best: Floats, estimated_best: float) -> Bools | slice:
    """The models whose best value is within `radius` above the estimate's."""
    if not isinstance(query, AnalyzeRequest) or query.radius is None:
        return slice(None)
    excess = best - estimated_best
    near = excess <= query.radius + 1e-15 * (np.abs(best) + abs(estimated_best))
    if not near.any():
        message = f"keeps no model; the nearest needs a radius of {excess.min():.6g}"
        raise InvalidRequest.at(("radius",), message)
    return np.asarray(near)
