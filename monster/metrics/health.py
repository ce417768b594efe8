"""The collector's own health."""

from collections.abc import Iterator

from monster.collect.collector import Collector
from monster.metrics.family import Family, counter, gauge
from monster.records import Snapshot

# Poll times are whole seconds, and the write comes between two polls.
_SLACK_SECONDS = 5


def is_fresh(snapshot: Snapshot, now: float) -> bool:
    """Until an interval after the next poll, if just as slow, should have replaced it."""
    limit = 2 * (snapshot.interval_seconds + snapshot.duration_seconds) + _SLACK_SECONDS
    return abs(now - snapshot.time) <= limit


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
    health, standing_by = collector.health, collector.standing_by
    up = standing_by or (fresh is not None and fresh.error is None)
    yield from poll_families(fresh, health.last_good_time, up=up)
    yield gauge("monster_standing_by", "1 while another collector is at work on this cluster.", standing_by)
    yield gauge("monster_poll_interval_seconds", "The time between polls.", collector.settings.interval)
    yield counter("monster_polls_total", "Polls since the collector started.", health.polls)
    yield counter("monster_failed_polls_total", "Polls that failed since then.", health.failed_polls)
    yield gauge("monster_database_up", "1 if the database answered when last needed.", health.database_up)
    yield gauge("monster_spooled_polls", "Polls that wait on disk for the database.", health.spooled_polls)
    yield gauge("monster_spool_bytes", "The size of the spool.", health.spool_bytes)
    yield gauge("monster_spool_limit_bytes", "The size at which polls are lost.", health.spool_limit_bytes)
