"""`gapweight serve`."""

import sys
from typing import Annotated, Any

import typer

_GREETING = """\
Gapweight is serving on {url}
Open it for the playground, or {url}/docs for the API. Ctrl-C stops it.
The first start compiles the solvers in the background, so the first requests take a few seconds.
"""


def serve(
    host: Annotated[str | None, typer.Option(help="Address to bind. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="0 picks a free one. Default: 8000.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes. Default: 1.")] = None,
    deadline: Annotated[
        float | None, typer.Option(help="Seconds that a request may take. Default: 60.")
    ] = None,
    warm: Annotated[
        str | None,
        typer.Option(help="Kinds to load before reporting ready: all (the default), none, or a,b."),
    ] = None,
) -> None:
    """Run the HTTP service.

    A flag overrides its GAPWEIGHT_* variable. The API key and the limits are set by variables
    alone: docs/operations.md lists them.
    """
    from pydantic import ValidationError

    from gapweight.service.process.supervisor import listen, supervise, url_of
    from gapweight.service.settings import Settings

    flags = {"host": host, "port": port, "workers": workers, "deadline": deadline, "warm": warm}
    given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    try:
        settings = Settings(**given)
    except ValidationError as error:
        for fault in error.errors():
            source = "".join(
                f"--{name}: " if name in given else f"GAPWEIGHT_{name}: ".upper()
                for name in fault["loc"][:1]
            )
            typer.echo(f"Error: {source}{fault['msg'].removeprefix('Value error, ')}", err=True)
        raise typer.Exit(2) from None
    try:
        listener = listen(settings)
    except OSError as error:
        typer.echo(f"Error: cannot listen on {settings.host}:{settings.port}: {error}", err=True)
        raise typer.Exit(1) from None
    if sys.stdout.isatty():
        typer.echo(_GREETING.format(url=url_of(listener)))
    raise typer.Exit(0 if supervise(settings, listener) else 1)
