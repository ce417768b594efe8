"""`monster demo`."""

import contextlib
import itertools
import math
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from monster.cli.options import NO_OPTIONS, Options
from monster.errors import MonsterError, SettingsError

if TYPE_CHECKING:
    from monster.demo.cluster import Cluster
    from monster.demo.past import Turn
    from monster.records import Accounted, Snapshot
    from monster.store.database import Database

_MAX_HOURS = 2 * 366 * 24
_POLLS_PER_WRITE = 50
_NEXT_STEPS = {
    "Who holds the GPUs now": (
        "SELECT node, bmc, job_id, user_name, a.gpu_model, gpu_indexes FROM allocations a "
        "JOIN jobs USING (cluster, job_id, submit_time) WHERE a.end_time IS NULL AND a.gpus > 0"
    ),
    "How the jobs ended": "SELECT state, count(*) FROM jobs GROUP BY state",
    "Where the CPUs went": (
        "SELECT time, allocated, idle, unallocatable, down FROM cluster_capacity "
        "WHERE resource = 'cpu' ORDER BY time DESC LIMIT 10"
    ),
}


def demo(*, hours: int = 26 * 7 * 24, options: Options = NO_OPTIONS) -> None:
    """Collect half a year of a simulated cluster into a database of its own, and suggest what to try.

    Parameters
    ----------
    hours
        How much history to simulate: a few hours take seconds. It replaces that of an earlier demo.
    """
    from monster.store.database import open_database

    if not 0 <= hours <= _MAX_HOURS:
        raise SettingsError(f"--hours must be from 0 to {_MAX_HOURS} (two years)")
    settings = options.demo_settings()
    with open_database(settings, create=True) as database:
        polls = fill(database, settings.data_dir, int(time.time()) // 60 * 60, hours)
    _say_what_next(polls, options)


def fill(database: "Database", folder: Path, end: int, hours: int) -> int:
    """Stores the hours before `end` as a collector would have, and gives the number of polls."""
    from monster.collect.accounting import load
    from monster.demo import past
    from monster.store.rollups import tidy
    from monster.store.session import Session
    from monster.store.upkeep import drop_cluster
    from monster.store.writer import Writer

    turns = past.turns(end, hours)
    cluster = past.cluster_at(turns[0].time)
    rows: list[Accounted] = []
    cluster.ledger.on_row = rows.append
    with contextlib.closing(Session(database)) as session:
        drop_cluster(session, cluster.name)
        writer, polls = Writer(session), _polls(cluster, turns, folder)
        while batch := list(itertools.islice(polls, _POLLS_PER_WRITE)):
            writer.write(*batch)
        load(session, cluster.name, rows)
        tidy(session, cluster.name, math.inf)
    return len(turns)


def _polls(cluster: "Cluster", turns: list["Turn"], folder: Path) -> Iterator["Snapshot"]:
    from monster.cli.progress import progress_bar
    from monster.collect.poller import Poller
    from monster.demo.past import GAP_ERROR
    from monster.demo.server import serve
    from monster.settings import Settings, SlurmSettings

    hosts, token = folder / "hosts.csv", folder / "token"
    hosts.write_text(cluster.hosts_csv(), encoding="utf-8")
    # Lest the user's real token be read.
    token.write_text("demo")
    now = turns[0].time
    with serve(cluster, clock=lambda: now) as server:
        slurm = SlurmSettings(url=server.url, token_file=token, max_staleness=0)
        settings = Settings.model_construct(data_dir=folder, slurm=slurm, hosts=hosts)
        with contextlib.closing(Poller(settings, lambda: now)) as poller, progress_bar() as bar:
            poller.watch_shares(patience=10)
            for turn in bar.track(turns, description="Collecting"):
                now = turn.time
                snapshot = poller.poll()
                if snapshot.error:
                    raise MonsterError(snapshot.error)
                snapshot.interval_seconds = turn.interval
                # Finished jobs stay until the next poll, as a site that polled so rarely would have them.
                cluster.jobs.min_job_age = max(turn.interval, cluster.rates.min_job_age)
                yield snapshot.failed(GAP_ERROR) if turn.in_gap else snapshot


def _say_what_next(polls: int, options: Options) -> None:
    found = shutil.which("monster")
    program = "monster" if found and Path(found).samefile(sys.argv[0]) else sys.argv[0]
    command = [sys.executable, "-m", "monster"] if program.endswith(".py") else [program]
    flags = ["--demo"]
    for flag, value in (("--data-dir", options.data_dir), ("--config", options.config)):
        flags += [flag, str(value)] if value else []

    def line(name: str) -> str:
        return shlex.join([*command, name, *flags])

    print(f"Stored {polls} polls of a simulated cluster. Try next:")
    print(f"\n# Where the hours went, what runs out next and what to buy\n{line('report')} -o report.html")
    for question, query in _NEXT_STEPS.items():
        print(f'\n# {question}\n{line("sql")} "{query}"')
    print(f"\n# psql on the same database\n{line('sql')}")
    print(
        f"\n# A real cluster\nexport $(scontrol token)\n{shlex.join(command)} collect --slurm-url http://HOST:6820"
    )
