"""All that is stored of one run, and the rules by which accounting adds to it."""

import math
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import astuple, replace

from monster.records import Accounted, Run, Segment, Step, Usage
from monster.store.accounting import guesses
from monster.store.accounting.holdings import Held, overlapping, precise_memory, with_segment
from monster.store.accounting.pauses import with_missed_pauses
from monster.store.accounting.shrinks import with_earlier_billing, with_known_shares

_BLANK = astuple(Run(0, 0, ""))
_NO_USAGE = Usage()
_DAY = 86_400


class Dossier(Struct, gc=False):
    run: Run
    usage: Usage = _NO_USAGE
    steps: tuple[Step, ...] = ()
    held: tuple[Held, ...] = ()

    def says_the_same(self, other: "Dossier") -> bool:
        """Steps and allocations are read back in any order."""
        return self == other or (
            (self.run, self.usage, {*self.steps}, {*self.held})
            == (other.run, other.usage, {*other.steps}, {*other.held})
        )


# By job id and submit time.
Runs = dict[int, dict[int, Dossier]]


def merge(stored: Runs, segments: Iterable[Segment], node_ids: Mapping[str, int]) -> Runs:
    """The runs of the segments' jobs, as they now are. Merging twice changes nothing."""
    merged: Runs = {}
    # Kept apart, since one id may have thousands of runs and few are resized.
    resized: dict[int, set[int]] = {}
    for segment in _with_zero_billing(sorted(segments, key=lambda segment: segment.row.run.submit_time)):
        given = segment.row.run
        if (runs := merged.get(job_id := given.job_id)) is None:
            runs = merged[job_id] = dict(stored.get(job_id, ()))
            if runs:
                resized[job_id] = {key for key, each in runs.items() if each.run.resize_time}
        old = runs.get(given.submit_time)
        if not old and (keys := resized.get(job_id)):
            old = _resized_into([runs[key] for key in sorted(keys) if key in runs], given)
        if (run := _add(runs, old, segment, node_ids)).resize_time:
            resized.setdefault(job_id, set()).add(run.submit_time)
    return merged


def _with_zero_billing(segments: list[Segment]) -> Iterator[Segment]:
    """Slurm leaves a count of 0 out of a TRES list, but before 17.11 it had no billing at all.

    So a list without billing means 0 from the day on which any run has some, or has a submit line,
    which Slurm has kept since 21.08.
    """
    runs = (segment.row.run for segment in segments)
    since = next((run.submit_time - _DAY for run in runs if run.billing is not None or run.command), math.inf)
    for segment in segments:
        run = segment.row.run
        if run.billing is None and run.allocated_tres and run.submit_time >= since:
            segment = replace(segment, row=replace(segment.row, run=replace(run, billing=0.0)))
        yield segment


def _add(runs: dict[int, Dossier], old: Dossier | None, segment: Segment, node_ids: Mapping[str, int]) -> Run:
    if old and (guesses.has_guess(old.run) or guesses.has_guess(segment.row.run)):
        segment = guesses.informed(segment, old.run, old.held)
        known, held = guesses.corrected(old.run, old.held, segment.row.run)
        old = Dossier(known, old.usage, old.steps, held)
    segment = guesses.marked(segment)
    row = segment.row
    run = row.run
    if run.state == "RESIZING":
        run = replace(
            run, state="RUNNING", resize_time=run.end_time, end_time=None, exit_code=None, exit_signal=None
        )
    usage = _usage(_NO_USAGE, row, segment.suspended_seconds, row.steps, run)
    dossier = Dossier(run, usage, row.steps, with_segment((), segment, node_ids))
    if old and not old.says_the_same(dossier):
        run, steps = _with_run(old.run, run), _with_steps(old.steps, row.steps)
        usage = _usage(old.usage, row, segment.suspended_seconds, steps, run)
        held = with_missed_pauses(with_segment(old.held, segment, node_ids), segment)
        dossier = Dossier(run, usage, steps, held)
    runs[run.submit_time] = dossier
    # The later part of a resized run may have been stored first, as a run of its own.
    while (
        (later := runs.get(dossier.run.resize_time or -1)) and later is not dossier and not later.run.polled
    ):
        del runs[later.run.submit_time]
        run, steps = _with_run(dossier.run, later.run), _with_steps(dossier.steps, later.steps)
        unknown = tuple(each for each in later.held if not overlapping(dossier.held, each))
        usage = _usage(later.usage, Accounted(run), 0, steps, run)
        dossier = runs[run.submit_time] = Dossier(run, usage, steps, dossier.held + unknown)
    if dossier.run.resize_time:
        dossier.held = with_earlier_billing(with_known_shares(dossier.held, segment), segment, dossier.run)
    return dossier.run


