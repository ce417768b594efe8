import contextlib
import itertools
import os
import tempfile
from pathlib import Path

import hypothesis
import psycopg
import pytest
import structlog
from psycopg.conninfo import make_conninfo

from monster.store.embedded import embedded_server
from tests import labs
from tests.harness import Db, Rig
from tests.replay import Replay

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
hypothesis.settings.load_profile("seeded")
_database_numbers = itertools.count()


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No test may reach the developer's own cluster or database."""
    for name in list(os.environ):
        if name == "SLURM_JWT" or (name.startswith("MONSTER_") and not name.startswith("MONSTER_TEST_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    yield
    structlog.reset_defaults()


@pytest.fixture(scope="session")
def postgresql_url():
    with tempfile.TemporaryDirectory() as folder, embedded_server(Path(folder), create=True) as server:
        yield server.url


@pytest.fixture(scope="session")
def timescaledb_url():
    with labs.timescale() as url:
        yield url


@contextlib.contextmanager
def new_database(server_url):
    name = f"test_{os.getpid()}_{next(_database_numbers)}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    yield Db(make_conninfo(server_url, dbname=name))
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def db(request):
    """An empty database: on the embedded PostgreSQL, or on each kind of server with `on_both_servers`."""
    with new_database(request.getfixturevalue(getattr(request, "param", "postgresql") + "_url")) as database:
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
