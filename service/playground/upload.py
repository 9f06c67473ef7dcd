"""A file or pasted cells, as the totals of each period and arm.

The reply says which heading was taken for which column, so that the page can show that choice and
let the user change it. A table that cannot be read so is no refusal: its reply has a `fault`.
"""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from gapweight import Deadline
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.strict import Strict
from gapweight.schemas.kinds.experiment import Experiment
from gapweight.schemas.limits import Cost
from gapweight.schemas.table.layout import Layout, folded

MOST_CHARACTERS = 50_000_000
MOST_ROWS = 20_000
"""In the reply, once rows are added up."""

_START_WORK, _WORK_PER_CHARACTER = 1e8, 100
_START_MEMORY, _MEMORY_PER_CHARACTER = 1e8, 10

_ROOM_PER_BYTE = 4  # For the file and a tidied copy, and for another upload at the same time.
_ENOUGH_AN_HOUR = 20  # Visitors an arm. With fewer, many hours would have no arm to compare.

_TIMESTAMPS = r"(.* )?(time|datetime|timestamp|ts)|.* at"
_OTHER_NAMES = {
    # The time of the outcome is no period, as it depends on the arm.
    "period": rf"(?!.*(conver|purchas|order|click))((.* )?(date|day|hour|week)|{_TIMESTAMPS})",
    "arm": r"(test |experiment )?(variant|variation|group|treatment|version|bucket)( name| id)?",
    "visitors": r"(unique |total )?(visitors|users|visits|sessions|views|impressions|exposures)|n",
    "conversions": r"(is |has )?converted|conversion|orders|purchases?|purchased|clicks|clicked",
    "total": r"revenue|spend|amount|value|cost|sales",
    "squares": r"sum of squares",
    "settled": r"is settled",
}


class Upload(Strict):
    """The text of a table, and how to read it."""

    text: Annotated[str, Field(max_length=MOST_CHARACTERS)]
    layout: Layout | None = None
    """By default, the columns are told by their headings."""

    def cost(self) -> Cost:
        size = len(self.text)
        work = _START_WORK + _WORK_PER_CHARACTER * size
        return Cost(work, _START_MEMORY + _MEMORY_PER_CHARACTER * size, 6 * MOST_ROWS)


def answer_upload(upload: Upload, deadline: Deadline) -> dict[str, Any]:
    """The `headings`, the `layout` used, and either the `table` or a `fault`."""
    from gapweight.schemas.table.sources import find_header  # It loads DuckDB.

    headings: list[str] = []
    layout = upload.layout or Layout()
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        try:
            _write(path, upload.text.encode())
            headings = find_header(path, layout)[0]
            layout = upload.layout or _likely_layout(headings)
            if upload.layout is None and layout.period:
                layout, table = _best_cut(path, layout, deadline)
            else:
                table = _read(path, layout, deadline)
            outcome: dict[str, Any] = {"table": table}
        except InvalidRequest as error:
            outcome = {"fault": error.detail[0]}
    return {"headings": headings, "layout": layout.model_dump(), **outcome}


def _write(path: Path, content: bytes) -> None:
    """A container's temporary folder is small, and also holds the metrics, so it may not fill."""
    if _ROOM_PER_BYTE * len(content) > shutil.disk_usage(path.parent).free:
        message = "is too large for the service's temporary folder; run `gapweight report` on it"
        raise InvalidRequest.at(("table",), message, "limit_exceeded")
    path.write_bytes(content)


def _likely_layout(headings: list[str]) -> Layout:
    """For each column, the heading of its own name, or else the only one of a usual name."""
    found: dict[str, Any] = {}
    for column, others in _OTHER_NAMES.items():
        for pattern in (column, others):
            matches = [each for each in headings if re.fullmatch(pattern, _words(each))]
            if len(matches) == 1:
                found.setdefault(column, matches[0])
    if "conversions" in found:
        found |= {"total": "", "squares": ""}
    return Layout(**found)


def _best_cut(path: Path, layout: Layout, deadline: Deadline) -> tuple[Layout, dict[str, Any]]:
    """Timestamps are cut to the hour, as a split may jump within a day, unless hours are thin."""
    timed = re.fullmatch(_TIMESTAMPS, _words(layout.period or "")) and not layout.visitors
    refusals = []
    for every in ("hour", "day", None) if timed else (None, "hour", "day"):
        cut = layout.model_copy(update={"every": every})
        try:
            table = _read(path, cut, deadline)
        except InvalidRequest as error:
            if error.detail[0]["loc"][1] not in ("period", "table"):
                raise
            refusals.append(error)
            continue
        if every != "hour" or table["visitors"].mean() >= _ENOUGH_AN_HOUR:
            return cut, table
    raise refusals[0]


def _read(path: Path, layout: Layout, deadline: Deadline) -> dict[str, Any]:
    return _totals(Experiment.from_table(path, check=deadline.check, **layout.model_dump()))


def _words(heading: str) -> str:
    return re.sub(r"[\s_-]+", " ", folded(heading))


def _totals(experiment: Experiment) -> dict[str, Any]:
    """Its columns, with one row for each period, arm and value of `settled`, in that order."""
    rows = len(experiment.arm)
    labels = {name: each for name in ("period", "arm") if (each := getattr(experiment, name))}
    keys = {name: each.codes for name, each in labels.items()}
    if experiment.settled is not None:
        keys["settled"] = experiment.settled
    if not rows:
        raise InvalidRequest.at(("table",), "has no rows under its headings")
    distinct, places = np.unique(np.stack([*keys.values()]), axis=1, return_inverse=True)
    if distinct.shape[1] > MOST_ROWS:
        message = (
            f"has {distinct.shape[1]:,} pairs of period and arm, and the playground shows "
            f"{MOST_ROWS:,}; cut the periods to the day with the option `every`"
        )
        raise InvalidRequest.at(("table",), message, "limit_exceeded")
    table: dict[str, Any] = {
        name: [labels[name].names[code] for code in codes] if name in labels else codes > 0
        for name, codes in zip(keys, distinct, strict=True)
    }
    amounts = {"visitors": np.ones(rows) if experiment.visitors is None else experiment.visitors}
    if (total := experiment.total) is not None:
        squares = total**2 if experiment.squares is None else experiment.squares
        amounts |= {"total": total, "squares": squares}
    elif experiment.conversions is not None:
        amounts["conversions"] = experiment.conversions
    return table | {name: np.bincount(places, each) for name, each in amounts.items()}
