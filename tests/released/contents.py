"""What a database and a spool hold, by the names that a release gave to each value."""

import json
import lzma
from collections.abc import Mapping
from pathlib import Path

import msgspec

FOLDER = Path(__file__).parent
RELEASES = sorted(each.parent.name for each in FOLDER.glob("*/database.sql.xz"))
# The cluster whose polls are in the spool, and the recording that they come from.
CLUSTER, RECORDING = "lab", "24.11.5"


def kept(release, name):
    return lzma.decompress((FOLDER / release / f"{name}.xz").read_bytes())


def view_rows(db, view, columns):
    """In an order and to a precision that do not depend on the server's plan."""
    listed = ", ".join(f'"{column}"' for column in columns)
    rows = db.column(f"SELECT to_json(v)::text FROM (SELECT {listed} FROM {view}) v")
    values = (json.loads(row, parse_float=lambda text: float(f"{float(text):.9g}")).values() for row in rows)
    return sorted(map(list, values), key=repr)


def by_name(value):
    """Gives a poll as plain values, with each field under its name."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, Mapping):
        return {str(key): by_name(each) for key, each in value.items()}
    return [by_name(each) for each in value] if isinstance(value, tuple) else value