def _resized_into(stored: Iterable[Dossier], run: Run) -> Dossier | None:
    """Accounting goes on after a resize with a row that is submitted and started at that moment."""
    for dossier in stored:
        resized = dossier.run.resize_time or 0
        started_at_once = run.start_time is not None and run.start_time <= run.submit_time
        if dossier.run.submit_time < run.submit_time <= resized and (
            started_at_once or run.submit_time == resized
        ):
            return dossier
    return None


def _with_run(old: Run, new: Run) -> Run:
    resize_time = max(old.resize_time or 0, new.resize_time or 0) or None
    if new.submit_time != old.submit_time:
        new = replace(
            new, submit_time=old.submit_time, start_time=old.start_time, eligible_time=old.eligible_time
        )
    if new.end_time is not None and not new.estimated:
        # A poll has the time at which a revoked run started elsewhere, not when this cluster heard of it.
        newer = old.end_time is None or old.estimated or not old.polled or old.state == "REVOKED"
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
        return replace(
            old,
            resize_time=resize_time,
            user_id=new.user_id if old.user_id is None else old.user_id,
            user_name=old.user_name or new.user_name,
            billing=_billing(old, new),
        )
    # sacct -T cuts times to its window.
    starts = filter(None, (old.start_time, new.start_time))
    end = max(old.end_time, new.end_time or 0) if old.end_time and not old.estimated else new.end_time
    memory = precise_memory(old.memory_mib, new.memory_mib)
    new = replace(new, start_time=min(starts, default=None), end_time=end, memory_mib=memory)
    if is_cut_from(new.name, old.name):
        new = replace(new, name=old.name)
    # sacct takes 128 off an exit code.
    if new.exit_code is not None and old.exit_code == new.exit_code + 128:
        new = replace(new, exit_code=old.exit_code)
    given = zip(astuple(old), astuple(new), _BLANK, strict=True)
    run = Run(
        *[
            was if value is None or (value == blank and was is not None) else value
            for was, value, blank in given
        ]
    )
    waiting = {} if new.array_task_id is None else {"array_tasks": None, "array_task_count": None}
    # Accounting has no description, and a poll's is out of date once the run that waited has started.
    described = old.state_description is not None and (old.start_time or not new.start_time)
    return replace(
        run,
        flags=(),
        reason=old.reason if described else new.reason,
        state_description=old.state_description if described else None,
        billing=_billing(run, new),
        resize_time=resize_time,
        estimated=new.estimated,
        polled=old.polled,
        **waiting,
    )


def _billing(old: Run, new: Run) -> float | None:
    """Accounting's figure for a finished run is what was charged, and is always whole."""
    if new.billing is not None and new.end_time is not None and not new.estimated:
        return new.billing
    return old.billing and old.billing // 1


def is_cut_from(name: str | None, whole: str | None) -> bool:
    """sacct cuts a long name with a +."""
    return name is not None and name.endswith("+") and (whole or "").startswith(name[:-1])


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
        rss, step_energy = row.max_rss_mib, 0
        for step in steps:
            if step.cpu_seconds is not None:
                cpu = (cpu or 0) + step.cpu_seconds
            rss, used = _peak(rss, step.max_rss_mib), _peak(used, step.total_rss_mib)
            gpu, step_energy = _peak(gpu, step.gpu_percent), max(step_energy, step.energy_joules or 0)
        rss = _peak(rss, old.max_rss_mib)
        # A file may have lost a step's line, which the job's own total still counts.
        cpu, used = _peak(_peak(cpu, row.cpu_seconds), None if cpu else old.cpu_seconds), used or rss
        energy = row.energy_joules or old.energy_joules or step_energy
    cancelled_by, cancelled_by_name = _canceller(old, row, run)
    return Usage(
        accounted=True,
        priority=row.priority if old.priority is None else old.priority,
        suspended_seconds=max(suspended, old.suspended_seconds or 0) or None,
        cancelled_by=cancelled_by,
        cpu_seconds=cpu,
        max_rss_mib=rss,
        used_memory_mib=used,
        energy_joules=energy or None,
        gpu_percent=gpu,
        cancelled_by_name=cancelled_by_name,
    )


def _canceller(old: Usage, row: Accounted, run: Run) -> tuple[int | None, str | None]:
    """sacct gives a uid and slurmdb a name. One tells the other for root and for the job's own user."""
    uid = old.cancelled_by if row.cancelled_by is None else row.cancelled_by
    name = row.cancelled_by_name or old.cancelled_by_name
    if (uid is None) != (name is None):
        for user in ((0, "root"), (run.user_id, run.user_name)):
            if None not in user and (uid == user[0] or name == user[1]):
                return user
    return uid, name


def _peak(one: float | None, other: float | None) -> float | None:
    return one if other is None or (one is not None and one > other) else other
