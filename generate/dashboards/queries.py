"""The panels' SQL, with its shorthand written out as Grafana's macros and variables."""

import re
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models.common import DataSourceRef

from monster.store.statements import read_statements

POSTGRESQL = "grafana-postgresql-datasource"
DATASOURCE = DataSourceRef(type_val=POSTGRESQL, uid="${datasource}")


def panel_sql(file: str, name: str) -> str:
    """Gives a statement of this folder, with each `:name` replaced by that statement of shorthand.sql."""
    text = read_statements(Path(__file__).parent / f"{file}.sql")[name]
    return re.sub(r"(?<![:\w]):([a-z_]+)", lambda found: panel_sql("shorthand", found[1]), text.strip())


def with_note(query: str, note: str) -> str:
    """Gives an empty table one row, with a note. Grafana's own text for that would fill empty cells too."""
    return panel_sql("shared", "with_note").format(query=query, note=panel_sql("shared", note))


class Query(Dataquery):
    """The SDK has no query for PostgreSQL. This is its own builder."""

    def __init__(self, sql: str, form: str = "table") -> None:
        self._sql, self._form = sql, form

    def build(self) -> "Query":
        return self

    def to_json(self) -> dict[str, Any]:
        return {
            "refId": "A",
            "datasource": DATASOURCE,
            "editorMode": "code",
            "rawQuery": True,
            "format": self._form,
            "rawSql": self._sql,
        }
