"""Makes docs/schema.md from the comments in the database."""

import textwrap
from pathlib import Path
from typing import NamedTuple

from monster.store.database import Connection

_HEAD = """\
# Schema reference

Everything in schema `monster`. psql shows the same with `\\d+ VIEW` and `\\df+ FUNCTION`.
[data.md](data.md) explains the terms, and [queries.md](queries.md) has examples.
`python -m generate` makes this page from `sql/views/`.
"""


class SchemaObject(NamedTuple):
    """A view or function of schema monster, with its comments."""

    kind: str
    name: str
    arguments: str | None
    summary: str | None
    columns: list[str]
    types: list[str]
    meanings: list[str | None]


def schema_objects(connection: Connection) -> list[SchemaObject]:
    """Reads every view and function of schema monster, in the order of their names."""
    rows = connection.execute(Path(__file__).with_suffix(".sql").read_bytes())
    return sorted(map(SchemaObject._make, rows), key=lambda each: each.name)


def schema_page(connection: Connection) -> str:
    everything, parts = schema_objects(connection), [_HEAD]
    for kind, title in (("view", "Views"), ("function", "Functions")):
        items = [each for each in everything if each.kind == kind]
        parts += [f"## {title}\n", _wrapped(", ".join(f"[{each.name}](#{each.name})" for each in items))]
        parts += map(_section, items)
    page = "\n".join(parts)
    return page.replace("timestamp with time zone", "timestamptz").replace("double precision", "float8")


def _section(item: SchemaObject) -> str:
    call = f"```\n{_wrapped(f'{item.name}({item.arguments})')}```\n\n" if item.arguments else ""
    rows = zip(item.columns, item.types, item.meanings, strict=True)
    table = "".join(f"| `{name}` | {kind} | {meaning} |\n" for name, kind, meaning in rows)
    heading = "Argument or column" if item.arguments else "Column"
    return (
        f"### {item.name}\n\n{call}{_wrapped(item.summary or '')}\n"
        f"| {heading} | Type | Meaning |\n|---|---|---|\n{table}"
    )


def _wrapped(text: str) -> str:
    short = text.replace("timestamp with time zone", "timestamptz")
    return textwrap.fill(short, 120, break_on_hyphens=False, break_long_words=False) + "\n"
