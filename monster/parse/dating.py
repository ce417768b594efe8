"""Chooses the time under which a poll is stored, when this machine's clock or Slurm's is wrong."""

from typing import NamedTuple

from msgspec.structs import replace

from monster.records import Snapshot

# Clocks that differ by less than this agree.
TOLERANCE_SECONDS = 30
_JUMP_SECONDS = 900
# A history that is longer than this is likelier to be right than a clock that says it lies in the future.
_NEW_HISTORY_SECONDS = 86_400


class LastPoll(NamedTuple):
    """The time of a cluster's last poll, how far our clock was ahead of that, and what Slurm's showed."""

    time: int | None
    clock_lead: int | None
    slurm_time: int | None


class PollsAhead(NamedTuple):
    """The first and the last stored poll that lie after the present, and the one before them."""

    previous: int | None
    first: int
    last: int


def poll_time(snapshot: Snapshot, last: LastPoll, *, fresh: bool) -> int:
    """Gives our clock's time if Slurm's agrees with it, and else Slurm's, by which the jobs are dated.

    Slurm's clock is not followed when it stops or jumps. A poll from the spool is not `fresh`.
    """
    own = snapshot.time
    expected = own - (last.clock_lead or 0)
    if snapshot.diagnostics is None:
        return expected
    slurms = snapshot.diagnostics.slurm_time
    if own - TOLERANCE_SECONDS <= slurms <= own + snapshot.duration_seconds + TOLERANCE_SECONDS:
        return own
    if last.time is None:
        return slurms
    advance = slurms - (last.slurm_time or last.time)
    if advance < 0 and not fresh:
        # The poll was made before the last one.
        return last.time + advance
    if advance == 0 and min(own, expected) > last.time + 1:
        # Slurm's clock stands still, or a cache repeats its reply.
        return own
    jumped_ahead = expected > last.time and slurms > expected + _JUMP_SECONDS
    return slurms if advance > 0 and slurms > last.time and not jumped_ahead else expected


def seconds_dated_ahead(ahead: PollsAhead, now: int, interval: int, clock_lead: int) -> int | None:
    """Gives how far stored polls were dated ahead, or None if the clocks may have stepped back instead.

    Polls that were dated ahead have left a gap where they belong, which is long enough to hold them.
    """
    shift = ahead.last - (now - interval)
    if ahead.previous is None:
        is_new = ahead.last - ahead.first <= _NEW_HISTORY_SECONDS
        was_in_doubt = clock_lead < -TOLERANCE_SECONDS or ahead.first - now > _JUMP_SECONDS
        return shift if is_new and was_in_doubt else None
    shift = min(shift, ahead.first - ahead.previous - 1)
    return shift if ahead.last - shift < now else None


def redated(snapshot: Snapshot, time: int) -> Snapshot:
    """Gives a copy of the poll with its own times moved to begin at `time`."""
    if not (shift := time - snapshot.time):
        return snapshot
    return replace(
        snapshot,
        time=time,
        queue_time=snapshot.queue_time and snapshot.queue_time + shift,
        details_times={job_id: each + shift for job_id, each in (snapshot.details_times or {}).items()},
    )
