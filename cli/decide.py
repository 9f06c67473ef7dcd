"""`gapweight decide`."""

from typing import Annotated

import typer

from gapweight.cli import options
from gapweight.cli.documents import as_ids, given, listed, read_request_or_table, refusals


def decide(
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
    remaining: Annotated[
        float | None, typer.Option(help="About how many visitors are still to come.")
    ] = None,
    strategy: Annotated[
        str | None,
        typer.Option(help="For a table, dec (least regret) or identify (soonest winner)."),
    ] = None,
    objective: options.Objective = None,
    excluded: options.Excluded = None,
    floor: Annotated[
        list[str] | None,
        typer.Option(metavar="P|ID=P,...", help="The least share of each arm, or of those named."),
    ] = None,
    cap: Annotated[
        list[str] | None,
        typer.Option(metavar="P|ID=P,...", help="The most share of each arm, or of those named."),
    ] = None,
    regret_budget: Annotated[
        float | None, typer.Option(help="The most that exploring may cost, for each visitor.")
    ] = None,
    gamma: Annotated[float | None, typer.Option(help="A fixed γ. Larger explores less.")] = None,
    slots: Annotated[int | None, typer.Option(help="Draw this many distinct arms.")] = None,
    key: Annotated[str | None, typer.Option(help="Fixes the draw.")] = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="Optional outputs, as intervals.")
    ] = None,
) -> None:
    """Print the next split for a table of results, or the reply to a request, as JSON."""
    from gapweight.answers import answer
    from gapweight.schemas import wire
    from gapweight.schemas.limits import DEFAULT_LIMITS
    from gapweight.schemas.parse import parse
    from gapweight.schemas.request import DecideRequest
    from gapweight.solvers.deadline import Deadline

    with refusals():
        bounds = given(floor=_bound(listed(floor), "--floor"), cap=_bound(listed(cap), "--cap"))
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
            remaining=remaining,
        )
        document |= given(strategy=strategy, objective=objective, slots=slots, key=key)
        document |= given(include=listed(include))
        if gamma is not None or regret_budget is not None:
            document |= {"gamma": gamma, "regret_budget": regret_budget}
        bounds |= given(excluded=as_ids(listed(excluded), document.get("model")))
        if bounds and isinstance(stated := document.get("guardrails") or {}, dict):
            document["guardrails"] = stated | bounds
        reply = answer(parse(DecideRequest, document, DEFAULT_LIMITS), Deadline())
    typer.echo(wire.dumps(reply))


def _bound(items: list[str] | None, option: str) -> float | dict[str, float] | None:
    if items is None:
        return None
    try:
        if len(items) == 1 and "=" not in items[0]:
            return float(items[0])
        return {arm: float(share) for arm, share in (item.rsplit("=", 1) for item in items)}
    except ValueError:
        message = "must be one probability, such as 0.05, or pairs such as blue=0.05"
        raise typer.BadParameter(message, param_hint=option) from None
