"""Merges what an old database says of a job id into the stored runs. Merging it twice changes nothing.

What monster's own polls or accounting gave always wins.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from monster.parse.accounting.old_runs import is_from_old_database, is_same_run, with_old_details
from monster.parse.accounting.precedence import has_exact_end
from monster.parse.accounting.segments import STALE_PENDING_SECONDS
from monster.parse.accounting.stored_run import RunsByJob, RunsOfJob, StoredRun
from monster.parse.conversion.holdings import with_holdings
from monster.parse.conversion.sightings import SLACK_SECONDS
from monster.records import VANISHED, Run, Usage
from monster.records.old_jobs import OLD_INTERVAL, SeenJob, Sighting

# A job that seems to have waited this long has the row of an earlier one with its id.
_LONGEST_WAIT_SECONDS = 365 * 86_400
_ENDING = ("state", "end_time", "exit_code", "exit_signal", "derived_exit_code")
_START = ("start_time", "node_list", "node_count", "cpus", "size_estimated")


class OldRunMerger:
    def __init__(
        self, node_ids: Mapping[str, int], current_since: int | None, queue_time: int | None
    ) -> None:
        """What was seen from `current_since` on still goes on. That is None once MonSter has stopped.

        `queue_time` is when monster last read the queue. An older job that it did not see waits no more.
        """
        self._node_ids, self._current_since = node_ids, current_since
        self._queue_time = queue_time or 0

    def merge(self, stored: RunsByJob, jobs: Iterable[SeenJob]) -> RunsByJob:
        merged = {}
        for job in jobs:
            runs = merged[job.job_id] = dict(stored.get(job.job_id, ()))
            for sightings in _by_run(job.other_sightings):
                self._merge_other_run(runs, job, sightings)
            if job.run:
                self._merge_last_run(runs, job, job.run)
        return merged

    def _merge_last_run(self, runs: RunsOfJob, job: SeenJob, run: Run) -> None:
        """Merges the run that the job's row describes."""
        start = run.start_time
        seen_until = run.end_time or max((each.last for each in job.sightings), default=start)
        same = next((each for each in runs.values() if is_same_run(each, start, seen_until)), None)
        first = runs.get(run.submit_time)
        if first and first is not same and not _is_earlier_run(first, run):
            same, first = same or first, None
        waited_years = (start or 0) > run.submit_time + _LONGEST_WAIT_SECONDS
        if (first and first is not same) or waited_years:
            if not (time := start or run.end_time):
                return
            run = run if run.restarts else _bare(run.job_id, time, like=run)
            run = replace(run, submit_time=time, eligible_time=None, start_estimated=start is not None)
            same = same or runs.get(time)
        if same and not is_from_old_database(same):
            runs[same.run.submit_time] = _improved(same, self._built(run, job, None))
        elif same and same.run.start_time and not start:
            return
        else:
            if same:
                del runs[same.run.submit_time]
                # Another old database may have seen less of it.
                run = same.run if has_exact_end(same.run) else run
            runs[run.submit_time] = self._built(run, job, same)

    def _merge_other_run(self, runs: RunsOfJob, job: SeenJob, sightings: Sequence[Sighting]) -> None:
        """Merges a run that only node_jobs shows: a later run took its row, or it never had one."""
        start, end = sightings[0].first, max(each.end for each in sightings)
        last_run = job.run
        if last_run and not (
            last_run.submit_time - SLACK_SECONDS
            <= start
            <= (last_run.start_time or last_run.end_time or start)
        ):
            # It is not between the row's first sighting and its last run, so the row says nothing of it.
            last_run = None
        state = "REQUEUED" if last_run and last_run.restarts else VANISHED
        near = (
            each for each in runs.values() if is_same_run(each, start - SLACK_SECONDS, end + OLD_INTERVAL)
        )
        same = next((each for each in near if each.run.start_time != _start_of(job)), None)
        ours = (each for each in runs.values() if not is_from_old_database(each))
        if any(is_same_run(each, start, end) for each in ours):
            return
        if same and (has_exact_end(same.run) or not is_from_old_database(same)):
            return
        if same:
            end = max(end, same.run.end_time or 0)
            run = replace(same.run, state=state, flags=(), end_time=end, estimated=True)
        else:
            run = replace(_bare(job.job_id, start), state=state, end_time=end, estimated=True)
            if last_run:
                run = _with_first_details(run, last_run, runs.get(last_run.submit_time))
        taken = runs.get(run.submit_time)
        if same or taken is None or (is_from_old_database(taken) and taken.run.start_time is None):
            seen = replace(job, nodes=(), sightings=tuple(sightings), suspensions=())
            runs[run.submit_time] = with_holdings(run, seen, same, self._node_ids)

    def _built(self, run: Run, job: SeenJob, stored: StoredRun | None) -> StoredRun:
        """Completes a run. One that is unfinished, and that MonSter no longer sees, gets an estimated end."""
        current_since = self._current_since
        if run.start_time is None:
            is_stale = current_since is None or run.submit_time < max(
                current_since - STALE_PENDING_SECONDS, self._queue_time
            )
            if run.end_time is None and (is_stale or (stored and stored.run.end_time)):
                run = replace(run, state=VANISHED, flags=(), end_time=run.submit_time, estimated=True)
            return StoredRun(run, Usage(priority=job.priority))
        built = with_holdings(run, job, stored, self._node_ids)
        if stored and stored.usage.priority is not None:
            built = replace(built, usage=replace(built.usage, priority=stored.usage.priority))
        seen_until = max(each.end_time or 0 for each in built.intervals)
        if run.end_time is None and (current_since is None or seen_until < current_since):
            lost = replace(built.run, state=VANISHED, flags=(), end_time=seen_until, estimated=True)
            return replace(built, run=lost)
        return built


