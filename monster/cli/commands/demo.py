"""Defines `monster demo`."""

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
    from monster.demo.bmc_polls import BmcPolls
    from monster.demo.cluster import Cluster
    from monster.demo.past import PlannedPoll
    from monster.records import AccountingRow, BmcPoll, SharesPoll, Snapshot
    from monster.settings import Settings, SlurmSettings
    from monster.store.database import Database
    from monster.store.session import Session

_MAX_HOURS = 2 * 366 * 24
_POLLS_PER_WRITE = 50
# A question, the command that answers it, and that command's arguments as a shell reads them.
_NEXT_STEPS = (
    ("Where the hours went, what runs out next and what to buy", "report", "-o report.html"),
    ("What is allocated, idle or out of reach", "util", ""),
    ("The same for each node", "nodes", ""),
    ("Whose jobs used the energy, and what idle nodes burnt", "power", "--from 30d --by account"),
    ("Who ran on one of them", "node", "gpu01"),
    (
        "Who holds the GPUs",
        "sql",
        '"SELECT node, bmc, job_id, user_name, a.gpu_model, gpu_indexes FROM allocations a '
        'JOIN jobs USING (cluster, job_id, submit_time) WHERE a.end_time IS NULL AND a.gpus > 0"',
    ),
    ("psql on the same database", "sql", ""),
)


