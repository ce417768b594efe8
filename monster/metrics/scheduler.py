"""The metrics of the scheduler and of fair shares, as sdiag and sshare give them."""

import math
from collections.abc import Iterator, Sequence

from monster.metrics.family import Family, counter, gauge
from monster.records import Diagnostics, FairShare

# The end of the metric's name, its field and its meaning.
_GAUGES = (
    ("threads", "threads", "Server threads at work in slurmctld."),
    ("queue_size", "agent_queue", "Outgoing RPCs that wait to be sent."),
    ("dbd_queue_size", "dbd_queue", "Messages that wait for slurmdbd."),
    ("last_cycle", "last_cycle_microseconds", "The last main scheduling cycle, in microseconds."),
    ("mean_cycle", "mean_cycle_microseconds", "The mean main scheduling cycle, in microseconds."),
    ("cycle_per_minute", "cycles_per_minute", "Main scheduling cycles a minute."),
    ("backfill_last_cycle", "last_backfill_microseconds", "The last backfill cycle, in microseconds."),
    ("backfill_mean_cycle", "mean_backfill_microseconds", "The mean backfill cycle, in microseconds."),
    ("backfill_depth_mean", "mean_backfill_depth", "Jobs examined in the mean backfill cycle."),
)
_COUNTERS = (
    ("backfilled_jobs_since_start_total", "backfilled_since_start", "Jobs backfilled since the start."),
    ("backfilled_jobs_since_cycle_total", "backfilled_since_reset", "Jobs backfilled since sdiag's reset."),
    ("backfilled_heterogeneous_total", "backfilled_components", "Heterogeneous components backfilled."),
)


def scheduler_families(diagnostics: Diagnostics | None) -> Iterator[Family]:
    if diagnostics is None:
        return
    for kind, rows in ((gauge, _GAUGES), (counter, _COUNTERS)):
        for name, field, meaning in rows:
            yield kind(f"slurm_scheduler_{name}", meaning, getattr(diagnostics, field))


def share_families(shares: Sequence[FairShare] | None) -> Iterator[Family]:
    """Gives the metrics of root and of the accounts directly below it."""
    top = [each for each in shares or () if each.parent in (None, "root")]
    yield Family(
        "slurm_account_fairshare",
        "sshare's FairShare. NaN under Fair Tree, which ranks only users.",
        ("account",),
        {(each.account,): math.nan if each.factor is None else each.factor for each in top},
    )
    for field, column in (("normalized_shares", "NormShares"), ("effective_usage", "EffectvUsage")):
        series: dict[tuple[str, ...], float | None] = {(each.account,): getattr(each, field) for each in top}
        yield Family(f"slurm_account_{field}", f"sshare's {column}, from 0 to 1.", ("account",), series)
