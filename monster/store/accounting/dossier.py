"""All that is stored of one run, and the rules by which accounting adds to it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from monster.records import Accounted, Allocation, Run, Segment, Step, Usage

_BLANK = astuple(Run(0, 0, ""))
_NO_USAGE = Usage()


class Held(NamedTuple):
    start_time: int
    end_time: int | None
    end_estimated: bool
    node_id: int
    share: Allocation


class Dossier(Struct, gc=False):
    run: Run
    usage: Usage = _NO_USAGE
    steps: tuple[Step, ...] = ()
    held: tuple[Held, ...] = ()


def merge(runs: dict[int, Dossier], segment: Segment, node_ids: Mapping[str, int]) -> None:
    """`runs` are those of the segment's job id, by submit time. Merging twice changes nothing."""
    row = segment.row
    run = row.run
    if run.state == "RESIZING":
        run = replace(
            run, state="RUNNING", resize_time=run.end_time, end_time=None, exit_code=None, exit_signal=None
        )
    old = runs.get(run.submit_time) or _resized_into(runs.values(), run)
    steps = _with_steps(old.steps, row.steps) if old else row.steps
    held = _with_segment(old.held if old else (), segment, node_ids)
    if old:
        run = _with_run(old.run, run)
    usage = _usage(old.usage if old else _NO_USAGE, row, segment.suspended_seconds, steps, run)
    dossier = runs[run.submit_time] = Dossier(run, usage, steps, held)
    # The later part of a resized run may have been stored first, as a run of its own.
    while (
        (later := runs.get(dossier.run.resize_time or -1)) and later is not dossier and not later.run.polled
    ):
        del runs[later.run.submit_time]
        run, steps = _with_run(dossier.run, later.run), _with_steps(dossier.steps, later.steps)
        unknown = tuple(each for each in later.held if not _overlapping(dossier.held, each))
        usage = _usage(later.usage, Accounted(run), 0, steps, run)
        dossier = runs[run.submit_time] = Dossier(run, usage, steps, dossier.held + unknown)


def _resized_into(stored: Iterable[Dossier], run: Run) -> Dossier | None:
    """Accounting goes on after a resize with a row that is submitted and started at that moment."""
    if run.start_time is not None and run.start_time <= run.submit_time:
        for dossier in stored:
            if dossier.run.submit_time < run.submit_time <= (dossier.run.resize_time or 0):
                return dossier
    return None


def _with_run(old: Run, new: Run) -> Run:
    resize_time = max(old.resize_time or 0, new.resize_time or 0) or None
    if new.submit_time != old.submit_time:
        new = replace(
            new, submit_time=old.submit_time, start_time=old.start_time, eligible_time=old.eligible_time
        )
    if new.end_time is not None and not new.estimated:
        newer = old.end_time is None or old.estimated or not old.polled
    else:
        # Unfinished, so it may be older than what is stored.
        is_last_part = new.resize_time in (None, resize_time)
        newer = (
            not old.polled
            and old.end_time is None
            and is_last_part
            and bool(new.start_time or not old.start_time)
        )
    if not newer:
        return replace(old, resize_time=resize_time, user_name=old.user_name or new.user_name)
    # sacct cuts a long name with a +, and takes 128 off an exit code.
    if new.name and new.name.endswith("+") and (old.name or "").startswith(new.name[:-1]):
        new = replace(new, name=old.name)
    if new.exit_code is not None and old.exit_code == new.exit_code + 128:
        new = replace(new, exit_code=old.exit_code)
    given = zip(astuple(old), astuple(new), _BLANK, strict=True)
    run = Run(*(was if value == blank else value for was, value, blank in given))
    waiting = {} if new.array_task_id is None else {"array_tasks": None, "array_task_count": None}
    return replace(
        run,
        flags=(),
        reason=new.reason,
        resize_time=resize_time,
        estimated=new.estimated,
        polled=old.polled,
        **waiting,
    )


def _with_steps(old: tuple[Step, ...], new: tuple[Step, ...]) -> tuple[Step, ...]:
    steps = {step.step: step for step in old}
    for step in new:
        if (known := steps.get(step.step)) and known != step:
            # A file with fewer columns, or an older one, takes nothing away.
            first, second = (known, step) if known.end_time and not step.end_time else (step, known)
            step = Step(
                *(b if a is None else a for a, b in zip(astuple(first), astuple(second), strict=True))
            )
        steps[step.step] = step
    return tuple(steps.values())


