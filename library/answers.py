"""From a valid request to the document that answers it. Every interface comes through here."""

import math
import os
from decimal import ROUND_CEILING, Context
from typing import Any

from gapweight.kinds import Prepare, adapter, stepwise_adapter
from gapweight.problem import Fields, Solution
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.fields.ids import id_codes
from gapweight.schemas.parse import Batch, Job
from gapweight.schemas.request import DecideRequest
from gapweight.solvers.allowed import is_distribution
from gapweight.solvers.budget import BudgetTooSmall
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.draw import BY_INDEX, draw
from gapweight.solvers.errors import SolverFailure
from gapweight.version import __version__


def answer(
    job: Job[DecideRequest[Any]], deadline: Deadline, prepare: Prepare | None = None
) -> Fields:
    """Solve, by default with the kind's adapter, and draw. Returns the fields of `Decision`."""
    request, scope, _ = job
    key, strategy = request.key or os.urandom(16).hex(), request.chosen_strategy
    if strategy == "stepwise":
        return _answer_stepwise(request, key, deadline)
    prepare = prepare or adapter(request.model.kind)
    gamma, solution = _solve(prepare, request, scope, request.gamma, deadline)
    probabilities, choice = _choose(request, scope, solution, key, 0)
    value, lower = finite(solution.value), finite(solution.lower)
    reply = {
        "probabilities": probabilities,
        "choice": choice,
        "gamma": gamma,
        "eta": finite(solution.eta),
        "expected_gap": float(solution.expected_gap),
        "certificate": {
            "value": value,
            "exact": value is not None and bool(solution.exact),
            "lower": lower,
            "gamma": float(solution.certificate_gamma or gamma),
            "divergence": solution.divergence,
        },
        "strategy": strategy,
        "key": key,
        "version": __version__,
    }
    if (ids := request.model.decision_ids()) is not None:
        reply["ids"] = ids
    if request.slots is not None:
        reply["slate"] = slate = [choice]
        for slot in range(1, request.slots):
            scope = scope.without(slate[-1]["index"], len(probabilities))
            _, later = _solve(prepare, request, scope, gamma, deadline)
            slate.append(_choose(request, scope, later, key, slot)[1])
    if solution.reply_fields is not None:
        reply.update(solution.reply_fields())
    return reply


def answer_batch(batch: Batch, deadline: Deadline) -> Fields:
    """Each row's reply, or its refusal."""
    results: list[Fields] = []
    for row in batch.rows:
        try:
            results.append({"detail": row} if isinstance(row, list) else answer(row, deadline))
        except InvalidRequest as error:
            results.append({"detail": error.detail})
    return {"results": results}


def finite(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None


def verify(solution: Solution) -> None:
    """The last guard: whatever a solver did, only a distribution leaves the library."""
    if not (is_distribution(solution.probabilities) and math.isfinite(solution.expected_gap)):
        raise SolverFailure("the numbers differ too much in size to solve; rescale them or γ")


def unsolvable(failure: SolverFailure) -> InvalidRequest:
    return InvalidRequest.at(("model",), str(failure), "numerical")


def _answer_stepwise(request: DecideRequest[Any], key: str, deadline: Deadline) -> Fields:
    """Each step and state has its own γ and draw, so what describes a single one is null."""
    try:
        solution = stepwise_adapter(request.model.kind)(request, key, deadline)
    except SolverFailure as failure:
        raise unsolvable(failure) from None
    drawn = {"policy": solution.policy, "action_probabilities": solution.action_probabilities}
    return {
        "probabilities": None,
        "choice": dict.fromkeys(("index", "id", "propensity")) | drawn,
        "gamma": None,
        "eta": None,
        "expected_gap": solution.expected_gap,
        "certificate": dict.fromkeys(("value", "lower", "gamma", "divergence")) | {"exact": False},
        "strategy": "stepwise",
        "key": key,
        "version": __version__,
        "optimal_value": solution.optimal_value,
    }


def _solve(
    prepare: Prepare,
    request: DecideRequest[Any],
    scope: Scope,
    gamma: float | None,
    deadline: Deadline,
) -> tuple[float, Solution]:
    deadline.check()
    try:
        problem = prepare(request, scope, deadline)
        if gamma is None and request.regret_budget is not None:
            gamma, solution = problem.within_budget(request.regret_budget, deadline)
        else:
            gamma = gamma or problem.own_gamma()
            solution = problem.solve(gamma)
        verify(solution)
    except BudgetTooSmall as error:
        message = f"cannot be met: the least expected gap possible is {_rounded_up(error.least)}"
        raise InvalidRequest.at(("regret_budget",), message) from None
    except SolverFailure as failure:
        raise unsolvable(failure) from None
    return gamma, solution


def _rounded_up(number: float) -> str:
    """Six digits that are no less than `number`, so that sending them back is accepted."""
    return f"{float(Context(6, ROUND_CEILING).create_decimal(number)):.6g}"


def _choose(
    request: DecideRequest[Any], scope: Scope, solution: Solution, key: str, slot: int
) -> tuple[Any, Fields]:
    """The probabilities in the request's order, and the choice that the key draws from them."""
    p, ids = solution.probabilities, request.model.decision_ids()
    if scope.kept is not None:
        p = scope.spread(p, request.model.size())
    index = draw(key, p, BY_INDEX if ids is None else id_codes(ids), slot)
    choice = {
        "index": index,
        "id": None if ids is None else ids[index],
        "propensity": p.item(index),
    }
    if solution.choice_fields is not None:
        choice.update(solution.choice_fields(index))
    return p, choice
