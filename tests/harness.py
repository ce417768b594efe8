"""A database to look into, and a collector whose clock the test drives."""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
from collections import namedtuple
from datetime import UTC, datetime

import psycopg
from psycopg.conninfo import make_conninfo

from monster.collect.collector import Collector
from monster.errors import MonsterError
from monster.records import Snapshot
from monster.settings import Settings
from monster.store.database import Database
from monster.store.spool import Spool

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


def slurm_spool(data_dir, limit_mib=1):
    return Spool(data_dir, "slurm", Snapshot, limit_mib * 2**20)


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
    """The real collector, with a clock that the test drives."""

    def __init__(self, db, url, **settings):
        self.db, self.url, self.now = db, url, 0
        self.collector, self._folder = None, tempfile.TemporaryDirectory()
        self.restart(**settings)

    def restart(self, slurm=None, **settings):
        """Starts as a new process would: with nothing remembered."""
        self.close()
        settings.setdefault("data_dir", self._folder.name)
        self.settings = Settings(slurm={"url": self.url, **(slurm or {})}, **settings)
        self.collector = Collector(self.settings, lambda: self.now)
        self.collector.attach(Database(self.db.url))
        self.poller, self.writer = self.collector.slurm.source.poller, self.collector.slurm.writer

    def poll(self, at):
        """Polls slurmctld whoever else does, and gives the poll whether it failed or not."""
        self.now = at
        snapshot, receipt = self.collector.slurm.collect()
        assert receipt.outcome != "set aside", receipt.reason
        self.collector.slurm.source.between_polls()
        return snapshot

    def poll_late(self, at):
        """Gives a poll straight to the writer, as one that comes from a spool."""
        self.now = at
        self.writer.write(self.poller.poll())

    def tick(self, at, source="slurm"):
        """Takes one turn of a source's schedule, and gives the error, if any."""
        self.now = at
        try:
            self.collector.tick(source)
        except MonsterError as error:
            return str(error)
        return None

    def close(self):
        if self.collector:
            self.collector.close()


@contextlib.contextmanager
def new_database(server_url, template=None):
    name = f"test_{os.getpid()}_{next(_database_numbers)}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}" + (f" TEMPLATE {template}" if template else ""))
    yield Db(make_conninfo(server_url, dbname=name))
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
