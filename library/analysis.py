"""From a valid `/analyze` request to the document that answers it."""

from typing import Any

import numpy as np

from gapweight.answers import finite, unsolvable, verify
from gapweight.kinds import adapter
from gapweight.problem import Fields, Problem, allowed_gamma
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.parse import Job
from gapweight.schemas.request import CURVE_POINTS, AnalyzeRequest
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.errors import SolverFailure


def answer_analysis(job: Job[AnalyzeRequest[Any]], deadline: Deadline) -> Fields:
    """Solve across γ. The result has the fields of `Analysis`, ready to encode."""
    request, scope, _ = job
    try:
        problem = adapter(request.model.kind)(request, scope, deadline)
        curve = _curve(request, problem, deadline)
        reply: Fields = {"curve": [point for point, _ in curve]}
        if request.rounds is not None and request.estimation_error is not None:
            reply |= _best_gamma(reply["curve"], request.rounds, request.estimation_error)
        middle = sorted(point["gamma"] for point, _ in curve)[len(curve) // 2]
        reply |= problem.analysis_fields(reply.get("best_gamma", middle))
        if request.rounds is not None and request.model.bounds_regret(request):
            if (hellinger := problem.under_hellinger()) is not problem:
                curve = _curve(request, hellinger, deadline)
            reply |= _lower_bound([(point["gamma"], dec) for point, dec in curve], request.rounds)
    except SolverFailure as failure:
        raise unsolvable(failure) from None
    ids = request.model.decision_ids()
    return reply if ids is None else reply | {"ids": ids}


def _curve(
    request: AnalyzeRequest[Any], problem: Problem[Any], deadline: Deadline
) -> list[tuple[Fields, float | None]]:
    """Each γ's point, with its proven lower bound on the DEC, in the order asked."""
    if request.gammas is None:
        spaced = problem.own_gamma() * np.geomspace(1e-2, 1e4, CURVE_POINTS)
        gammas = [allowed_gamma(float(f"{gamma:.3g}")) for gamma in spaced]
    else:
        gammas = request.gammas.tolist()
    rising = sorted(set(gammas))
    # A value below 0 means that the estimate is outside the class. Left as it is, it would run up
    # more than Est, so a best γ from that part of the curve would promise negative regret.
    ends_at_zero = request.gammas is None and request.estimation_error is not None
    solved: dict[float, tuple[Fields, float | None]] = {}
    for gamma, solution in zip(rising, problem.curve(rising), strict=True):
        deadline.check()
        verify(solution)
        if ends_at_zero and solved and (solution.value or 0.0) < 0:
            break
        point = {
            "gamma": gamma,
            "value": finite(solution.value),
            "expected_gap": float(solution.expected_gap),
            "certificate_gamma": float(solution.certificate_gamma or gamma),
        }
        solved[gamma] = point, finite(solution.lower)
    return [solved[gamma] for gamma in gammas if gamma in solved]


def _best_gamma(curve: list[Fields], rounds: int, estimation_error: float) -> Fields:
    """Theorem 4.1 bounds regret by value·T + γ·Est, at the γ where the value holds."""
    bounds = [
        (point["value"] * rounds + point["certificate_gamma"] * estimation_error, point["gamma"])
        for point in curve
        if point["value"] is not None
    ]
    if not bounds or finite(min(bounds)[0]) is None:
        message = (
            "needs a finite certificate, and this model has none at any γ; "
            "an MDP needs `return_range` for one"
        )
        raise InvalidRequest.at(("rounds",), message)
    regret, gamma = min(bounds)
    return {"best_gamma": gamma, "regret_estimate": regret}


def _lower_bound(decs: list[tuple[float, float | None]], rounds: int) -> Fields:
    bounds = [(min(dec * rounds, gamma), gamma) for gamma, dec in decs if dec is not None]
    if not bounds:
        return {}
    value, gamma = max(bounds)
    note = "holds up to constants and logarithmic factors, for a suitably localised class"
    return {"lower_bound": {"value": max(value, 0.0), "gamma": gamma, "note": note}}
