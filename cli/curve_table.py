"""An analysis as a table, for a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from gapweight.schemas.reply import Analysis


def print_curve(analysis: Analysis) -> None:
    console = Console(highlight=False, markup=False)
    console.print(_table(analysis))
    if analysis.best_gamma is not None:
        console.print(
            f"Best gamma: {analysis.best_gamma:g}, "
            f"with a regret estimate of {analysis.regret_estimate:.4g}."
        )
    if (bound := analysis.lower_bound) is not None:
        console.print(
            f"Lower bound on regret: {bound.value:.4g}, at gamma {bound.gamma:g}. It {bound.note}."
        )


def _table(analysis: Analysis) -> Table:
    """The certificate's own γ gets a column only where it is not the γ asked for."""
    rescaled = any(point.certificate_gamma != point.gamma for point in analysis.curve)
    table = Table(box=box.SIMPLE_HEAD)
    for heading in ("gamma", "expected gap", "certificate", *["holds at gamma"] * rescaled):
        table.add_column(heading, justify="right", overflow="fold")
    for point in analysis.curve:
        value = "none" if point.value is None else f"{point.value:.4g}"
        cells = [f"{point.gamma:g}", f"{point.expected_gap:.4g}", value]
        if rescaled:
            cells.append(f"{point.certificate_gamma:.4g}")
        table.add_row(*cells, style="bold" if point.gamma == analysis.best_gamma else None)
    return table
