"""The queries of docs/queries.md."""

import re
from pathlib import Path

from psycopg import sql

DOCS = Path(__file__).parents[2] / "docs"


def questions(**values):
    """Each question's number and queries, with psql's variables filled in."""
    page = (DOCS / "queries.md").read_text()

    def filled(query):
        return re.sub(r"(?<!:):(?:'(\w+)'|(job))", lambda m: sql.quote(str(values[m[1] or m[2]])), query)

    return {
        int(number): [filled(query) for query in re.findall(r"```sql\n(.*?)```", text, re.DOTALL)]
        for number, text in re.findall(r"^### (\d+)\.(.*?)(?=^##|\Z)", page, re.MULTILINE | re.DOTALL)
    }
