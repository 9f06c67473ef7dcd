"""`gapweight report`."""

from pathlib import Path
from typing import Annotated

import typer

from gapweight.cli import options
from gapweight.cli.documents import as_ids, given, listed, read_request_or_table, refusals
from gapweight.cli.plots import plottable


def report(
    file: options.File,
    period: options.Period = None,
    arm: options.Arm = None,
    visitors: options.Visitors = None,
    conversions: options.Conversions = None,
    total: options.Total = None,
    squares: options.Squares = None,
    settled: options.Settled = None,
    every: options.Every = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    ids: options.Ids = None,
    control: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The arm to compare with. By default the first."),
    ] = None,
    confidence: Annotated[float | None, typer.Option(help="0.95 by default.")] = None,
    objective: options.Objective = None,
    excluded: options.Excluded = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT.png",
            callback=plottable,
            help="Also draw the lifts and how they narrowed, as PNG, SVG or PDF.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the service's reply.")] = False,
) -> None:
    """Show who leads an experiment, by how much, and whether it can stop."""
    from gapweight.reporting import answer_report, history
    from gapweight.schemas import wire
    from gapweight.schemas.limits import DEFAULT_LIMITS
    from gapweight.schemas.parse import parse
    from gapweight.schemas.report import Report, ReportRequest
    from gapweight.solvers.deadline import Deadline

    with refusals():
        document = read_request_or_table(
            file,
            period=period,
            arm=arm,
            visitors=visitors,
            conversions=conversions,
            total=total,
            squares=squares,
            settled=settled,
            every=every,
            decimal=decimal,
            encoding=encoding,
            ids=listed(ids),
        )
        model = document.get("model")
        for chosen in as_ids([] if control is None else [control], model) or ():
            document["control"] = chosen
        document |= given(confidence=confidence, objective=objective)
        document |= given(excluded=as_ids(listed(excluded), model))
        job = parse(ReportRequest, document, DEFAULT_LIMITS)
        reply = answer_report(job, Deadline())
        if plot is not None:
            from gapweight.cli.report_plot import save_report

            save_report(Report.model_validate(reply), history(job.query), plot)
    if as_json:
        typer.echo(wire.dumps(reply))
    else:
        from gapweight.cli.report_table import print_report

        print_report(Report.model_validate(reply))
