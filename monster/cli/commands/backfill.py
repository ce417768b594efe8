"""Defines `monster backfill`."""

from typing import TYPE_CHECKING

from monster.cli.options import NO_OPTIONS, Options
from monster.errors import MonsterError, SettingsError

if TYPE_CHECKING:
    from monster.settings import Settings, SlurmSettings


def backfill(*, since: str, options: Options = NO_OPTIONS) -> None:
    """Load past jobs and the account tree from slurmdbd. Run it again to go on after an interruption.

    Parameters
    ----------
    since
        How far back, such as 2026-01-01 or '90d ago'.
    """
    import time

    from monster.cli.progress import progress_bar
    from monster.cli.times import parse_time
    from monster.collect.backfill import backfill as load_period
    from monster.collect.backfill import backfill_policy
    from monster.collect.loading import roll_up_and_analyze
    from monster.sources.accounting.slurmdbd.client import SlurmdbdClient
    from monster.store.session import open_session

    settings = options.settings_to_write()
    # To slurmdbd, a start of 0 is none.
    first = max(int(parse_time(since).timestamp()), 1)
    now = int(time.time()) + 1
    if first >= now:
        raise SettingsError(f"--since {since} is in the future")
    shortfalls = []
    for each in settings.each_cluster():
        cluster, slurm = (each.cluster, each.slurm) if each.cluster else _ask_slurm(each)
        with open_session(each, create=True) as session, progress_bar() as bar:
            task = bar.add_task("Loading", total=now - first)

            def reached(time: int) -> None:
                bar.update(task, completed=time - first)  # noqa: B023

            accounting = SlurmdbdClient(slurm)
            counts = load_period(accounting, session, cluster, first, now, reached)
            tree_error = backfill_policy(slurm, session, cluster, int(time.time()))
            roll_up_and_analyze(session, cluster, counts)
        print(f"{cluster}: {counts['added']:,} runs added, {counts['changed']:,} changed.")
        if hidden := accounting.why_jobs_seem_hidden(now):
            shortfalls.append(f"{cluster}: {hidden}. Then run this again.")
        if tree_error:
            shortfalls.append(f"{cluster}: the account tree may lack accounts: {tree_error}")
        if accounting.unreadable:
            shortfalls.append(
                f"{cluster}: the records of {len(accounting.unreadable):,} jobs cannot be read, as the log "
                "says. Set slurm.api_version to an older version, or upgrade monster, and run this again."
            )
    if shortfalls:
        raise MonsterError(" ".join(shortfalls))


def _ask_slurm(settings: "Settings") -> tuple[str, "SlurmSettings"]:
    """Polls for the cluster's name. Returns it, and the settings with the API version that was found."""
    from monster.collect.poller import Poller
    from monster.store.snapshot_writer import UNNAMED

    poller = Poller(settings)
    snapshot = poller.poll(jobs=False)
    if snapshot.nodes is None:
        raise MonsterError(snapshot.error)
    # Before v0.0.40, only jobs carry the name.
    if not (cluster := snapshot.cluster or poller.poll().cluster):
        raise SettingsError(UNNAMED)
    return cluster, settings.slurm.model_copy(update={"api_version": snapshot.api_version})
