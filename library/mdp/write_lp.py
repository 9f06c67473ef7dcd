"""The linear program behind one policy of a cover, as a file for an audit or another solver."""

import os
from typing import Any, Literal

import numpy as np

from gapweight.kinds.tabular_mdp import gamma_per_eta, load_limit
from gapweight.mdp.load import load_mdp
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.kinds.tabular_mdp import TabularMDP
from gapweight.schemas.limits import DEFAULT_LIMITS, Limits
from gapweight.schemas.parse import parse
from gapweight.schemas.request import DecideRequest
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.mdp.planning import normalised, plan
from gapweight.solvers.pc_igw.limited import LimitedGaps
from gapweight.solvers.pc_igw.program import state, write


def write_lp(
    path: str | os.PathLike[str],
    model: TabularMDP | dict[str, Any],
    *,
    gamma: float,
    target: tuple[int, int, int],
    strategy: str | None = None,
    objective: Literal["maximize", "minimize"] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> None:
    """Write the LP for `target` = (step, state, action) to `path`, which ends in .lp or .mps.

    Its optimum is 2HSA times the best d(target)/(2HSA + η·gap), and w/t is that policy's
    occupancy. The other arguments are those of `decide`.
    """
    if not os.fspath(path).endswith((".lp", ".mps")):
        raise InvalidRequest.at(("path",), "must end in .lp or .mps")
    request = {"model": model, "gamma": gamma, "strategy": strategy, "objective": objective}
    query = parse(DecideRequest, request, Limits(work=np.inf, memory=limits.memory)).query
    if not isinstance(tabular := query.model, TabularMDP):
        raise InvalidRequest.at(("model", "kind"), "must be tabular_mdp")
    limits.enforce(tabular.statement_cost())
    mdp, deadline = load_mdp(tabular, query.sign), Deadline()
    usable = np.broadcast_to(mdp.available, mdp.shape)
    if not _is_triple(target, mdp.shape) or not usable[tuple(target)]:
        message = "must be a step, a state that is not terminal, and an action available there"
        raise InvalidRequest.at(("target",), message)
    if tabular.cost_limit is None:
        (losses, unit), cost = normalised(plan(mdp, mdp.rewards, deadline).shortfalls), None
    else:
        gaps = LimitedGaps(mdp, load_limit(tabular, mdp, deadline), deadline)
        losses, unit, cost = gaps.losses, gaps.unit, gaps.cost
    weight = unit * gamma / gamma_per_eta(query) / (2 * usable.size)
    cost = cost and cost._replace(price=weight * cost.price)
    write(state(mdp, usable, weight * losses, 1.0, cost, deadline), target, os.fspath(path))


def _is_triple(target: Any, shape: tuple[int, int, int]) -> bool:
    indices = np.asarray(target)
    if indices.shape != (3,) or indices.dtype.kind not in "iu":
        return False
    return bool(((indices >= 0) & (indices < shape)).all())
