"""The options that `decide` and `report` share: how to read a table, and which way is better."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def _heading(meaning: str) -> Any:
    return typer.Option(metavar="HEADING", help=f"The column of {meaning}.")


File = Annotated[
    Path,
    typer.Argument(help="A table as CSV or Parquet, or the body of a request. - is stdin."),
]
Period = Annotated[str | None, _heading("periods, or of timestamps to cut with --every")]
Arm = Annotated[str | None, _heading("the arms' ids")]
Visitors = Annotated[str | None, _heading("visitors. Without one, each row is a visitor")]
Conversions = Annotated[str | None, _heading("conversions")]
Total = Annotated[str | None, _heading("any other metric, such as revenue")]
Squares = Annotated[str | None, _heading("that metric's sums of squares")]
Settled = Annotated[str | None, _heading("true or false: whether a row's conversions are all in")]
Every = Annotated[
    Literal["hour", "day"] | None, typer.Option(help="Cut timestamps to the hour or the day.")
]
Decimal = Annotated[
    Literal[".", ","] | None, typer.Option(help="The decimal mark, if the file leaves it in doubt.")
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="For a CSV file that is not UTF-8, as cp1252.")
]
Ids = Annotated[
    list[str] | None,
    typer.Option(metavar="ID,...", help="The arms in order, with any that have no rows yet."),
]
Excluded = Annotated[
    list[str] | None, typer.Option(metavar="ID,...", help="Arms that are out of the running.")
]
Objective = Annotated[
    Literal["maximize", "minimize"] | None, typer.Option(help="minimize, for costs.")
]
