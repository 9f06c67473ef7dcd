"""Where a table's rows come from: a CSV file, a Parquet file or a data frame."""

import csv
import glob
import gzip
import os
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from duckdb import DuckDBPyConnection

from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.table.layout import Layout, folded

_SEPARATORS = ",;\t|"
_HEADER_ROWS = 100  # How far down the headings may be.
_HEADER_CHARACTERS = 100_000


@dataclass(frozen=True)
class Source:
    """A table as SQL. The column under heading i is named ci."""

    sql: str
    headings: list[str]
    types: dict[str, str]
    """DuckDB's name for each column's type, in lower case."""
    row_name: Callable[[int], str]
    """What the table's owner calls the row that DuckDB numbers so, from 1."""
    separator: str = ","
    mended: "Callable[[], Source] | None" = None
    """The same rows written out again, for a file too untidy for DuckDB."""


def open_source(
    db: DuckDBPyConnection, table: Any, layout: Layout, scratch: Path, check: Callable[[], None]
) -> Source:
    """`scratch` is a folder for any copy that has to be made."""
    if not isinstance(table, str | os.PathLike):
        return _frame(db, table, layout)
    path = Path(table).expanduser().absolute()
    path.stat()
    if path.suffix.lower() in (".parquet", ".pq"):
        return _parquet(db, path)
    if layout.encoding is not None or not path.is_file():  # A pipe can be read only once.
        copy = scratch / "decoded.csv"
        with _text(path, layout.encoding) as text, copy.open("w", encoding="utf-8") as out:
            shutil.copyfileobj(text, out)
        path = copy
    file = _Csv(path, *find_header(path, layout), check)
    return replace(file.source(), mended=lambda: file.mended(scratch / "mended.csv").source())


def unreadable(cause: str) -> InvalidRequest:
    return InvalidRequest.at(("table",), f"cannot be read: {cause}")


class _Csv(NamedTuple):
    path: Path
    headings: list[str]
    separator: str
    header_row: int
    """From 1, as a spreadsheet counts rows."""
    check: Callable[[], None]

    def source(self) -> Source:
        """DuckDB reads strictly, as it would otherwise drop cells and rows without a word."""
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(self.headings)))
        sql = f"""read_csv({_literal(self.path)}, auto_detect = false, header = false,
            skip = {self.header_row}, columns = {{{columns}}}, delim = '{self.separator}',
            quote = '"', escape = '"', hive_partitioning = false,
            compression = '{"gzip" if _is_gzip(self.path) else "none"}')"""
        types = {f"c{i}": "varchar" for i in range(len(self.headings))}
        return Source(sql, self.headings, types, self.row_name, self.separator)

    def row_name(self, number: int) -> str:
        data = (row for row, cells in self.rows() if cells and row > self.header_row)
        return f"row {next(islice(data, number - 1, None), number + self.header_row):,}"

    def mended(self, path: Path) -> "_Csv":
        """A copy with one kind of line end, and a cell under each heading in every row."""
        width = len(self.headings)
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=self.separator, lineterminator="\n")
            for row, cells in self.rows():
                if row > self.header_row and "".join(cells[width:]).strip():
                    raise unreadable(
                        f"row {row:,} has {len(cells)} cells under {width} headings; "
                        f"a cell that holds {self.separator!r} must be in quotes"
                    )
                writer.writerow((cells + [""] * width)[:width])
        return self._replace(path=path)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        row, ended = 0, []

        def lines(text: TextIO) -> Iterator[str]:
            yield from text
            ended.append(True)

        with _text(self.path) as text:
            try:
                for row, cells in enumerate(_cells(lines(text), self.separator), 1):
                    self.check()
                    if ended:
                        raise unreadable(f"row {row:,} opens a quote that is never closed")
                    yield row, cells
            except csv.Error:  # A cell of over 128 kB.
                raise unreadable(f"row {row + 1:,} opens a quote that is not closed") from None


def find_header(path: Path, layout: Layout) -> tuple[list[str], str, int]:
    """The row that, under some separator, has most of the headings sought: under any title."""
    with _text(path) as text:
        head = text.read(_HEADER_CHARACTERS).split("\n")
    if not "".join(head).strip():
        raise unreadable("the file is empty")
    sought = set(map(folded, layout.sought().values()))

    def likeness(cells: list[str]) -> tuple[int, int]:
        return len(sought & set(map(folded, cells))), sum(cell[:1].isalpha() for cell in cells)

    candidates = (
        ([cell.strip() for cell in cells], separator, row)
        for separator in _SEPARATORS
        for row, cells in enumerate(islice(_cells(head, separator), _HEADER_ROWS), 1)
    )
    return max(candidates, key=lambda candidate: likeness(candidate[0]))


def _cells(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _parquet(db: DuckDBPyConnection, path: Path) -> Source:
    sql = f"read_parquet({_literal(path)}, hive_partitioning = false)"
    headings = db.sql(f"FROM {sql}").columns
    sql += f" AS source({', '.join(f'c{i}' for i in range(len(headings)))})"
    return Source(sql, headings, _types(db, sql), "row {:,}".format)


def _frame(db: DuckDBPyConnection, table: Any, layout: Layout) -> Source:
    """DuckDB gets only the columns in use, as the others may be of types that it lacks."""
    import narwhals as nw

    try:
        frame = nw.from_native(table, pass_through=True)
    except nw.exceptions.NarwhalsError as error:
        raise unreadable(f"{str(error)!r:.200}") from None
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        message = f"must be a path or a data frame, not a {type(table).__name__}"
        raise InvalidRequest.at(("table",), message, "table_type")
    pandas = frame.implementation.is_pandas()
    if pandas and set(table.index.names) - {None, *table.columns}:  # As after `groupby`.
        frame = nw.from_native(table.reset_index())
    schema = frame.collect_schema()
    headings, types = [str(name) for name in schema], schema.dtypes()
    used = frame.select(
        (nw.nth(i).cast(nw.String) if types[i] == nw.Unknown else nw.nth(i)).alias(f"c{i}")
        for i in set(layout.positions(headings).values())
    )
    used = used.collect() if isinstance(used, nw.LazyFrame) else used
    db.register("frame", used.to_native() if pandas else used)  # Its Arrow form needs pyarrow.
    return Source(
        "frame", headings, _types(db, "frame"), lambda n: f"the row at position {n - 1:,}"
    )


def _types(db: DuckDBPyConnection, sql: str) -> dict[str, str]:
    rows = db.sql(f"FROM {sql}")
    return {name: each.id for name, each in zip(rows.columns, rows.types, strict=True)}


@contextmanager
def _text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    opener = gzip.open if _is_gzip(path) else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig") as text:
            yield text
    except UnicodeError:
        raise unreadable(
            f"it is not {encoding or 'UTF-8'} text; save it as CSV in UTF-8, or name its "
            "encoding, such as cp1252 or utf-16, with the option `encoding`"
        ) from None
    except (LookupError, EOFError, zlib.error) as error:
        raise unreadable(str(error)) from None


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _literal(path: Path) -> str:
    """DuckDB takes a path as a pattern."""
    return "'" + glob.escape(str(path)).replace("'", "''") + "'"
