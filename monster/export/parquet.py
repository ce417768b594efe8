"""Writes a selection as Parquet, in a folder for each month."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as arrow
from psycopg import sql
from pyarrow import compute, parquet

from monster.export.selection import EXPORT, Selection

_BATCH_ROWS = 20_000
_FILE = "part-0.parquet"
_TYPES = {
    "boolean": arrow.bool_(),
    "smallint": arrow.int16(),
    "integer": arrow.int32(),
    "bigint": arrow.int64(),
    "double precision": arrow.float64(),
    "text": arrow.string(),
    "date": arrow.date32(),
    "timestamp with time zone": arrow.timestamp("us", "UTC"),
}


def write_parquet(selection: Selection, folder: Path, advance: Callable[[int], None]) -> int:
    """Writes the rows and returns their number. It calls `advance` with the size of each batch.

    Rows without a time, or an empty file if there are no rows, go in `folder` itself.
    """
    kinds = {name: _storable(kind) for name, kind in selection.types.items()}
    schema = arrow.schema([(name, _arrow_type(kind)) for name, kind in kinds.items()])
    columns = [
        EXPORT["cast"].format(column=sql.Identifier(name), type=sql.SQL(kind)) for name, kind in kinds.items()
    ]
    month = EXPORT["month"].format(start=selection.start) if selection.start else sql.NULL
    rows = selection.rows([*columns, month])
    count = 0
    writers: dict[str | None, parquet.ParquetWriter] = {}
    folder.mkdir()
    with contextlib.ExitStack() as files, contextlib.closing(rows):
        while batch := list(itertools.islice(rows, _BATCH_ROWS)):
            *values, months = zip(*batch, strict=True)
            table, labels = arrow.table(values, schema=schema), arrow.array(months, arrow.string())
            for label in dict.fromkeys(months):
                if label not in writers:
                    writers[label] = files.enter_context(_open_month(folder, label, schema))
                chosen = compute.equal(labels, label) if label else labels.is_null()
                writers[label].write_table(table.filter(chosen))
            count += len(batch)
            advance(len(batch))
    if not count:
        parquet.write_table(schema.empty_table(), folder / _FILE)
    return count


@contextlib.contextmanager
def _open_month(folder: Path, month: str | None, schema: arrow.Schema) -> Iterator[parquet.ParquetWriter]:
    if month:
        folder = folder / f"month={month}"
        folder.mkdir()
    with (
        (folder / _FILE).open("wb") as file,
        parquet.ParquetWriter(file, schema, compression="zstd") as writer,
    ):
        yield writer


def _storable(kind: str) -> str:
    """Returns the SQL type to cast a column to, so that Parquet can hold it."""
    if kind in ("numeric", "real"):
        return "double precision"
    return kind if kind.removesuffix("[]") in _TYPES else "text"


def _arrow_type(kind: str) -> arrow.DataType:
    return arrow.list_(_TYPES[kind.removesuffix("[]")]) if kind.endswith("[]") else _TYPES[kind]
