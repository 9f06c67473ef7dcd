"""`gapweight decide`."""

from pathlib import Path
from typing import Annotated

import typer

from gapweight.cli.documents import read_request, refusals


def decide(
    file: Annotated[Path, typer.Argument(help="The body of a POST /decide, or - for stdin.")],
) -> None:
    """Answer a request file, and print the service's reply."""
    from gapweight.answers import answer
    from gapweight.schemas import wire
    from gapweight.schemas.limits import DEFAULT_LIMITS
    from gapweight.schemas.parse import parse
    from gapweight.schemas.request import DecideRequest
    from gapweight.solvers.deadline import Deadline

    with refusals():
        job = parse(DecideRequest, read_request(file), DEFAULT_LIMITS)
        reply = answer(job, Deadline())
    typer.echo(wire.dumps(reply))
