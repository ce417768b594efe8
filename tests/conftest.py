import contextlib
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import hypothesis
import psycopg
import pytest
import structlog
import structlog.testing

from monster.cli.app import run
from monster.sources.slurm.queue.costs import Costs
from monster.store.embedded import embedded_server
from monster.store.schema import migrate
from tests import labs
from tests.harness import Db, Rig, new_database
from tests.replay import Replay

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="write tests/golden/expected again")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps a file's tests in one process, and all that use the labs too, since those have fixed ports."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("lab" if item.get_closest_marker("lab") else str(item.path)))


@pytest.fixture(autouse=True)
def clean_environment(request, monkeypatch, tmp_path):
    """No test may reach the developer's own cluster or database."""
    for name in list(os.environ):
        if name == "SLURM_JWT" or (name.startswith("MONSTER_") and not name.startswith("MONSTER_TEST_")):
            monkeypatch.delenv(name)
    if request.module.__name__ != "tests.slurm.test_renewal":
        monkeypatch.setenv("MONSTER_SLURM__RENEW_TOKEN", "false")
    monkeypatch.setenv("MONSTER_CONFIG", os.devnull)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    yield
    structlog.reset_defaults()


@pytest.fixture(scope="session", autouse=True)
def full_polls():
    """On a busy machine, the simulator's queue would look slow enough to be fetched by id."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("monster.sources.slurm.queue.costs.SMALL_QUEUE_RECORDS", 5000)
        yield


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys):
    """Runs `monster` in this process."""

    def call(*arguments):
        capsys.readouterr()
        return Done(run([str(each) for each in arguments]), *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def postgresql_url():
    with tempfile.TemporaryDirectory() as folder, embedded_server(Path(folder), create=True) as server:
        # Each test drops a database, which forces a checkpoint.
        for statement in ("ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()"):
            Db(server.url).rows(statement)
        yield server.url


@pytest.fixture(scope="session")
def timescaledb_url():
    with labs.timescale() as url:
        yield url


@pytest.fixture(scope="session")
def community_url():
    """No registry has TimescaleDB's community edition, so these tests run only by hand."""
    return os.environ.get("MONSTER_TEST_COMMUNITY_URL") or pytest.skip(
        "MONSTER_TEST_COMMUNITY_URL is not set"
    )


@pytest.fixture(scope="session")
def migrated_template(postgresql_url):
    """Names a database that has the schema. Copying it takes a tenth of the time of migrating."""
    with new_database(postgresql_url) as database:
        with psycopg.connect(database.url, autocommit=True) as connection, structlog.testing.capture_logs():
            migrate(connection)
        yield database.value("SELECT current_database()")


@pytest.fixture
def db(request):
    """A database without history: on the embedded PostgreSQL, or on each kind with `on_both_servers`.

    On the embedded one it already has the schema, unless the test is marked `empty_db`.
    """
    server = getattr(request, "param", "postgresql")
    is_empty = server != "postgresql" or request.node.get_closest_marker("empty_db")
    template = None if is_empty else request.getfixturevalue("migrated_template")
    with new_database(request.getfixturevalue(f"{server}_url"), template) as database:
        yield database


@pytest.fixture
def slurm():
    with Replay() as server:
        yield server


@pytest.fixture
def rig(db, slurm):
    with contextlib.closing(Rig(db, slurm.url)) as collector:
        yield collector


@pytest.fixture(scope="session")
def public():
    if not (folder := os.environ.get("MONSTER_TEST_PUBLIC")):
        labs.unavailable("MONSTER_TEST_PUBLIC does not name the folder of other sites' files")
    return Path(folder)


@pytest.fixture
def always_by_id(monkeypatch):
    """As if every queue were large enough to be worth fetching job by job."""
    monkeypatch.setattr(Costs, "full", lambda self, records: 1e6)
    monkeypatch.setattr(Costs, "worth_listing", lambda self, records, entries: True)
    monkeypatch.setattr(Costs, "refreshes_by_id", lambda self: True)
