"""From a table to an experiment, or to a refusal that names the row and the cause."""

import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import duckdb
import numpy as np
from numpy.typing import NDArray

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.fields.coded import Labels, read_labels
from gapweight.schemas.table import labels
from gapweight.schemas.table.layout import Layout, folded
from gapweight.schemas.table.scan import LABELS, Groups, Row, Scan, database
from gapweight.schemas.table.sources import Source, open_source, unreadable

E = TypeVar("E")

_HEAD = 50_000  # The rows in which labels are first looked for, to learn their order.
_FEW_PERIODS = 100
_GRAND_TOTAL = re.compile(r"(.* )?(totals?|sum):?")
_MARKED_DIGITS = re.compile(r"[-+]?[0-9.,]+")
_NO_TIME = "{!r:.60} is not a date or a time, so the option `every` cannot cut it"


def read(
    experiment: Callable[..., E],
    table: Any,
    layout: Layout,
    check: Callable[[], None],
) -> E:
    """`experiment` builds and checks the result from its columns."""
    with TemporaryDirectory() as folder, database(Path(folder), check) as db:
        source = open_source(db, table, layout, Path(folder), check)
        try:
            scan, groups = _add_up(db, source, layout)
        except duckdb.InvalidInputException:
            if source.mended is None:
                raise
            scan, groups = _add_up(db, source.mended(), layout)
        try:
            return _build(experiment, scan, groups, check)
        except InvalidRequest as error:
            fault = error.detail[0]
            match fault["loc"][1:]:
                case [str(column), int(index)] if column in groups:
                    raise _at(scan, scan.first_like(groups, index), column, fault["msg"]) from None
            raise


def _add_up(db: duckdb.DuckDBPyConnection, source: Source, layout: Layout) -> tuple[Scan, Groups]:
    """The groups under the decimal mark that reads every number. The likelier is tried first."""
    likely = ",." if source.separator == ";" else ".,"
    scans = [Scan(db, source, layout, mark) for mark in layout.decimal or likely]
    for scan in scans:
        groups = _without_grand_totals(scan.groups())
        if not all(_is_readable(name, column) for name, column in groups.items()):
            continue
        marked = groups["marked"].any() and scan is not scans[-1]
        if marked and scans[-1].first_unreadable(labels=False) is None:
            row = scan.first(scan.marked)
            column = "total" if row and not (row.cells["total"] or "").isdigit() else "squares"
            cause = (
                f"{row and row.cells[column]!r:.60} may have a decimal mark or a thousands "
                "separator; say which mark is decimal with the option `decimal`"
            )
            raise _at(scan, row, column, cause)
        return scan, {name: np.asarray(column) for name, column in groups.items()}
    raise _unreadable(scans)


def _is_readable(name: str, column: NDArray[Any]) -> bool:
    if np.ma.is_masked(column):
        return False
    if column.dtype.kind == "O":
        return all(str(label).strip() for label in set(column.tolist()))
    return name == "sum_of_squares" or bool(np.isfinite(np.asarray(column)).all())


def _without_grand_totals(groups: Groups) -> Groups:
    """Drop rows that are called totals, and that do add up the others, as in a pivot table."""
    called = np.zeros(len(groups["rows"]), bool)
    for column in (groups[name].tolist() for name in LABELS if name in groups):
        if words := {each for each in set(column) if _GRAND_TOTAL.fullmatch(folded(str(each)))}:
            called |= [each in words for each in column]
    if "visitors" not in groups or not called.any() or (~called).sum() < 2:
        return groups
    metric = groups["total" if "total" in groups else "conversions"]
    numbers = np.ma.filled(np.ma.stack([groups["visitors"], metric]), np.nan) * groups["rows"]
    totals, others = numbers[:, called].sum(axis=1), numbers[:, ~called].sum(axis=1)
    if any(np.allclose(totals, levels * others, rtol=1e-4, atol=0) for levels in (1, 2)):
        return {name: column[~called] for name, column in groups.items()}
    return groups


