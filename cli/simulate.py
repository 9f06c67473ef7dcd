"""`gapweight simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gapweight.cli.documents import read_request, refusals
from gapweight.cli.plots import plottable

if TYPE_CHECKING:
    from gapweight.client.simulation.catalogue import Maker
    from gapweight.client.simulation.run import Regret

_PROBLEM = (
    "bernoulli, revenue, contextual, finite, riverswim, deepsea or random-mdp. "
    "Or a request file, whose model is taken as the truth."
)


def simulate(
    problem: Annotated[str, typer.Argument(help=_PROBLEM)] = "bernoulli",
    rounds: Annotated[int, typer.Option(min=1, max=10**9, help="Decisions in each run.")] = 1000,
    runs: Annotated[int, typer.Option(min=1, max=10**5, help="Independent runs.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Fixes every draw.")] = 0,
    gamma: Annotated[float | None, typer.Option(help="A fixed γ, not the learner's own.")] = None,
    noise: Annotated[
        float | None, typer.Option(min=0, help="The standard deviation of a file's rewards.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(callback=plottable, help="Draw the regret: .png, .svg or .pdf.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Run a learner on a problem whose truth is known, and show its regret."""
    from rich.console import Console
    from rich.progress import Progress

    from gapweight.client.simulation import run

    with refusals():
        make, options = _problem(problem, noise)
        if gamma is not None:
            options |= {"gamma": gamma, "regret_budget": None}
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            task = progress.add_task("Simulating", total=rounds * runs)
            regret = run.simulate(
                make, rounds, runs, seed, lambda done: progress.advance(task, done), **options
            )
        (_print_json if as_json else _print_table)(regret)
        if plot is not None:
            run.plot(regret, plot)


def _problem(name: str, noise: float | None) -> tuple["Maker", dict[str, Any]]:
    """The problem, and the options that its file sets for the learner."""
    from gapweight.client.simulation.catalogue import BUILT_IN, from_query
    from gapweight.schemas.limits import DEFAULT_LIMITS
    from gapweight.schemas.parse import parse
    from gapweight.schemas.request import DecideRequest

    if name in BUILT_IN:
        if noise is not None:
            raise typer.BadParameter("applies only to a file", param_hint="--noise")
        return BUILT_IN[name], {}
    if name != "-" and not Path(name).exists():
        raise typer.BadParameter(f"must be a file, or one of {', '.join(BUILT_IN)}")
    document = read_request(Path(name))
    fields = document if isinstance(document, dict) else {}
    scaled = fields.get("gamma") is not None or fields.get("regret_budget") is not None
    scaled |= fields.get("strategy") == "stepwise"
    complete = document if scaled or not fields else fields | {"gamma": 1.0}
    job = parse(DecideRequest, complete, DEFAULT_LIMITS)
    query = job.query
    if query.slots is not None:
        raise typer.BadParameter("a file with `slots` cannot be simulated")
    options = {
        name: fields.get(name) for name in ("gamma", "regret_budget", "guardrails", "solver")
    }
    if query.model.kind == "tabular_mdp" or query.chosen_strategy != query.model.strategies[0]:
        options["strategy"] = query.strategy
    return from_query(query, job.scope, noise), options


def _print_json(regret: "Regret") -> None:
    from gapweight.schemas import wire

    document = {
        "rounds": regret.rounds,
        "mean": regret.mean,
        "standard_error": regret.standard_error,
        "percentile_95": regret.percentile(95),
        "random_play": regret.uniform,
    }
    typer.echo(wire.dumps(document))


def _print_table(regret: "Regret") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for heading in ("Round", "Mean regret", "Standard error", "95th percentile", "Random play"):
        table.add_column(heading, justify="right")
    columns = regret.mean, regret.standard_error, regret.percentile(95), regret.uniform
    for point in sorted({(len(regret.rounds) * tenth - 1) // 10 for tenth in range(1, 11)}):
        table.add_row(f"{regret.rounds[point]:,}", *(_figure(each[point]) for each in columns))
    Console().print(table)


def _figure(number: float) -> str:
    return "-" if number != number else f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
