"""`decide` and `analyze`: the service's routes, as functions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Never

from numpy.typing import ArrayLike

from gapweight.analysis import answer_analysis
from gapweight.answers import answer
from gapweight.schemas.fields.guardrails import Guardrails
from gapweight.schemas.limits import DEFAULT_LIMITS, Limits
from gapweight.schemas.model import Model
from gapweight.schemas.parse import parse
from gapweight.schemas.reply import Analysis, Decision
from gapweight.schemas.request import AnalyzeRequest, DecideRequest
from gapweight.solvers.deadline import Deadline


def decide(
    model: Model | dict[str, Any] | None = None,
    *,
    gamma: float | None = None,
    regret_budget: float | None = None,
    key: str | None = None,
    strategy: str | None = None,
    objective: Literal["maximize", "minimize"] | None = None,
    guardrails: Guardrails | Mapping[str, Any] | None = None,
    slots: int | None = None,
    solver: Literal["auto", "dp", "lp"] | None = None,
    include: Sequence[str] | None = None,
    limits: Limits = DEFAULT_LIMITS,
    timeout: float = math.inf,
    **unknown: Never,
) -> Decision:
    """An exploration distribution for `model`, a draw from it, and its certificate.

    Args:
        model: The estimate: a model class such as `Bandit`, or a dict with a `kind`. NumPy
            arrays may stand for lists.
        gamma: How little to explore: larger exploits more. A model that holds counts or errors
            sets its own.
        regret_budget: In place of `gamma`, the most that `expected_gap` may be.
        key: Fixes the draw. By default it is random.
        strategy: How to explore. Each kind of model has its own strategies, and a default.
        objective: `minimize` when the numbers are costs.
        guardrails: A `floor` and a `cap` on the probabilities, and `excluded` decisions.
        slots: Draw this many distinct decisions, in order.
        solver: For `tabular_mdp`, how PC-IGW finds its policies.
        include: Large optional outputs, by name.
        limits: The most work and memory that the call may need.
        timeout: The seconds after which to give up.
        unknown: Refused, with the nearest name that is known.

    Raises:
        InvalidRequest: The input is wrong, or past the limits.
        DeadlineExceeded: `timeout` passed.
    """
    document = {
        "model": model,
        "gamma": gamma,
        "regret_budget": regret_budget,
        "key": key,
        "strategy": strategy,
        "objective": objective,
        "guardrails": guardrails,
        "slots": slots,
        "solver": solver,
        "include": include,
        **unknown,
    }
    job = parse(DecideRequest, document, limits)
    return Decision.model_validate(answer(job, Deadline(timeout)))


def analyze(
    model: Model | dict[str, Any] | None = None,
    *,
    gammas: ArrayLike | None = None,
    rounds: int | None = None,
    estimation_error: float | None = None,
    radius: float | None = None,
    scale: float | None = None,
    include: Sequence[Literal["allocation"]] | None = None,
    strategy: str | None = None,
    objective: Literal["maximize", "minimize"] | None = None,
    guardrails: Guardrails | Mapping[str, Any] | None = None,
    solver: Literal["auto", "dp", "lp"] | None = None,
    limits: Limits = DEFAULT_LIMITS,
    timeout: float = math.inf,
    **unknown: Never,
) -> Analysis:
    """The certificate and the expected gap across γ.

    Args:
        model: The estimate, as for `decide`.
        gammas: Up to 1,000 values of γ. By default 30, from near-uniform to near-greedy play.
        rounds: How many rounds the experiment will run.
        estimation_error: The estimator's divergence, summed over those rounds.
        radius: For `finite`, keep the models whose best value is at most the estimate's plus this.
        scale: For `finite`, the least error in a mean that matters. Adds `complexity`.
        include: For `finite`, `allocation` adds how often each decision must be tried.
        strategy: How to explore. Each kind of model has its own strategies, and a default.
        objective: `minimize` when the numbers are costs.
        guardrails: A `floor` and a `cap` on the probabilities, and `excluded` decisions.
        solver: For `tabular_mdp`, how PC-IGW finds its policies.
        limits: The most work and memory that the call may need.
        timeout: The seconds after which to give up.
        unknown: Refused, with the nearest name that is known.

    Raises:
        InvalidRequest: The input is wrong, or past the limits.
        DeadlineExceeded: `timeout` passed.
    """
    document = {
        "model": model,
        "gammas": gammas,
        "rounds": rounds,
        "estimation_error": estimation_error,
        "radius": radius,
        "scale": scale,
        "include": include,
        "strategy": strategy,
        "objective": objective,
        "guardrails": guardrails,
        "solver": solver,
        **unknown,
    }
    job = parse(AnalyzeRequest, document, limits)
    return Analysis.model_validate(answer_analysis(job, Deadline(timeout)))