def runs_concerned(jobs: Iterable[SeenJob]) -> list[Run]:
    """Gives runs whose times span all that is said of each job, by which to look up the stored ones."""
    runs = []
    for job in jobs:
        times = [time for each in job.sightings + job.other_sightings for time in (each.first, each.last)]
        if job.run:
            times += [job.run.submit_time, job.run.end_time or job.run.start_time or job.run.submit_time]
        runs.append(Run(job_id=job.job_id, submit_time=min(times), state="", end_time=max(times)))
    return runs


def _by_run(sightings: Iterable[Sighting]) -> Iterator[list[Sighting]]:
    """Groups sightings into stretches of consecutive polls."""
    group: list[Sighting] = []
    last = 0
    for each in sorted(sightings, key=lambda each: each.first):
        if group and each.first > last + SLACK_SECONDS:
            yield group
            group = []
        group.append(each)
        last = max(last, each.last)
    if group:
        yield group


def _start_of(job: SeenJob) -> int | None:
    return job.run.start_time if job.run else None


def _is_earlier_run(first: StoredRun, run: Run) -> bool:
    """Says whether the stored run with a row's submit time was over before the row's own run began."""
    stored = first.run
    if stored.start_estimated and not run.restarts and not is_from_old_database(first):
        # A file's guess may be far from the truth.
        return False
    if stored.start_time is None:
        return has_exact_end(stored) and (stored.end_time or 0) < (run.start_time or run.end_time or 0)
    return stored.start_time < (run.start_time or 0) or (run.start_time is None and bool(run.restarts))


def _bare(job_id: int, time: int, like: Run | None = None) -> Run:
    """Gives a run of which nothing is known but, from `like`, what MonSter updated in a reused row."""
    run = Run(
        job_id=job_id,
        submit_time=time,
        state=VANISHED,
        start_time=time,
        start_estimated=True,
        polled=False,
        exclusive=None,
        gpus=None,
        shards=None,
        requested_gpus=None,
        restarts=None,
    )
    updated = (*_ENDING, "start_time", "resize_time", "user_name", "restarts")
    return replace(run, **{name: getattr(like, name) for name in updated}) if like else run


def _with_first_details(run: Run, last_run: Run, first: StoredRun | None) -> Run:
    """Gives an earlier run what the row still has of its first sighting. The first gets its submit time."""
    is_first = first is None or (is_from_old_database(first) and first.run.start_time is None)
    if not (is_first or last_run.restarts):
        return run
    return replace(
        last_run,
        **{name: getattr(run, name) for name in _ENDING},
        submit_time=last_run.submit_time if is_first else run.submit_time,
        start_time=min(max(run.submit_time, last_run.submit_time), run.end_time or 0),
        user_name=last_run.user_name if last_run.restarts else None,
        flags=(),
        eligible_time=None,
        resize_time=None,
        restarts=None,
        estimated=True,
        start_estimated=True,
    )


def _improved(ours: StoredRun, old: StoredRun) -> StoredRun:
    """Adds to a run from polls or accounting what they missed, such as an end during a gap."""
    run = ours.run
    lacks_end = run.state == VANISHED or (run.end_time is None and not run.polled)
    if lacks_end and has_exact_end(old.run):
        ended = replace(run, flags=(), estimated=False, **{name: getattr(old.run, name) for name in _ENDING})
        if run.start_time is None:
            started = replace(ended, **{name: getattr(old.run, name) for name in _START})
            ours = replace(ours, run=started, intervals=old.intervals)
        elif old.run.start_time is not None:
            end = old.run.end_time or 0
            last = max((each.end_time or 0 for each in ours.intervals), default=0)
            intervals = tuple(
                replace(each, end_time=max(end, each.start_time), end_estimated=False)
                if each.end_time == last and each.end_estimated
                else each
                for each in ours.intervals
            )
            ours = replace(ours, run=ended, intervals=intervals)
    return ours if run.polled else with_old_details(ours, old)
