import contextlib

import pytest

from monster.store.database import Database
from monster.store.session import Session


@pytest.fixture
def session(db):
    with contextlib.closing(Session(Database(db.url))) as opened:
        yield opened
