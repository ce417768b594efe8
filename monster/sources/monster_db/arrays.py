"""Decodes PostgreSQL's binary arrays with numpy, since a Python object for each value would be too slow."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from psycopg import postgres

from monster.store.bulk import POSTGRES_EPOCH

# Dimensions, whether there are NULLs, the elements' type, and the length and first index of the dimension.
_HEADER = struct.Struct("!iiIii")
_DTYPES = {
    "bool": "?",
    "int2": ">i2",
    "int4": ">i4",
    "int8": ">i8",
    "float4": ">f4",
    "float8": ">f8",
    "timestamptz": ">i8",
}


def decode_array(data: bytes | None, array_oid: int) -> NDArray[Any]:
    """Decodes an array of numbers or times that has no NULL. Times become epoch seconds, rounded down."""
    element = postgres.types[array_oid].name
    dtype = np.dtype(_DTYPES[element])
    if data is None or len(data) <= _HEADER.size:
        return np.empty(0, dtype.newbyteorder("="))
    if _HEADER.unpack_from(data)[1]:
        raise ValueError("an array has NULLs, which its query must replace or leave out")
    elements = np.frombuffer(data, [("size", ">i4"), ("value", dtype)], offset=_HEADER.size)
    values = elements["value"].astype(dtype.newbyteorder("="))
    return values // 1_000_000 + POSTGRES_EPOCH if element == "timestamptz" else values
