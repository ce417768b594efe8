import contextlib
import json

import pytest
from psycopg.conninfo import conninfo_to_dict

from monster.store.database import Database
from monster.store.session import Session
from tests.harness import new_database


@pytest.fixture
def old_db(request):
    """A second empty database, for MonSter's tables. Parametrize it indirectly for another kind of server."""
    with new_database(request.getfixturevalue(getattr(request, "param", "postgresql") + "_url")) as database:
        yield database


@pytest.fixture
def switch(command, db):
    """Imports an old database into `db`, and gives the final table's rows by their table."""

    def call(old, *flags):
        done = command(
            "import", "--from-monster", old.url, "--database-url", db.url, "--format", "json", *flags
        )
        assert done.status == 0, done.err
        call.err = done.err
        return {row["table"]: row for row in json.loads(done.out)}

    return call


@pytest.fixture(scope="session")
def migrated_template(postgresql_url):
    with new_database(postgresql_url) as template:
        with contextlib.closing(Session(Database(template.url))) as session:
            session.open()
        yield conninfo_to_dict(template.url)["dbname"]


@pytest.fixture
def migrated_db(postgresql_url, migrated_template):
    """A database with monster's schema and no history. Copying one is far quicker than migrating."""
    with new_database(postgresql_url, template=migrated_template) as database:
        yield database