def _unreadable(scans: list[Scan]) -> InvalidRequest:
    """The fault under the decimal mark that reads furthest."""
    found = [(row, scan) for scan in scans if (row := scan.first_unreadable())]
    if not found:
        return unreadable("it holds a label or a number of a type that cannot be used")
    row, scan = max(found, key=lambda each: each[0].number)
    column = row.faults[0]
    cell = (row.cells[column] or "").strip()
    if not cell:
        advice = "fill it in" if column in (*LABELS, "settled") else "write 0 if there was none"
        return _at(scan, row, column, f"the cell is empty; {advice}, or remove the row")
    if column == "period":
        return _at(scan, row, column, _NO_TIME.format(cell))
    cause = f"{cell!r:.60} is not " + ("true or false" if column == "settled" else "a number")
    if _MARKED_DIGITS.fullmatch(cell):
        cause += " in the way of the others; say which mark is decimal with the option `decimal`"
    return _at(scan, row, column, cause)


def _build(
    experiment: Callable[..., E],
    scan: Scan,
    groups: Groups,
    check: Callable[[], None],
) -> E:
    """One row stands for each group while the rules are checked, and then the group's sums."""
    columns: dict[str, Any] = {name: groups[name] for name in scan.cells}
    columns |= {name: _labels(groups, name) for name in LABELS if name in groups}
    if "period" in columns:
        columns["period"] = _periods(scan, groups, columns["period"], check)
    arm = _arms(scan, columns["arm"])
    if (ids := scan.layout.ids) is None:
        _refuse_misspelt(scan, groups, arm, columns.get("period"))
        ids = arm.names or None
    else:  # A file cannot always say whether its ids are numbers.
        by_text = {str(each): each for each in ids}
        arm = labels.renamed(arm, [by_text.get(str(name), name) for name in arm.names], [])
    columns |= {"arm": arm, "ids": ids, "remaining": scan.layout.remaining}
    checked, rows = experiment(**columns), groups["rows"]
    if (rows == 1).all():
        return checked
    columns["visitors"] = rows * columns.get("visitors", 1)
    if "total" in columns:
        squares = rows * groups["squares"] if "squares" in groups else groups["sum_of_squares"]
        return experiment(**columns | {"total": groups["sum"], "squares": squares})
    return experiment(**columns | {"conversions": rows * groups["conversions"]})


def _labels(groups: Groups, column: str) -> Labels:
    try:
        found = read_labels(groups[column])
    except InvalidRequest as error:
        raise error.under(column) from None
    return labels.renamed(found, [labels.tidy(name) for name in found.names], [])


def _arms(scan: Scan, arm: Labels) -> Labels:
    """In order of first appearance, since the first is the control."""
    order = list(map(labels.tidy, scan.first_seen("arm", _HEAD)))
    if len(set(arm.names) - set(order)) > 1:
        order = list(map(labels.tidy, scan.first_seen("arm", None)))
    return labels.renamed(arm, arm.names, order)


def _refuse_misspelt(scan: Scan, groups: Groups, arm: Labels, period: Labels | None) -> None:
    if (twins := labels.misspelt(arm, period)) is not None:
        first, second = (arm.names[code] for code in twins)
        cause = (
            f"{second!r:.60} looks like another spelling of {first!r:.60}; "
            "spell them alike or, if they are two arms, list all the arms in `ids`"
        )
        row = scan.first_like(groups, int(np.argmax(arm.codes == twins[1])), "arm")
        raise _at(scan, row, "arm", cause)


def _periods(scan: Scan, groups: Groups, period: Labels, check: Callable[[], None]) -> Labels:
    """In order of time where they are times, and otherwise as far as the first rows show it."""
    every, names = scan.layout.every, period.names
    fine = "visitors" not in groups and len(names) > max(groups["rows"].sum() / 2, _FEW_PERIODS)
    if every is None and fine and ":" in str(names[0]):
        cause = (
            "most visitors have a period to themselves, and arms are compared only within a "
            "period; cut the timestamps to the hour or the day with the option `every`"
        )
        raise InvalidRequest.at(("period",), cause)
    times = labels.instants(names, every is not None, check)
    if not isinstance(times, int):
        return labels.in_time_order(period, times, every)
    if every is not None:
        row = scan.first_like(groups, int(np.argmax(period.codes == times)), "period")
        raise _at(scan, row, "period", _NO_TIME.format(row and row.cells["period"]))
    seen = map(labels.tidy, scan.first_seen("period", _HEAD))
    return labels.renamed(period, names, [*seen, *sorted(names, key=lambda name: len(str(name)))])


def _at(scan: Scan, row: Row | None, column: str, cause: str) -> InvalidRequest:
    place = "" if row is None else f"{scan.source.row_name(row.number)}: "
    return InvalidRequest.at((column,), place + cause)
