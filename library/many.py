"""The array call: one bandit decision for each row of a matrix of predictions."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gapweight.kinds.bandit.problems import ETA_PER_GAMMA, prepare
from gapweight.schemas.fields.guardrails import Guardrails
from gapweight.schemas.fields.ids import Id, id_codes
from gapweight.schemas.fields.labels import aligned
from gapweight.schemas.limits import DEFAULT_LIMITS
from gapweight.schemas.many import Decisions, RowInputs
from gapweight.schemas.parse import parse
from gapweight.schemas.request import DecideRequest
from gapweight.solvers import igw
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.draw import BY_INDEX, draw_rows


def decide_many(
    means: ArrayLike,
    keys: Sequence[str] | ArrayLike,
    *,
    gamma: float,
    strategy: str | None = None,
    objective: Literal["maximize", "minimize"] | None = None,
    guardrails: Guardrails | Mapping[str, Any] | None = None,
    ids: Sequence[Id] | None = None,
) -> Decisions:
    """What `decide` gives for each row of `means` [N][K] with its key, as arrays."""
    given = aligned({"means": means, "keys": keys, "ids": ids})
    rows, ids = RowInputs(means=given["means"], keys=given["keys"]), given["ids"]
    p = rows.means  # Our own copy, so each row can be overwritten with its distribution.
    model = {"kind": "bandit", "means": p[0], "ids": ids}
    shared = {"strategy": strategy, "objective": objective, "guardrails": guardrails}
    request, scope, _ = parse(
        DecideRequest, {"model": model, "gamma": gamma, **shared}, DEFAULT_LIMITS
    )
    assert request.gamma is not None
    if guardrails is None:
        eta = ETA_PER_GAMMA[request.chosen_strategy] * request.gamma
        igw.weigh_rows(p, request.sign, eta, strategy == "squarecb")
    else:
        for row in p:
            request.model.means[:] = row
            solution = prepare(request, scope, Deadline()).solve(request.gamma)
            row[:] = scope.spread(solution.probabilities, len(row))
    choices = draw_rows(rows.keys, p, BY_INDEX if ids is None else id_codes(request.model.ids))
    return Decisions(p, choices, np.take_along_axis(p, choices[:, None], 1)[:, 0])
