"""From a valid `/analyze` request to the document that answers it."""

from collections.abc import Iterable
from functools import partial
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

Curve = list[tuple[Fields, float | None]]
"""Each γ's point, with its proven lower bound on the DEC, in the order asked."""


def answer_analysis(job: Job[AnalyzeRequest[Any]], deadline: Deadline) -> Fields:
    """Solve across γ. The result has the fields of `Analysis`, ready to encode."""
    request, scope, _ = job
    try:
        problem = adapter(request.model.kind)(request, scope, deadline)
        curve = _curve(problem, _gammas(request, problem), deadline)
        reply: Fields = {}
        if request.rounds is not None and request.estimation_error is not None:
            best = partial(_best_gamma, rounds=request.rounds, error=request.estimation_error)
            if request.gammas is None:
                curve = _extended(problem, curve, best(curve)["best_gamma"], deadline)
            reply = best(curve)
        reply = {"curve": [point for point, _ in curve]} | reply
        middle = sorted(point["gamma"] for point, _ in curve)[len(curve) // 2]
        reply |= problem.analysis_fields(reply.get("best_gamma", middle))
        if request.rounds is not None and request.model.bounds_regret(request):
            if (hellinger := problem.under_hellinger()) is not problem:
                curve = _curve(hellinger, _gammas(request, hellinger), deadline)
            reply |= _lower_bound([(point["gamma"], dec) for point, dec in curve], request.rounds)
    except SolverFailure as failure:
        raise unsolvable(failure) from None
    ids = request.model.decision_ids()
    return reply if ids is None else reply | {"ids": ids}


def _gammas(request: AnalyzeRequest[Any], problem: Problem[Any]) -> list[float]:
    if request.gammas is None:
        return _rounded(problem.own_gamma() * np.geomspace(1e-2, 1e4, CURVE_POINTS))
    return [float(gamma) for gamma in request.gammas]


def _rounded(gammas: Iterable[float]) -> list[float]:
    return [allowed_gamma(float(f"{gamma:.3g}")) for gamma in gammas]


def _extended(problem: Problem[Any], curve: Curve, best: float, deadline: Deadline) -> Curve:
    """The default curve, with six more decades at an end where the best γ lies."""
    further = np.geomspace(1, 1e6, CURVE_POINTS // 2)[1:]
    if best == curve[0][0]["gamma"]:
        return _curve(problem, _rounded(best / further[::-1]), deadline) + curve
    if best == curve[-1][0]["gamma"]:
        return curve + _curve(problem, _rounded(best * further), deadline)
    return curve


def _curve(problem: Problem[Any], gammas: list[float], deadline: Deadline) -> Curve:
    rising = sorted(set(gammas))
    solved: dict[float, tuple[Fields, float | None]] = {}
    for gamma, solution in zip(rising, problem.curve(rising), strict=True):
        deadline.check()
        verify(solution)
        point = {
            "gamma": gamma,
            "value": finite(solution.value),
            "expected_gap": float(solution.expected_gap),
            "certificate_gamma": float(solution.certificate_gamma or gamma),
        }
        solved[gamma] = point, finite(solution.lower)
    return [solved[gamma] for gamma in gammas]


def _best_gamma(curve: Curve, rounds: int, error: float) -> Fields:
    """Theorem 4.1 bounds regret by value·T + γ·Est, at the γ where the value holds.

    A value below 0 means that the estimate is outside the class. It cannot stay there without
    running up more than Est, so such a value counts as 0.
    """
    bounds = [
        (max(point["value"], 0) * rounds + point["certificate_gamma"] * error, point["gamma"])
        for point, _ in curve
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
