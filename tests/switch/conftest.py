import pytest

from tests.harness import new_database


@pytest.fixture
def old_db(request):
    """A second empty database, for MonSter's tables. Parametrize it indirectly for another kind of server."""
    with new_database(request.getfixturevalue(getattr(request, "param", "postgresql") + "_url")) as database:
        yield database
