"""Writes blocks of samples with a binary COPY that numpy encodes, since row by row is far too slow."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from psycopg import postgres

from monster.records.bmcs import digest
from monster.records.old_readings import Floats, Mask, SampleBlock, nodes_and_times
from monster.store.bmc_writer import INTEGER_LIMIT, POLLED_COLUMNS, SAMPLE_COLUMNS, SMALLINT_LIMIT
from monster.store.bulk import BULK, POSTGRES_EPOCH, Bulk, table_name
from monster.store.series import BMC_PUSHED_SAMPLES, BMC_SAMPLES
from monster.store.statements import column_list

_HEADER, _TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_NULL = -1
_TYPES = {"int2": ">i2", "int4": ">i4", "float8": ">f8"}

# Some bytes of each row, and which of them are sent. None sends all.
_Piece = tuple[NDArray[np.uint8], Mask | None]


def copy_samples(
    bulk: Bulk,
    cluster_id: int,
    old_database: int,
    blocks: Iterable[SampleBlock],
    interval_seconds: int | None,
) -> None:
    """Adds polls or, without an interval, pushed samples. None of them may be stored yet."""
    pushed = interval_seconds is None
    columns = ("old_database", *(SAMPLE_COLUMNS if pushed else POLLED_COLUMNS))
    table = table_name((BMC_PUSHED_SAMPLES if pushed else BMC_SAMPLES).table)
    with bulk.connection.cursor().copy(
        BULK["copy"].format(table=table, columns=column_list(columns))
    ) as copy:
        copy.write(_HEADER)
        for block in blocks:
            nodes, times = nodes_and_times(block.moments)
            pieces = [
                (_bytes(np.array([[len(columns)]], ">i2")), None),
                _values(old_database, ">i2"),
                _values((times[:, None] - POSTGRES_EPOCH) * 1_000_000, ">i8"),
                _values(cluster_id, ">i4"),
                _values(nodes[:, None], ">i4"),
                _values(digest(block.sensors), ">i8"),
                *_arrays(block.values),
            ]
            if not pushed:
                watts = block.watts[:, None]
                pieces += [_values(watts, ">f8", ~np.isnan(watts)), _null()]
                pieces += [_values(interval_seconds, ">i4"), _values(0, ">i4")]
            copy.write(_joined(pieces, len(times)).data)
        copy.write(_TRAILER)


def _arrays(values: Floats) -> Iterator[_Piece]:
    """Gives the fields wholes, thousandths and floats. A sensor is in the narrowest that holds it."""
    present = ~np.isnan(values)
    numbers = np.where(present, values, 0)
    largest = np.abs(numbers).max(axis=0, initial=0)
    is_whole = (largest < SMALLINT_LIMIT) & (numbers == numbers.round()).all(axis=0)
    scaled = numbers if is_whole.all() else (numbers * 1000).round()
    is_scaled = ~is_whole & (largest < INTEGER_LIMIT // 1000) & (scaled / 1000 == numbers).all(axis=0)
    yield from _array(numbers, present, is_whole, "int2")
    yield from _array(scaled, present, is_scaled, "int4")
    yield from _array(numbers, present, ~is_whole & ~is_scaled, "float8")


def _array(numbers: Floats, present: Mask, columns: Mask, element: str) -> Iterator[_Piece]:
    """Gives a field with an array that ends with the last of some columns, and has NULL for the others."""
    if not columns.any():
        yield _null()
        return
    length = np.flatnonzero(columns)[-1] + 1
    held = present[:, :length] & columns[:length]
    header = np.empty((len(held), 6), ">i4")
    # The field's size, and the array's dimensions, flag for NULLs, type, length and first index.
    header[:] = 0, 1, 1, postgres.types[element].oid, length, 1
    header[:, 0] = 20 + 4 * length + np.dtype(_TYPES[element]).itemsize * held.sum(axis=1)
    yield _bytes(header), None
    yield _values(np.where(held, numbers[:, :length], 0), _TYPES[element], held)


def _values(values: Any, dtype: str, present: Mask | None = None) -> _Piece:
    """Gives a constant or a matrix, with its size before each value."""
    matrix = np.atleast_2d(values)
    size = np.dtype(dtype).itemsize
    cells = np.empty(matrix.shape, [("size", ">i4"), ("value", dtype)])
    cells["value"] = matrix
    if present is None or present.all():
        cells["size"] = size
        return _bytes(cells), None
    cells["size"] = np.where(present, size, _NULL)
    sent = np.ones((*matrix.shape, 4 + size), bool)
    sent[:, :, 4:] = present[:, :, None]
    return _bytes(cells), sent.reshape(len(matrix), -1)


def _null() -> _Piece:
    return _bytes(np.array([[_NULL]], ">i4")), None


def _bytes(matrix: NDArray[Any]) -> NDArray[np.uint8]:
    return matrix.view(np.uint8)


def _joined(pieces: list[_Piece], rows: int) -> NDArray[np.uint8]:
    whole = np.hstack([np.broadcast_to(data, (rows, data.shape[1])) for data, _ in pieces])
    if all(sent is None for _, sent in pieces):
        return whole.ravel()
    masks = [np.ones((rows, data.shape[1]), bool) if sent is None else sent for data, sent in pieces]
    return whole[np.hstack(masks)]
