"""`Experiment.from_table`."""

from collections.abc import Callable
from typing import Any, Literal, Never, Self

from gapweight.schemas.fields.ids import Id


class FromTable:
    """Gives an experiment's class a constructor that reads a table."""

    @classmethod
    def from_table(
        cls,
        table: Any,
        *,
        period: str | None = None,
        arm: str | None = None,
        visitors: str | None = None,
        conversions: str | None = None,
        total: str | None = None,
        squares: str | None = None,
        settled: str | None = None,
        every: Literal["hour", "day"] | None = None,
        decimal: Literal[".", ","] | None = None,
        encoding: str | None = None,
        ids: list[Id] | None = None,
        remaining: float | None = None,
        check: Callable[[], None] = lambda: None,
        **unknown: Never,
    ) -> Self:
        """An experiment from totals, or from a row for each visitor.

        Each column is found under its own name, in any letter case. Give another heading for it,
        or `""` to do without it.

        Args:
            table: A data frame of any library that Narwhals knows, or the path of a file: Parquet
                if its name ends in `.parquet` or `.pq`, and otherwise CSV, which may be `.gz`.
            period: The heading of the periods, or of timestamps to cut with `every`.
            arm: The heading of the arms' ids. From CSV they are text.
            visitors: The heading of the counts of visitors. Without it, each row is one.
            conversions: The heading of the counts of conversions, or of true and false.
            total: The heading of any other metric.
            squares: The heading of that metric's sums of squares.
            settled: The heading that says whether a row's conversion window has closed.
            every: Cut timestamps to the hour or the day. Those with a zone are taken in UTC.
            decimal: The decimal mark, for a file whose numbers leave it in doubt.
            encoding: The encoding of a CSV file that is not UTF-8, such as `cp1252` or `utf-16`.
            ids: The arms in the reply's order, with any that have no rows yet.
            remaining: About how many visitors are still to come.
            check: Called often while reading. It raises to give up, as `Deadline.check` does.
            unknown: Refused.

        Raises:
            InvalidRequest: The table is wrong. The message names the row and the cause.
            OSError: The file cannot be opened.
        """
        from gapweight.schemas.table.layout import Layout
        from gapweight.schemas.table.reader import read

        layout = Layout(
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
            ids=ids,
            remaining=remaining,
            **unknown,
        )
        return read(cls, table, layout, check)
