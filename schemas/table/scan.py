"""The queries over a table's rows. DuckDB adds them up, and only what differs reaches Python."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
from numpy.typing import NDArray

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.table import spellings
from gapweight.schemas.table.layout import Layout
from gapweight.schemas.table.sources import Source, unreadable

LABELS = ("period", "arm")
MOST_GROUPS = 2_000_000

Groups = dict[str, NDArray[Any]]
"""Sets of rows that are alike. By column, what the rows hold, masked where that is unreadable;
`rows`, how many they are; `marked`, as in `Scan`; and a `total`'s `sum` and `sum_of_squares`."""

_MEMORY, _THREADS = "600MB", 8
_POLL = 0.05  # Seconds between calls of `check`.
_TEXT = ("varchar", "enum", "uuid", "blob")
_FRACTIONS = ("float", "double", "decimal")
_TIMES = ("date", "time")  # How the names of those types begin.


class Row(NamedTuple):
    number: int
    """From 1, among the rows that DuckDB reads."""
    cells: dict[str, str | None]
    """By column, as the table has them."""
    faults: list[str]
    """The columns that cannot be read."""


@contextmanager
def database(scratch: Path, check: Callable[[], None]) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database in memory. It fetches nothing, and stops once `check` raises."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "disabled_optimizers": "common_subexpressions",  # It would run slow cases on every row.
        "memory_limit": _MEMORY,
        "threads": min(os.cpu_count() or 1, _THREADS),
        "temp_directory": str(scratch),
    }
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_POLL):
            try:
                check()
            except Exception:
                db.interrupt()

    with duckdb.connect(config=settings) as db:
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield db
        except duckdb.Error as error:
            check()
            raise unreadable(f"{str(error).splitlines()[0]!r:.200}") from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # What DuckDB makes of Ctrl-C.
                raise KeyboardInterrupt from None
            raise
        finally:
            done.set()
            watcher.join()


