"""Writes the dashboards, docs/reference.md and docs/schema.md."""

import contextlib
import tempfile
from pathlib import Path

from generate.dashboards import dashboard_files
from generate.reference import reference_page
from generate.schema import schema_page
from monster.store.database import Database
from monster.store.embedded import embedded_server
from monster.store.session import Session

ROOT = Path(__file__).parent.parent

for name, text in dashboard_files().items():
    (ROOT / "config" / "grafana" / "dashboards" / "monster" / name).write_text(text, encoding="utf-8")

(ROOT / "docs" / "reference.md").write_text(reference_page(), encoding="utf-8")

with (
    tempfile.TemporaryDirectory() as folder,
    embedded_server(Path(folder), create=True) as server,
    contextlib.closing(Session(Database(server.url))) as session,
):
    (ROOT / "docs" / "schema.md").write_text(schema_page(session.open().connection), encoding="utf-8")
