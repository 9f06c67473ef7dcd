"""`gapweight analyze`."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from gapweight.cli.documents import read_request, refusals

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def _plottable(path: Path | None) -> Path | None:
    """Refuse a plot that cannot be made, before any time goes into solving."""
    if path is None:
        return None
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise typer.BadParameter(f"the name must end in one of {', '.join(PLOT_SUFFIXES)}")
    if not path.parent.is_dir():
        raise typer.BadParameter("its folder does not exist")
    if find_spec("matplotlib") is None:
        raise typer.BadParameter(
            'needs matplotlib: run `pip install matplotlib`, or `pip install ".[plot]"` in a clone'
        )
    return path


def analyze(
    file: Annotated[Path, typer.Argument(help="The body of a POST /analyze, or - for stdin.")],
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT.png", callback=_plottable, help="Also draw the curve, as PNG, SVG or PDF."
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the service's reply, as when piped.")
    ] = False,
) -> None:
    """Show what exploring costs, and its certificate, across values of gamma."""
    from gapweight.curves import answer_analysis
    from gapweight.schemas import wire
    from gapweight.schemas.limits import DEFAULT_LIMITS
    from gapweight.schemas.parse import parse
    from gapweight.schemas.reply import Analysis
    from gapweight.schemas.request import AnalyzeRequest
    from gapweight.solvers.deadline import Deadline

    with refusals():
        job = parse(AnalyzeRequest, read_request(file), DEFAULT_LIMITS)
        reply = answer_analysis(job, Deadline())
        if plot is not None:
            from gapweight.cli.curve_plot import curve_figure

            curve_figure(Analysis.model_validate(reply)).savefig(plot, dpi=150)
    if as_json or not sys.stdout.isatty():
        typer.echo(wire.dumps(reply))
    else:
        from gapweight.cli.curve_table import print_curve

        print_curve(Analysis.model_validate(reply))
