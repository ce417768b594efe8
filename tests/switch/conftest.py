import json

import pytest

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
