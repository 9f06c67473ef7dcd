"""The `gapweight` command. Each subcommand imports what it needs only when it runs."""

import atexit
import gc

import typer

from gapweight.cli.analyze import analyze
from gapweight.cli.decide import decide
from gapweight.cli.report import report
from gapweight.cli.serve import serve
from gapweight.cli.simulate import simulate

app = typer.Typer(
    help="Exploration distributions with exact propensities and certificates.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (serve, decide, report, analyze, simulate):
    app.command()(command)


def main() -> None:
    """Run the command, without the garbage collector walking Numba as it loads and as it exits."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(prog_name="gapweight")
