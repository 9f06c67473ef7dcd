"""`bilinear`."""

from gapweight.kinds.bilinear_class import BilinearProblem
from gapweight.schemas.fields.guardrails import Scope
from gapweight.schemas.kinds.bilinear import Bilinear
from gapweight.schemas.model import Query
from gapweight.solvers.deadline import Deadline
from gapweight.solvers.design.bilinear import ListedDesigns, ListedPolicies


class Listed(BilinearProblem[Bilinear, ListedDesigns]):
    def __init__(self, query: Query[Bilinear], scope: Scope, deadline: Deadline) -> None:
        self.query, model = query, query.model
        values = query.sign * scope.select(model.values)
        self.policies = ListedPolicies(scope.select(model.factors), values.max() - values, deadline)
        self.describe(model, *model.factors.shape[1:])


prepare = Listed
