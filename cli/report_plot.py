"""A report as a figure. This needs the extra `plot`."""

import textwrap
import warnings
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from gapweight.reporting import History
from gapweight.schemas.report import Report
from gapweight.solvers.compiled import Floats
from gapweight.summary import plain_name

_MOST_ARMS = 10  # As many as there are colours.


def save_report(report: Report, history: History, path: Path) -> None:
    """An id is text: a $ in it starts no formula, and a letter that the font lacks is no fault."""
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        report_figure(report, history).savefig(path, dpi=150)


def report_figure(report: Report, history: History) -> Figure:
    """The intervals now, beside how they narrowed. Of many arms, those most likely to be best."""
    others = [a for a, arm in enumerate(report.arms) if arm.id != report.control]
    shown = sorted(sorted(others, key=lambda a: -report.arms[a].chance_best)[:_MOST_ARMS])
    figure = Figure(figsize=(10, 4.8), layout="constrained")
    now, then = figure.subplots(1, 2, sharey=True, width_ratios=(1 + len(shown) / 3, 4))
    low, high = _view(history.effects[:, :, shown])
    beyond = high - low  # An open end runs off the axes.
    for place, a in enumerate(shown):
        estimate, lower, upper = history.effects[:, :, a].T
        lower = np.nan_to_num(lower, nan=low - beyond)
        upper = np.nan_to_num(upper, nan=high + beyond)
        colour, begun = f"C{place}", np.isfinite(history.effects[:, :, a]).any(axis=1)
        then.fill_between(history.visitors, lower, upper, begun, color=colour, alpha=0.1, lw=0)
        for end in (lower, upper):
            then.plot(history.visitors[begun], end[begun], color=colour, lw=0.7)
        then.plot(history.visitors, estimate, ".-", color=colour, markersize=3)
        now.plot([place, place], [lower[-1], upper[-1]], color=colour, lw=3, solid_capstyle="butt")
        now.plot(place, estimate[-1], "o", color=colour, markersize=9)
    names = [textwrap.fill(plain_name(report.arms[a].id), 20) for a in shown]
    now.set_xticks(range(len(shown)), names, rotation=30, ha="right", rotation_mode="anchor")
    now.set(xlim=(-0.7, len(shown) - 0.3), ylim=(low, high))
    _label(now, then, report, len(others) - len(shown))
    figure.suptitle(textwrap.fill(report.summary, 115), fontsize=11)
    return figure


def _label(now: Axes, then: Axes, report: Report, hidden: int) -> None:
    relative = all(arm.difference is None for arm in report.arms)
    now.set_ylabel(f"{'Lift over' if relative else 'Difference from'} {plain_name(report.control)}")
    if relative:
        now.yaxis.set_major_formatter(PercentFormatter(1))
    more = f" ({hidden:,} arms not shown)" if hidden else ""
    now.set_title(f"{100 * report.confidence:g} % intervals{more}", fontsize=10)
    then.set_title("After each period", fontsize=10)
    then.set_xlabel("Visitors so far")
    then.xaxis.set_major_formatter(EngFormatter(sep=""))
    for axes in (now, then):
        axes.axhline(0, color="black", lw=0.8)
        axes.grid(axis="y", alpha=0.3)


def _view(effects: Floats) -> tuple[float, float]:
    """Zero and the latest effects [3][K], with room for the wider intervals that came before."""
    latest = np.append(effects[-1][np.isfinite(effects[-1])], 0.0)
    room = 0.7 * (float(np.ptp(latest)) or 1.0)
    return float(latest.min()) - room, float(latest.max()) + room
