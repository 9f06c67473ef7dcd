"""Which heading of a table is which column of an experiment."""

import re
import unicodedata
from typing import Literal, Self

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.ids import DistinctIds
from gapweight.schemas.fields.strict import NonNegative, Strict

COLUMNS = ("period", "arm", "visitors", "conversions", "total", "squares", "settled")

_TIME = re.compile(r"(\b|_)(date|day|hour|week|month|time|datetime|timestamp|ts|dt)(\b|_)|_at$")
_HEADINGS_SHOWN = 20


class MissingColumn(InvalidRequest):
    """No heading, or more than one, could be `column`. The caller can choose from `headings`."""

    column: str
    headings: list[str]

    @classmethod
    def among(cls, headings: list[str], column: str, cause: str) -> Self:
        shown = ", ".join(f"{each!r:.60}" for each in headings[:_HEADINGS_SHOWN] if each)
        more = ", …" * (len(headings) > _HEADINGS_SHOWN)
        error = cls.at((column,), f"{cause}; the headings are {shown}{more}", "missing")
        error.column, error.headings = column, headings
        return error


def folded(text: str) -> str:
    """Text without what people vary freely: letter case, width and the spaces around it."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


class Layout(Strict):
    """The options of `Experiment.from_table`, which describes them."""

    period: str | None = None
    arm: str | None = None
    visitors: str | None = None
    conversions: str | None = None
    total: str | None = None
    squares: str | None = None
    settled: str | None = None
    every: Literal["hour", "day"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    ids: DistinctIds | None = None
    remaining: NonNegative | None = None

    def sought(self) -> dict[str, str]:
        """The heading to look for, by column. Naming one metric sets the other aside."""
        named = {column: getattr(self, column) for column in COLUMNS}
        aside = ["conversions"] * bool(self.total) + ["total", "squares"] * bool(self.conversions)
        taken = {folded(heading) for heading in named.values() if heading}
        return {
            column: heading or column
            for column, heading in named.items()
            if heading or not (heading == "" or column in aside or column in taken)
        }

    def positions(self, headings: list[str]) -> dict[str, int]:
        """Where each column that the table has is, among its `headings`."""
        found: dict[str, int] = {}
        for column, sought in self.sought().items():
            places = [i for i, each in enumerate(headings) if folded(each) == folded(sought)]
            if len(places) > 1 and headings.count(sought) == 1 and getattr(self, column):
                places = [headings.index(sought)]
            if len(places) > 1:
                cause = f"{len(places)} columns are headed {sought!r:.60}, so rename the others"
                raise MissingColumn.among(headings, column, cause)
            if places:
                found[column] = places[0]
            elif getattr(self, column):
                raise MissingColumn.among(headings, column, f"no column is headed {sought!r:.60}")
        self._check(found, headings)
        return found

    def _check(self, found: dict[str, int], headings: list[str]) -> None:
        missing = "this column is missing, so name its heading with the option `{}`".format
        if "arm" not in found:
            raise MissingColumn.among(headings, "arm", missing("arm"))
        if "conversions" not in found and "total" not in found:
            cause = missing("conversions") + ", or that of another metric with `total`"
            raise MissingColumn.among(headings, "conversions", cause)
        if "conversions" in found and "total" in found:
            cause = "there are two metrics, so name one with the option `conversions` or `total`"
            raise MissingColumn.among(headings, "conversions", cause)
        if "period" in found:
            return
        if self.every is not None:
            raise MissingColumn.among(headings, "period", missing("period"))
        unused = (each for i, each in enumerate(headings) if i not in found.values())
        times = [each for each in unused if _TIME.search(folded(each))]
        if times and self.period is None:  # Pooling them unasked would compare different times.
            cause = (
                f"this column is missing, but {times[0]!r:.60} looks like one, so name it with "
                "the option `period`, or set that to '' to pool all the rows"
            )
            raise MissingColumn.among(headings, "period", cause)
