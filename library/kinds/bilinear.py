"""`bilinear`."""

from gapweight.kinds.bilinear_class import StatedClass
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.bilinear import Bilinear
from gapweight.schemas.model import Query
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.bilinear import ListedDesigns, ListedPolicies


class Listed(StatedClass[Bilinear, ListedDesigns]):
    def __init__(self, query: Query[Bilinear], scope: Scope, deadline: Deadline) -> None:
        model = query.model
        values = query.sign * scope.select(model.values)
        policies = ListedPolicies(scope.select(model.factors), values.max() - values, deadline)
        super().__init__(query, policies, *model.factors.shape[1:])


prepare = Listed
