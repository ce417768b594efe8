"""The collector's own health."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from monster.collect.collector import Collector
from monster.collect.worker import Worker
from monster.metrics.family import Family, counter, gauge
from monster.records import Poll, Snapshot

# Poll times are whole seconds, and the write comes between two polls.
_SLACK_SECONDS = 5
# Each metric's name after monster_source_, its field of Health, and its meaning.
_SOURCE_FIGURES = (
    ("standing_by", "standing_by", "1 while the source is left to another collector."),
    ("polls_total", "polls", "The source's polls since the collector started."),
    ("failed_polls_total", "failed_polls", "Those that failed."),
    ("last_good_poll_timestamp_seconds", "last_good_time", "When its last good poll began."),
    ("spooled_polls", "spooled_polls", "Its polls that wait on disk for the database."),
    ("spool_bytes", "spool_bytes", "Their size."),
    ("spool_limit_bytes", "spool_limit_bytes", "The size at which its polls are lost."),
)


def is_fresh(poll: Poll, now: float) -> bool:
    """Says whether a poll is recent enough to show. It stays so through one missed poll."""
    limit = 2 * (poll.interval_seconds + poll.duration_seconds) + _SLACK_SECONDS
    return abs(now - poll.time) <= limit


def poll_families(snapshot: Snapshot | None, last_good_time: int | None, *, up: bool) -> Iterator[Family]:
    yield gauge("monster_up", "1 if the last poll is recent and had no error, or while standing by.", up)
    yield gauge("monster_last_good_poll_timestamp_seconds", "When the last good poll began.", last_good_time)
    if snapshot:
        yield gauge(
            "monster_poll_duration_seconds", "How long the last poll took.", snapshot.duration_seconds
        )
    if snapshot and snapshot.nodes is not None:
        yield gauge(
            "monster_rejected_records", "Unreadable records in the last poll.", len(snapshot.rejections)
        )
        yield gauge(
            "monster_unreadable_fields", "Unreadable fields in the last poll.", snapshot.unreadable_fields
        )
        yield gauge("monster_clamped_values", "Values clamped to 32 bits in the last poll.", snapshot.clamped)


def collector_families(collector: Collector, fresh: Snapshot | None) -> Iterator[Family]:
    """Gives the health of the polls of slurmctld, if there are any, of the storage, and of every source."""
    if collector.polls_slurm:
        yield from _slurm_families(collector.slurm, fresh)
    database_up = collector.first.health.database_up
    yield gauge("monster_database_up", "1 if the database answered when last needed.", database_up)
    spool_bytes = sum(worker.health.spool_bytes for worker in collector.workers.values())
    yield gauge("monster_spool_bytes", "The size of the spool.", spool_bytes)
    spool_limit = collector.settings.spool_limit_mib * 2**20
    yield gauge("monster_spool_limit_bytes", "The size at which polls are lost.", spool_limit)
    yield from _source_families(collector.workers)


def _slurm_families(worker: Worker[Snapshot], fresh: Snapshot | None) -> Iterator[Family]:
    health = worker.health
    yield from poll_families(fresh, health.last_good_time, up=_is_up(worker))
    yield gauge(
        "monster_standing_by", "1 while another collector is at work on this cluster.", health.standing_by
    )
    yield gauge("monster_poll_interval_seconds", "The time between polls.", worker.interval)
    yield counter("monster_polls_total", "Polls since the collector started.", health.polls)
    yield counter("monster_failed_polls_total", "Polls that failed since then.", health.failed_polls)
    yield gauge("monster_spooled_polls", "Polls that wait on disk for the database.", health.spooled_polls)


def _source_families(workers: Mapping[str, Worker[Any]]) -> Iterator[Family]:
    # A source that the site does not offer has nothing to be healthy about.
    offered: dict[tuple[str, ...], Worker[Any]] = {
        (name,): worker for name, worker in workers.items() if worker.health.offered
    }
    up = {key: _is_up(worker) for key, worker in offered.items()}
    yield Family("monster_source_up", "As monster_up, for each source.", ("source",), up)
    for name, field, meaning in _SOURCE_FIGURES:
        series = {key: getattr(worker.health, field) for key, worker in offered.items()}
        kind: Literal["gauge", "counter"] = "counter" if name.endswith("_total") else "gauge"
        yield Family(f"monster_source_{name}", meaning, ("source",), series, kind)


def _is_up(worker: Worker[Any]) -> bool:
    poll = worker.latest
    if worker.health.standing_by:
        return True
    return poll is not None and poll.error is None and is_fresh(poll, worker.source.clock())
