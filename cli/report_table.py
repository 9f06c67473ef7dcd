"""A report as a table, for a terminal."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table

from gapweight.schemas.report import ArmReport, Report
from gapweight.summary import amount, plain_name, span

_PIPED_WIDTH = 200


def print_report(report: Report) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    relative = all(arm.difference is None for arm in report.arms)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Arm", overflow="fold")
    effect, interval = (
        "Lift" if relative else "Difference",
        f"{100 * report.confidence:g} % interval",
    )
    for heading in ("Visitors", "Mean", effect, interval, "Chance best"):
        table.add_column(heading, justify="right", overflow="fold")
    for arm in report.arms:
        cells = map(_encodable, _cells(arm, relative))
        table.add_row(*cells, style="bold" if arm.id == report.winner else None)
    console.print(table)
    console.print(f"\n{_encodable(report.summary)}", soft_wrap=True)


def _cells(arm: ArmReport, relative: bool) -> list[str]:
    effect = arm.lift or arm.difference
    if effect is None:
        against = ["", "control"]
    else:
        estimate = "-" if effect.estimate is None else amount(effect.estimate, relative)
        against = [estimate, span(effect.model_dump(), relative)]
    mean = "-" if arm.mean is None else f"{arm.mean:{',.0f' if abs(arm.mean) >= 1000 else '.4g'}}"
    return [plain_name(arm.id), f"{arm.visitors:,.0f}", mean, *against, _chance(arm.chance_best)]


def _chance(chance: float) -> str:
    """Rounding never makes it certain."""
    return ">99 %" if chance > 0.99 else "<1 %" if chance < 0.01 else f"{100 * chance:.0f} %"


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
