"""Loading every solver ahead of the first request."""

from gapweight.api import analyze, decide
from gapweight.schemas.kinds import KINDS, model_class
from gapweight.schemas.model import Query


def warm(*kinds: str) -> None:
    """Import and compile what these kinds (by default, all) need, by solving their examples."""
    for kind in kinds or KINDS:
        for example in model_class(kind).examples.values():
            gamma = decide(**example).gamma
            query = {name: value for name, value in example.items() if name in Query.model_fields}
            analyze(**query, gammas=[gamma, 2 * gamma, 4 * gamma])