def _usage(old: Usage, row: Accounted, suspended: int, steps: tuple[Step, ...], run: Run) -> Usage:
    """As seff counts: CPU time over all steps, and the memory of the largest step."""
    cpu = rss = used = energy = gpu = None
    if run.end_time is not None and run.start_time is not None:
        # Without steps, sacct prints a CPU time of 0 for "not asked for".
        times = [step.cpu_seconds for step in steps if step.cpu_seconds is not None]
        cpu = sum(times) if times else row.cpu_seconds or old.cpu_seconds
        rss = _peak([row.max_rss_mib, old.max_rss_mib, *(step.max_rss_mib for step in steps)])
        used = _peak([step.total_rss_mib for step in steps]) or rss
        energy = (
            row.energy_joules
            or old.energy_joules
            or max([step.energy_joules or 0 for step in steps], default=0)
        )
        gpu = _peak([step.gpu_percent for step in steps])
    return Usage(
        accounted=True,
        priority=row.priority if old.priority is None else old.priority,
        suspended_seconds=max(suspended, old.suspended_seconds or 0) or None,
        cancelled_by=old.cancelled_by if row.cancelled_by is None else row.cancelled_by,
        cpu_seconds=cpu,
        max_rss_mib=rss,
        used_memory_mib=used,
        energy_joules=energy or None,
        gpu_percent=gpu,
    )


def _peak(values: list[float | None]) -> float | None:
    return max([value for value in values if value is not None], default=None)


def _with_segment(held: tuple[Held, ...], segment: Segment, node_ids: Mapping[str, int]) -> tuple[Held, ...]:
    """Accounting settles ends that were estimated, and adds what no poll saw. It changes no share."""
    run, until = segment.row.run, segment.until
    if run.start_time is None:
        return held
    settled = run.end_time is not None and not run.estimated
    new = [
        Held(segment.since, until, not settled, node_ids[name], share)
        for name, share in segment.shares.items()
    ]
    if not held:
        return tuple(part for each in new for part in _with_pause(each, segment.suspended_seconds))
    if any(each.node_id for each in held) and not new[0].node_id:
        # The row names no nodes, so it speaks for those that are known.
        new = [new[0]._replace(node_id=node_id) for node_id in dict.fromkeys(each.node_id for each in held)]
    elif new[0].node_id:
        held = tuple(each for each in held if each.node_id)
    by_node: dict[int, list[Held]] = {}
    for each in sorted(held, key=lambda each: each.start_time):
        by_node.setdefault(each.node_id, []).append(each)
    for each in new:
        known = by_node.setdefault(each.node_id, [])
        if not (same_time := _overlapping(known, each)):
            exact = [other.share for other in known if not (other.share.estimated or other.share.suspended)]
            known += _with_pause(each._replace(share=exact[-1]) if exact else each, segment.suspended_seconds)
        elif (last := same_time[-1]) is known[-1] and _is_settled_by(
            last, each, final=run.state != "RESIZING"
        ):
            known[-1] = last._replace(end_time=max(until, last.start_time), end_estimated=not settled)
    parts = [each for known in by_node.values() for each in known]
    if settled and run.state != "RESIZING":
        # Nothing of a finished run is still held, whatever its last row names.
        parts = [
            p if p.end_time else p._replace(end_time=max(until, p.start_time), end_estimated=True)
            for p in parts
        ]
    return tuple(parts)


def _is_settled_by(stored: Held, given: Held, *, final: bool) -> bool:
    if stored.end_time is None:
        return final and not given.end_estimated
    return stored.end_estimated and (not given.end_estimated or (given.end_time or 0) > stored.end_time)


def _overlapping(held: Iterable[Held], given: Held) -> list[Held]:
    start, end = given.start_time, given.end_time or 0
    return [
        each
        for each in held
        if each.node_id == given.node_id
        and (each.start_time == start or (each.start_time < end and start < (each.end_time or end + 1)))
    ]


def _with_pause(held: Held, seconds: int) -> list[Held]:
    """Accounting says how long a job was suspended, but not when. The end is as good a guess as any."""
    if not seconds or held.end_time is None:
        return [held]
    share, paused_at = replace(held.share, estimated=True), held.end_time - seconds
    return [
        held._replace(end_time=paused_at, end_estimated=False, share=share),
        held._replace(start_time=paused_at, share=replace(share, cpus=0, cpu_ids=None, suspended=True)),
    ]
