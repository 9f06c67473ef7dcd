"""A report in words: its one sentence, and how its figures are written."""

import math
from collections.abc import Mapping

from gapweight.problem import Fields
from gapweight.schemas.fields.ids import Id
from gapweight.schemas.report import ReportRequest
from gapweight.solvers.bandit.standings import Verdict

_NAME_LENGTH = 60


def summary(request: ReportRequest, arms: list[Fields], verdict: Verdict, running: int) -> str:
    """Who leads, by how much, and whether the test can stop. `arms` are the reply's."""
    model, leader = request.model, arms[verdict.leader]
    if running == 1:
        return f"Only {name(leader['id'])} is in the running, so there is nothing to decide."
    if not leader["visitors"]:
        read = "visitors" if model.settled is None else "settled visitors"
        return f"There are no {read} to compare yet, so keep the test running."
    metric = "conversions" if model.total is None else "results"
    basis = f"On {metric} so far" if model.settled is None else f"On settled {metric}"
    out = {leader["id"], *(request.excluded or ())}
    others = (arm for arm in arms if arm["visitors"] and arm["id"] not in out)
    second = max(others, key=lambda arm: request.sign * arm["mean"], default=None)
    margin = _margin(request, arms[request.control_index], leader, second)
    if verdict.rival is None:
        return f"{basis}, {name(leader['id'])} wins{margin}, and the test can stop."
    if second is not None and math.isclose(second["mean"], leader["mean"]):
        return f"{basis}, no arm leads yet, so keep the test running."
    other = name(arms[verdict.rival]["id"])
    if not verdict.paired:
        advice = f"it has shared no period with {other}, so give that arm traffic or exclude it"
    elif verdict.starved:
        advice = (
            f"the split is too greedy to part it from {other} soon, so for a winner "
            "keep the test running with the strategy `identify`"
        )
    else:
        advice = f"it is not yet shown to beat {other}, so keep the test running"
    return f"{basis}, {name(leader['id'])} leads{margin}, but {advice}."


def name(arm: Id) -> str:
    """An id in a sentence. Quoting it shows any control character as plain text."""
    if isinstance(arm, int):
        return f"arm {arm}"
    return repr(arm if len(arm) <= _NAME_LENGTH else arm[: _NAME_LENGTH - 1] + "…")


def plain_name(arm: Id) -> str:
    """An id by itself, as in a table. It is quoted only if it would not show as it is."""
    text = str(arm)
    return text if text.isprintable() and 0 < len(text) <= _NAME_LENGTH else name(arm)


def amount(effect: float, relative: bool) -> str:
    """A lift or a difference with its sign, and enough digits that it does not read as 0."""
    if not relative:
        return f"{effect:+,.0f}" if 100 <= abs(effect) < 1e12 else f"{effect:+.3g}"
    percent = 100 * effect
    if 100 <= abs(percent) < 1e12:
        return f"{percent:+,.0f} %"
    return f"{percent:+.1f} %" if 1 <= abs(percent) < 100 else f"{percent:+.2g} %"


def span(effect: Mapping[str, float | None], relative: bool) -> str:
    """An interval, whose ends may be open."""
    lower, upper = effect["lower"], effect["upper"]
    if lower is None:
        return "unbounded" if upper is None else f"at most {amount(upper, relative)}"
    if upper is None:
        return f"at least {amount(lower, relative)}"
    return f"{amount(lower, relative)} to {amount(upper, relative)}"


def _margin(request: ReportRequest, control: Fields, leader: Fields, second: Fields | None) -> str:
    """The leader against the control or, where the control leads, the runner-up against it."""
    shown = (second or control) if leader is control else leader
    relative = "difference" not in shown
    effect = shown["lift" if relative else "difference"]
    if effect is None or all(value is None for value in effect.values()):
        return ""
    interval = f"{100 * request.chosen_confidence:.10g} % interval: {span(effect, relative)}"
    size = "" if effect["estimate"] is None else f" at {amount(effect['estimate'], relative)}"
    if shown is leader:
        return f"{size} against {name(control['id'])} ({interval})"
    return f", with {name(shown['id'])}{size} against it ({interval})"
