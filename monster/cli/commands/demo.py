"""`monster demo`."""

import contextlib
import math
import shlex
import shutil
import sys
import time
from pathlib import Path

from monster.cli.options import NO_OPTIONS, Options
from monster.errors import MonsterError

_POLLS_PER_WRITE = 30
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


def demo(*, hours: int = 3, options: Options = NO_OPTIONS) -> None:
    """Collect a simulated cluster into a database of its own, and suggest queries.

    Parameters
    ----------
    hours
        How much history to simulate. It replaces that of an earlier demo.
    """
    from rich.console import Console
    from rich.progress import track

    from monster.collect.poller import Poller
    from monster.demo.cluster import Cluster
    from monster.demo.server import serve
    from monster.settings import SlurmSettings
    from monster.store.database import open_database
    from monster.store.rollups import tidy
    from monster.store.session import Session
    from monster.store.upkeep import drop_cluster
    from monster.store.writer import Writer

    settings = options.demo_settings()
    end = int(time.time()) // settings.interval * settings.interval
    times = range(end - max(hours, 0) * 3600, end + 1, settings.interval)
    now = times[0]
    cluster = Cluster(start=now, record=False)
    with (
        open_database(settings, create=True) as database,
        contextlib.closing(Session(database)) as session,
        serve(cluster, clock=lambda: now) as server,
    ):
        drop_cluster(session, "demo")
        writer = Writer(session)
        hosts = settings.data_dir / "hosts.csv"
        hosts.write_text(cluster.hosts_csv(), encoding="utf-8")
        # Lest the user's real token be read.
        token = settings.data_dir / "token"
        token.write_text("demo")
        slurm = SlurmSettings(url=server.url, token_file=token)
        poller = Poller(settings.model_copy(update={"slurm": slurm, "hosts": hosts}), lambda: now)
        console = Console(stderr=True)
        snapshots = []
        for now in track(
            times, "Collecting", console=console, transient=True, disable=not console.is_terminal
        ):
            snapshots.append(poller.poll())
            if error := snapshots[-1].error:
                raise MonsterError(error)
            if len(snapshots) == _POLLS_PER_WRITE or now == end:
                writer.write(*snapshots)
                snapshots.clear()
        tidy(session, "demo", math.inf)
    _say_what_next(len(times), options)


def _say_what_next(polls: int, options: Options) -> None:
    found = shutil.which("monster")
    program = "monster" if found and Path(found).samefile(sys.argv[0]) else sys.argv[0]
    command = [sys.executable, "-m", "monster"] if program.endswith(".py") else [program]
    reader = [*command, "sql", "--demo"]
    for flag, value in (("--data-dir", options.data_dir), ("--config", options.config)):
        reader += [flag, str(value)] if value else []
    print(f"Stored {polls} polls of a simulated cluster. Try next:")
    for question, query in _NEXT_STEPS.items():
        print(f'\n# {question}\n{shlex.join(reader)} "{query}"')
    print(f"\n# psql on the same database\n{shlex.join(reader)}")
    print(
        f"\n# A real cluster\nexport $(scontrol token)\n{shlex.join(command)} collect --slurm-url http://HOST:6820"
    )
