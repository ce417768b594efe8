"""Works out, from two sightings of a run, what it held in between, at Slurm's own times."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from monster.parse.apportion import apportion
from monster.records import Allocation, Run
from monster.sources.slurm.gres import parse_tres

# What a run holds, by the id of the node.
NodeAllocations = Mapping[int, Allocation]


class AllocationChange(NamedTuple):
    """From this time on the run holds these allocations. After its end it holds none."""

    time: int
    # Whether what it held before may have ended at another time.
    estimated: bool
    allocations: NodeAllocations


class _Event(NamedTuple):
    time: int
    estimated: bool = False
    # True for a suspension and False for a resumption. With None the run gets what Slurm now reports.
    suspends: bool | None = None


def allocation_changes(
    before: Run | None, run: Run, held: NodeAllocations, reported: NodeAllocations, now: int, last_seen: int
) -> list[AllocationChange]:
    """Gives, in order, the changes of a started run since it was last seen, when it was `before`.

    `held` is what it held then, and `reported` is what Slurm now says that it holds while it runs.
    """
    if run.end_time is not None:
        reported = {node: _as_last_seen(held.get(node), each) for node, each in reported.items()}
    suspended = any(each.suspended for each in held.values())
    current = held
    if suspended:
        # What is stored of a suspended run lacks the CPUs that it gets back.
        current = {node: reported.get(node, each) for node, each in held.items()}
    events = (
        _events_since(before, suspended, run, now) if before and held else _events_from_start(before, run)
    )
    changes = []
    for event in sorted(events, key=lambda event: event.time):
        if event.suspends is None:
            current = reported or current
        elif run.end_time is None or event.time <= run.end_time:
            suspended = event.suspends
        guessed = event.suspends is not None and event.estimated
        allocations = {node: _as_held(each, suspended, guessed) for node, each in current.items()}
        changes.append(AllocationChange(event.time, event.estimated, allocations))
    if run.end_time is None:
        return changes
    if suspended and held and last_seen > run.end_time:
        # Slurm dates a suspended job's end back to the suspension, but it held its memory until now.
        return [*changes, AllocationChange(last_seen, True, {})]
    return [*changes, AllocationChange(run.end_time, run.estimated, {})]


def last_known_allocations(
    before: Run, run: Run, held: NodeAllocations, reported: NodeAllocations
) -> NodeAllocations:
    """Gives what stands in for reported allocations that are in doubt: those held, until a resize."""
    if not held or before.resize_time != run.resize_time:
        return reported
    if not reported.keys() >= held.keys():
        # Only a suspended run needs these, for the CPUs that it gets back.
        cpus = apportion(run.cpus or 0, [1] * len(held))
        reported = {node: replace(held[node], cpus=count) for node, count in zip(held, cpus, strict=True)}
    return {node: _as_last_seen(each, reported[node]) for node, each in held.items()}


def started_anew(before: Run, run: Run) -> bool:
    """Whether Slurm started the job again once its nodes had booted. It accounts for it only from then."""
    return "CONFIGURING" in before.flags and before.start_time != run.start_time


def billing_changed_by_resize(before: Run, run: Run) -> bool:
    """Whether what was held before a resize needs its own billing, since the run's row has only the last."""
    return (
        before.resize_time != run.resize_time
        and parse_tres(before.allocated_tres).billing is not None
        and before.billing_per_cpu != run.billing_per_cpu
    )


def _events_from_start(before: Run | None, run: Run) -> list[_Event]:
    begin = run.start_time or 0
    if before and before.start_time and before.end_time:
        # A run that was ended by a guess goes on from there.
        begin = max(begin, before.end_time)
    later = [event._replace(time=max(event.time, begin)) for event in _suspensions(None, False, run)]
    return [_Event(begin), *later]


def _events_since(before: Run, was_suspended: bool, run: Run, now: int) -> list[_Event]:
    events = _suspensions(before, was_suspended, run)
    if run.resize_time and run.resize_time != before.resize_time:
        events.append(_Event(run.resize_time))
    elif run.end_time is None:
        # Should the allocations differ all the same, Slurm does not say since when.
        events.append(_Event(max(now, run.suspend_time or 0), estimated=True))
    return events


def _suspensions(before: Run | None, was_suspended: bool, run: Run) -> list[_Event]:
    """Dates the suspensions and resumptions between two sightings.

    Slurm gives only the last of them, and how long the job ran before its last pause. That dates up to two
    of them exactly, and gives more of them the right total.
    """
    since, ran = run.start_time or 0, run.seconds_before_suspend
    if before:
        since = before.suspend_time or since
        ran -= before.seconds_before_suspend
    last = run.suspend_time or since
    if last == since and not ran and run.end_time is not None:
        return []
    is_suspended = run.state == "SUSPENDED" if run.end_time is None else run.end_time <= last
    events = [_Event(last, suspends=is_suspended)]
    unseen = last - ran if was_suspended else since + ran
    if since <= unseen < last:
        events.insert(0, _Event(unseen, estimated=is_suspended != was_suspended, suspends=not was_suspended))
    return events


def _as_held(allocation: Allocation, suspended: bool, guessed: bool) -> Allocation:
    if suspended:
        allocation = allocation.while_suspended()
    return replace(allocation, estimated=True) if guessed else allocation


def _as_last_seen(seen: Allocation | None, reported: Allocation) -> Allocation:
    """Gives the allocation that was seen, as while running. A finished job no longer names its GPUs."""
    if seen is None:
        return reported
    seen = replace(seen, billing_per_cpu=None)
    if seen.suspended:
        return replace(seen, cpus=reported.cpus, cpu_ids=reported.cpu_ids, suspended=False)
    return seen
