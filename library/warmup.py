"""Loading every solver ahead of the first request."""

from collections.abc import Iterable

from gapweight.api import analyze, decide
from gapweight.reporting import report
from gapweight.schemas.kinds import KINDS, model_class
from gapweight.schemas.model import Query
from gapweight.schemas.report import ReportRequest
from gapweight.solvers.compiler_turns import giving_way

_MOST_USED = ("experiment", "bandit", "tabular_mdp")


def warm(*kinds: str) -> None:
    """Import and compile what some kinds of model need, by solving their examples.

    Calls on other threads get the compiler first, so this may run in the background.

    Args:
        kinds: By default, all.
    """
    with giving_way():
        for kind in most_used_first(kinds or KINDS):
            _solve_examples(kind)


def most_used_first(kinds: Iterable[str]) -> list[str]:
    return sorted(kinds, key=lambda kind: (*_MOST_USED, kind).index(kind))


def _solve_examples(kind: str) -> None:
    for example in model_class(kind).examples.values():
        if (gamma := decide(**example).gamma) is not None:
            query = {name: example[name] for name in example.keys() & Query.model_fields}
            analyze(**query, gammas=[gamma, 2 * gamma, 4 * gamma])
    for example in model_class(kind).analyses:
        analyze(**example)
    if kind == "experiment":
        for example in ReportRequest.examples.values():
            report(**example)