class Scan:
    """A source's rows as an experiment's columns, with `decimal` as the decimal mark."""

    def __init__(
        self, db: duckdb.DuckDBPyConnection, source: Source, layout: Layout, decimal: str
    ) -> None:
        self.db, self.source, self.layout, self.decimal = db, source, layout, decimal
        positions = layout.positions(source.headings)
        self.cells = {column: f"c{position}" for column, position in positions.items()}
        self.values = {column: self._value(column) for column in positions}
        values = ", ".join(f"{sql} AS {column}" for column, sql in self.values.items())
        blank = " AND ".join(map(spellings.is_blank, self.cells.values()))
        metric = "total" if "total" in self.values else "conversions"
        self._rows = f"""(SELECT *, CASE WHEN {metric} IS NULL THEN {blank} ELSE false END AS empty
            FROM (SELECT *, {values} FROM {source.sql})) AS cells"""
        amounts = [each for each in ("total", "squares") if each in self.cells]
        marks = [
            f"contains({self.cells[column]}::VARCHAR, '{mark}')"
            for column in filter(self.is_text, amounts)
            for mark in ("," if self._is_plain() else ".,")
        ]
        self.marked = " OR ".join(marks) or "false"
        """SQL that is true of a row whose amounts may read otherwise under the other mark."""

    def groups(self) -> Groups:
        """One pass, on every core. Rows stay apart wherever a rule could tell them apart."""
        kept = [column for column in self.values if column != "total" or "squares" in self.values]
        keys = [f"cells.{column}" for column in kept]
        outputs = [f"{self._output(column)} AS {column}" for column in kept]
        if "total" in self.values:
            outputs += [
                "sum(cells.total) AS sum",
                "sum(cells.total * cells.total) AS sum_of_squares",
            ]
        if "total" in self.values and "total" not in kept:
            keys.append("cells.total < 0")
            outputs.append("min(cells.total) AS total")
        found = self.db.execute(
            f"""FROM (SELECT {", ".join(outputs)}, count(*) AS rows, empty,
                    bool_or({self.marked}) AS marked FROM {self._rows}
                GROUP BY {", ".join(keys)}, empty LIMIT {MOST_GROUPS + 1}) ORDER BY ALL"""
        ).fetchnumpy()
        if len(found["rows"]) > MOST_GROUPS:
            message = (
                f"has over {MOST_GROUPS:,} different rows, the limit once like rows are added up; "
                "cut timestamps to the hour or the day with the option `every`"
            )
            raise InvalidRequest.at(("table",), message, "limit_exceeded")
        filled = ~np.asarray(found.pop("empty"))
        return {name: np.asanyarray(column)[filled] for name, column in found.items()}

    def first_seen(self, column: str, rows: int | None) -> list[Any]:
        """A label's values, in order, within so many rows. Numbering rows takes a single core."""
        limit = "" if rows is None else f"LIMIT {rows}"
        found = self.db.execute(
            f"""SELECT {self._output(column)} FROM (
                SELECT {self.values[column]} AS {column}, row_number() OVER () AS number
                FROM (FROM {self.source.sql} {limit})) AS cells
            WHERE cells.{column} IS NOT NULL GROUP BY cells.{column} ORDER BY min(number)"""
        )
        return [label for (label,) in found.fetchall()]

    def first_unreadable(self, labels: bool = True) -> Row | None:
        faults = (sql for column, sql in self._faults().items() if labels or column not in LABELS)
        return self.first(" OR ".join(faults))

    def first_like(self, groups: Groups, index: int, *columns: str) -> Row | None:
        """The first row that matches a group in these columns, or by default in all."""
        columns = columns or tuple(self.values)
        alike = " AND ".join(f"{self._output(column)} = ?" for column in columns)
        return self.first(alike, [groups[column].item(index) for column in columns])

    def first(self, condition: str, parameters: list[Any] | None = None) -> Row | None:
        faults = self._faults()
        texts = ", ".join(f"{cell}::VARCHAR" for cell in self.cells.values())
        found = self.db.execute(
            f"""SELECT number, [{texts}], [{", ".join(faults.values())}]
            FROM (SELECT *, row_number() OVER () AS number FROM {self._rows}) AS cells
            WHERE NOT empty AND ({condition}) LIMIT 1""",
            parameters,
        ).fetchone()
        if found is None:
            return None
        wrong = [name for name, is_wrong in zip(faults, found[2], strict=True) if is_wrong]
        return Row(found[0], dict(zip(self.cells, found[1], strict=True)), wrong)

    def is_text(self, column: str) -> bool:
        return self.source.types[self.cells[column]] in _TEXT

    def _is_plain(self) -> bool:
        """Between commas, as programs write tables, a point in a number is decimal."""
        return self.source.separator == "," and self.decimal == "."

    def _is_time(self, column: str) -> bool:
        return self.source.types[self.cells[column]].startswith(_TIMES)

    def _faults(self) -> dict[str, str]:
        number = "coalesce(NOT isfinite({}), true)".format
        return {
            each: (spellings.is_blank if each in LABELS else number)(each) for each in self.cells
        }

    def _value(self, column: str) -> str:
        cell = self.cells[column] + "::VARCHAR" * self.is_text(column)
        if column == "period" and self.layout.every is not None:
            if self._is_time(column):
                return f"date_trunc('hour', {cell})"
            return spellings.hour_of_text(f"{cell}::VARCHAR")
        if column in LABELS:
            return cell
        if not self.is_text(column):
            return f"TRY_CAST({cell} AS DOUBLE)"
        if column in ("total", "squares"):
            return spellings.number(cell, self.decimal)
        return spellings.count(cell, self.decimal, self._is_plain() or bool(self.layout.decimal))

    def _output(self, column: str) -> str:
        """A label keeps a numeric type, which tells 1 from "1". Any other becomes text."""
        kind = self.source.types[self.cells[column]]
        cut = column == "period" and self.layout.every is not None
        if column not in LABELS or (kind.endswith(("int", "integer")) and not cut):
            return f"cells.{column}"
        return f"cells.{column}::{'DOUBLE' if kind in _FRACTIONS and not cut else 'VARCHAR'}"
