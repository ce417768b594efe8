"""A database to look into, and a collector whose clock the test drives."""

import contextlib
import itertools
import os
import subprocess
import sys
from collections import namedtuple
from datetime import UTC, datetime

import psycopg
from psycopg.conninfo import make_conninfo

from monster.collect.poller import Poller
from monster.settings import Settings
from monster.store.database import Database
from monster.store.rollups import tidy
from monster.store.session import Session
from monster.store.writer import Writer

MONSTER = [sys.executable, "-m", "monster"]
_database_numbers = itertools.count()


def moment(epoch):
    return None if epoch is None else datetime.fromtimestamp(epoch, UTC)


def epoch(time):
    return None if time is None else int(time.timestamp())


def monster(*arguments, **options):
    return subprocess.run(
        [*MONSTER, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options
    )


class Db:
    def __init__(self, url):
        self.url = url

    def rows(self, query, *parameters):
        options = "-c search_path=monster,public -c timezone=UTC"
        with psycopg.connect(self.url, autocommit=True, options=options) as connection:
            cursor = connection.execute(query, parameters or None)
            if not cursor.description:
                return None
            row = namedtuple("Row", [column.name for column in cursor.description], rename=True)
            return list(map(row._make, cursor))

    def row(self, query, *parameters):
        (row,) = self.rows(query, *parameters)
        return row

    def value(self, query, *parameters):
        return self.row(query, *parameters)[0]

    def column(self, query, *parameters):
        return [row[0] for row in self.rows(query, *parameters)]


class Rig:
    def __init__(self, db, url, **settings):
        self.db, self.url, self.now = db, url, 0
        self.writer = None
        self.restart(**settings)

    def restart(self, slurm=None, **settings):
        """As a new process would start: with nothing remembered."""
        self.close()
        self.settings = Settings(slurm={"url": self.url, **(slurm or {})}, **settings)
        self.poller = Poller(self.settings, lambda: self.now)
        self.writer = Writer(Session(Database(self.db.url)), accept_new_nodes=self.settings.accept_new_nodes)

    def poll(self, at):
        self.now = at
        snapshot = self.poller.poll()
        self.writer.write(snapshot)
        if snapshot.cluster:
            tidy(self.writer.session, snapshot.cluster, 2, self.settings.database.retention_days)
        self.poller.refresh()
        return snapshot

    def close(self):
        if self.writer:
            self.writer.session.close()
            self.poller.close()


@contextlib.contextmanager
def new_database(server_url):
    name = f"test_{os.getpid()}_{next(_database_numbers)}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    yield Db(make_conninfo(server_url, dbname=name))
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
