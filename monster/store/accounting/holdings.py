"""The rules by which an accounting row changes what a run is known to have held."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from monster.records import Allocation, Record, Segment


class Held(Record, frozen=True):
    start_time: int
    end_time: int | None
    end_estimated: bool
    node_id: int
    share: Allocation


def with_segment(held: tuple[Held, ...], segment: Segment, node_ids: Mapping[str, int]) -> tuple[Held, ...]:
    """Accounting redoes its own parts, settles estimated ends and adds the unseen. A poll's share stays."""
    run, pause = segment.row.run, segment.suspended_seconds
    if run.start_time is None:
        return held
    settled, final = run.end_time is not None and not run.estimated, run.state != "RESIZING"
    if not held:
        return tuple(
            [
                part
                for name, share in segment.shares.items()
                for part in _with_pause(
                    Held(segment.since, segment.until, not settled, node_ids[name], share), pause
                )
            ]
        )
    period = Held(segment.since, segment.until, not settled, 0, next(iter(segment.shares.values())))
    shares = {node_ids[name]: share for name, share in segment.shares.items()}
    if own := _made_by_accounting(held, period):
        redone = set(own)
        held = tuple(each for each in held if each not in redone)
        period, shares, pause = _redone(own, period, shares, pause)
    if 0 in shares and any(each.node_id for each in held):
        # The row names no nodes, so it speaks for those whose end is not known.
        shares = {each.node_id: each.share for each in held if each.end_time is None or each.end_estimated}
    by_node: dict[int, list[Held]] = {}
    for each in sorted(held, key=lambda each: each.start_time):
        by_node.setdefault(each.node_id, []).append(each)
    until = period.end_time or 0
    for node_id, share in shares.items():
        known, given = by_node.setdefault(node_id, []), replace(period, node_id=node_id, share=share)
        if settled and final:
            _drop_guesses_after(known, until)
        if not (same_time := overlapping(known, given)):
            seen = [each.share for each in known if not (each.share.accounted or each.share.suspended)]
            if seen:
                given = replace(given, share=replace(seen[-1], billing_per_cpu=None))
            known += _with_pause(given, pause)
        elif (last := same_time[-1]) is known[-1] and _is_settled_by(last, given, final=final):
            known[-1] = replace(last, end_time=max(until, last.start_time), end_estimated=given.end_estimated)
    held = tuple(each for known in by_node.values() for each in known)
    return tuple(_released(each, segment) for each in held) if settled and final else held


def _released(held: Held, last: Segment) -> Held:
    """Nothing of a finished run is still held. A node that its last row does not name went at a resize."""
    if held.end_time is not None:
        return held
    run = last.row.run
    resized = held.start_time <= run.submit_time == last.since
    end = last.since if resized else last.until
    return replace(held, end_time=max(end, held.start_time), end_estimated=True)


def _drop_guesses_after(known: list[Held], end: int) -> None:
    """Polls that did not see a run end may have gone on to give it intervals after its end."""
    if known and (known[-1].end_time is None or known[-1].end_estimated):
        while len(known) > 1 and known[-1].start_time >= end:
            known.pop()
            known[-1] = replace(known[-1], end_estimated=True)


def _made_by_accounting(held: tuple[Held, ...], period: Held) -> list[Held]:
    """The parts that an earlier row for this period left: what ran, and the pause after it."""
    accounted = [each for each in held if each.share.accounted]
    hit = {each for each in accounted if overlapping([replace(each, node_id=0)], period)}

    def pause_begins(each: Held) -> int | None:
        return each.start_time if each.share.suspended else each.end_time

    seams = {*map(pause_begins, hit)} & {each.start_time for each in accounted if each.share.suspended}
    return [each for each in accounted if each in hit or pause_begins(each) in seams]


def _redone(
    own: list[Held], period: Held, shares: dict[int, Allocation], pause: int
) -> tuple[Held, dict[int, Allocation], int]:
    """The row may be older than what is stored, have fewer columns, or be cut to a window by sacct -T."""
    last = max(own, key=lambda each: (each.end_time, each.start_time))
    stored_end, given_end = last.end_time or 0, period.end_time or 0
    if (stored_end, not last.end_estimated) > (given_end, not period.end_estimated) and (
        period.end_estimated or not last.end_estimated
    ):
        period = replace(period, end_time=stored_end, end_estimated=last.end_estimated)
    period = replace(period, start_time=min(period.start_time, *(each.start_time for each in own)))
    stored = {each.node_id: each.share for each in own if not each.share.suspended}
    if 0 in shares and any(stored):
        shares = stored
    paused = [(each.end_time or 0) - each.start_time for each in own if each.share.suspended]
    return (
        period,
        {n: _filled(share, stored.get(n, share)) for n, share in shares.items()},
        max([pause, *paused]),
    )


def _filled(new: Allocation, old: Allocation) -> Allocation:
    gpus = new if new.gpus or new.shards or old.gpus is None else old
    return replace(
        new,
        cpus=new.cpus or old.cpus,
        memory_mib=precise_memory(old.memory_mib, new.memory_mib),
        gpus=gpus.gpus,
        gpu_models=gpus.gpu_models,
        gpu_counts=gpus.gpu_counts,
        shards=gpus.shards,
        billing_per_cpu=old.billing_per_cpu,
    )


def precise_memory(old: int | None, new: int | None) -> int | None:
    """sacct rounds memory to two decimals of its unit, so a figure that differs by no more is no news."""
    return old if new is None or (old is not None and abs(new - old) <= max(old / 200, 6)) else new


def _is_settled_by(stored: Held, given: Held, *, final: bool) -> bool:
    if stored.end_time is None:
        return final and not given.end_estimated
    return stored.end_estimated and (not given.end_estimated or (given.end_time or 0) > stored.end_time)


def overlapping(held: Iterable[Held], given: Held) -> list[Held]:
    start, end = given.start_time, given.end_time or 0
    return [
        each
        for each in held
        if each.node_id == given.node_id
        and (each.start_time == start or (each.start_time < end and start < (each.end_time or end + 1)))
    ]


def seconds_within(held: Held, since: int, until: int) -> int:
    return max(min(held.end_time or until, until) - max(held.start_time, since), 0)


def with_share(held: Held, since: int, until: int, share: Allocation) -> list[Held]:
    """Splits an interval, so that it has another share wherever it is between `since` and `until`."""
    since, until = max(since, held.start_time), min(until, held.end_time or until)
    parts = [
        replace(held, end_time=since, end_estimated=False),
        replace(held, start_time=since, end_time=until, end_estimated=False, share=share),
        replace(held, start_time=until),
    ]
    *earlier, last = [each for each in parts if each.start_time != each.end_time]
    return [*earlier, replace(last, end_estimated=held.end_estimated)]


def _with_pause(held: Held, seconds: int) -> list[Held]:
    """Accounting says how long a job was suspended, but not when. The end is as good a guess as any."""
    if not seconds or held.end_time is None:
        return [held]
    share, paused_at = replace(held.share, estimated=True), held.end_time - seconds
    return [
        replace(held, end_time=paused_at, end_estimated=False, share=share),
        replace(held, start_time=paused_at, share=share.while_suspended()),
    ]
