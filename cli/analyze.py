"""`gapweight analyze`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gapweight.cli.documents import read_request, refusals
from gapweight.cli.plots import plottable


def analyze(
    file: Annotated[Path, typer.Argument(help="The body of a POST /analyze, or - for stdin.")],
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT.png", callback=plottable, help="Also draw the curve, as PNG, SVG or PDF."
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the service's reply, as when piped.")
    ] = False,
) -> None:
    """Show what exploring costs, and its certificate, across values of gamma."""
    from gapweight.analysis import answer_analysis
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