def demo(*, hours: int = 26 * 7 * 24, options: Options = NO_OPTIONS) -> None:
    """Collect half a year of a simulated cluster into a database of its own, and suggest what to try.

    Parameters
    ----------
    hours
        How much history to simulate: a few hours take seconds. It replaces that of an earlier demo.
    """
    from monster.cli.logs import log_to_stderr
    from monster.store.database import open_database

    if not 0 <= hours <= _MAX_HOURS:
        raise SettingsError(f"--hours must be from 0 to {_MAX_HOURS} (two years)")
    settings = options.demo_settings()
    with open_database(settings, create=True) as database:
        # The collector's remarks on a simulated cluster call for no action.
        log_to_stderr(errors_only=True)
        polls = fill(database, settings.data_dir, int(time.time()) // 60 * 60, hours)
    _say_what_next(polls, options)


def fill(database: "Database", folder: Path, end: int, hours: int) -> int:
    """Stores the hours before `end` as a collector would have, and gives the number of polls."""
    from concurrent.futures import Future, ThreadPoolExecutor

    from monster.cli.progress import progress_bar
    from monster.collect.loading import load
    from monster.collect.polled.shares import SharesSource
    from monster.demo import past
    from monster.store.bmc_writer import write_bmc_poll
    from monster.store.clusters import drop_cluster
    from monster.store.poll_log import LoggedWriter
    from monster.store.series import BMC
    from monster.store.session import Session
    from monster.store.snapshot_writer import SnapshotWriter

    plan = past.planned_polls(end, hours)
    cluster = past.cluster_at(plan[0].time)
    rows: list[AccountingRow] = []
    cluster.accounting.on_row = rows.append
    with (
        contextlib.closing(Session(database)) as session,
        contextlib.closing(Session(database)) as bmc_session,
        contextlib.closing(Session(database)) as rollup_session,
        ThreadPoolExecutor(2) as threads,
        progress_bar() as bar,
    ):
        drop_cluster(session, cluster.name)
        writer = SnapshotWriter(session)
        shares_writer = LoggedWriter(session, SharesSource.name, SharesSource.store)
        bmc_writer = LoggedWriter(bmc_session, BMC, write_bmc_poll)
        _store_policy(session, cluster, folder)
        polls = iter(bar.track(_polls(cluster, plan, folder), len(plan), description="Collecting"))
        rolling: Future[object] = threads.submit(rollup_session.open)
        while batch := list(itertools.islice(polls, _POLLS_PER_WRITE)):
            snapshots, shares, readings = zip(*batch, strict=True)
            writer.write(*snapshots)
            writing = threads.submit(bmc_writer.write, *readings)
            shares_writer.write(*filter(None, shares))
            load(session, cluster.name, rows)
            rows.clear()
            writing.result()
            # The server rolls up while the next polls are simulated.
            if rolling.done():
                rolling.result()
                rolling = threads.submit(_roll_up, rollup_session, cluster.name)
        rolling.result()
        _roll_up(session, cluster.name)
    return len(plan)


def _access(url: str, folder: Path) -> "SlurmSettings":
    from monster.settings import SlurmSettings

    # Without a token of its own, the demo would read the user's real one.
    token = folder / "token"
    token.write_text("demo")
    return SlurmSettings(url=url, token_file=token, max_staleness=0)


def _store_policy(session: "Session", cluster: "Cluster", folder: Path) -> None:
    """Stores the account tree and the QOS. They never change, so they are read once."""
    from monster.collect.backfill import backfill_policy
    from monster.demo.server import serve

    with serve(cluster, clock=lambda: cluster.now, api_versions=[42]) as server:
        if error := backfill_policy(_access(server.url, folder), session, cluster.name, cluster.now):
            raise MonsterError(error)


def _roll_up(session: "Session", cluster: str) -> None:
    from monster.store.rollups import roll_up

    # Autovacuum has had no time to gather statistics, without which the rollups crawl.
    with session.transaction() as bulk:
        bulk.connection.execute("ANALYZE")
    roll_up(session, cluster, math.inf)


def _polls(
    cluster: "Cluster", plan: list["PlannedPoll"], folder: Path
) -> Iterator[tuple["Snapshot", "SharesPoll | None", "BmcPoll"]]:
    """Gives each poll of slurmctld, one of the fair shares when that is due, and one of the BMCs."""
    from msgspec.structs import replace

    from monster.collect.polled.shares import SharesSource
    from monster.collect.poller import Poller
    from monster.demo.bmc_polls import BmcPolls
    from monster.demo.past import GAP_ERROR
    from monster.demo.server import serve
    from monster.settings import Settings

    hosts = folder / "hosts.csv"
    hosts.write_text(cluster.hosts_csv(), encoding="utf-8")
    now, bmcs = plan[0].time, BmcPolls(cluster, plan[-1].time)
    # Later versions tell no more, and list every core of a job's nodes, which is slower to read.
    with serve(cluster, clock=lambda: now, api_versions=[40]) as server:
        slurm = _access(server.url, folder)
        settings = Settings.model_construct(data_dir=folder, slurm=slurm, hosts=hosts, cluster=cluster.name)
        shares_due = now
        with (
            contextlib.closing(Poller(settings, lambda: now)) as poller,
            contextlib.closing(SharesSource(settings, lambda: now)) as shares_source,
        ):
            for planned in plan:
                now = planned.time
                snapshot = replace(poller.poll(), interval_seconds=planned.interval)
                if snapshot.error:
                    raise MonsterError(snapshot.error)
                shares = None
                if now >= shares_due and not planned.in_gap:
                    interval = max(planned.interval, SharesSource.interval(settings))
                    shares = replace(shares_source.poll(), interval_seconds=interval)
                    shares_due = now + interval
                # Finished jobs stay until the next poll, as a site that polled so rarely would have them.
                cluster.jobs.min_job_age = max(planned.interval, cluster.rates.min_job_age)
                stored = snapshot.failed(GAP_ERROR) if planned.in_gap else snapshot
                is_last = planned is plan[-1]
                readings = _read_bmcs(bmcs, settings, snapshot) if is_last else bmcs.poll(planned.interval)
                yield stored, shares, readings


def _read_bmcs(bmcs: "BmcPolls", settings: "Settings", snapshot: "Snapshot") -> "BmcPoll":
    """Polls the BMCs as a collector does, by TLS. Only one poll can afford that."""
    from monster.collect.polled.bmc import BmcSource

    with bmcs.served() as (hosts, access):
        on_loopback = settings.model_copy(update={"hosts": hosts, "bmc": access})
        with contextlib.closing(BmcSource(on_loopback, lambda: snapshot.time)) as source:
            source.snapshot, source.is_last_poll = snapshot, True
            poll = source.poll()
    if poll.error:
        raise MonsterError(poll.error)
    return bmcs.as_if_mapped(poll)


def _say_what_next(polls: int, options: Options) -> None:
    found = shutil.which("monster")
    program = "monster" if found and Path(found).samefile(sys.argv[0]) else sys.argv[0]
    monster = shlex.join([sys.executable, "-m", "monster"] if program.endswith(".py") else [program])
    flags = ["--demo"]
    for flag, value in (("--data-dir", options.data_dir), ("--config", options.config)):
        if value:
            flags += [flag, str(value)]

    print(f"Stored {polls} polls of a simulated cluster. Try next:")
    for question, command, arguments in _NEXT_STEPS:
        print(f"\n# {question}\n{monster} {command} {shlex.join(flags)} {arguments}".rstrip())
    print(f"\n# A real cluster\nexport $(scontrol token)\n{monster} collect --slurm-url http://HOST:6820")
