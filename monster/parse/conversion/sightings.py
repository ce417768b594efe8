"""Works out from slurm.node_jobs when and where each job was seen, one slice after another.

A set of minutes is an integer, whose lowest bit is the slice's first minute.
"""

import bisect
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from monster.parse.conversion.job_rows import priority_of, run_of
from monster.records import Run
from monster.records.old_jobs import OLD_INTERVAL, OldJob, SeenJob, Sighting, SlurmLayout

# The minutes in which a job was seen, by the old nodeid and the CPUs that it was seen with.
Places = Mapping[tuple[int, int], int]
# MonSter dates a poll before it asks, and by its own clock.
SLACK_SECONDS = 90
# The slack before the start of a requeued job, whose earlier run may have lasted until just then.
_REQUEST_SECONDS = 5


class _Said(NamedTuple):
    run: Run | None
    shares: set[tuple[str, int | None]]


class Minutes:
    """The minutes of a slice."""

    def __init__(self, since: int, poll_times: Sequence[int], with_jobs: int) -> None:
        """`poll_times` has a time for each minute. `with_jobs` are those whose poll saw the jobs."""
        self.since, self.poll_times, self.with_jobs = since, poll_times, with_jobs
        self.until = since + OLD_INTERVAL * len(poll_times)

    def before(self, time: int) -> int:
        """Gives the minutes whose polls are before a time."""
        return (1 << bisect.bisect_left(self.poll_times, time)) - 1

    def stretches(self, minutes: int) -> Iterator[tuple[int, int]]:
        """Gives the first and the last poll of each stretch of consecutive minutes."""
        if minutes:
            skipped = (minutes & -minutes).bit_length() - 1
            for found in re.finditer("1+", f"{minutes >> skipped:b}"[::-1]):
                yield self.poll_times[skipped + found.start()], self.poll_times[skipped + found.end() - 1]


class JobFollower:
    """Puts each job's row and sightings together. It remembers the jobs that outlast a slice."""

    def __init__(
        self, layout: SlurmLayout, now: int, node_names: Mapping[int, str], slurm_names: Mapping[str, str]
    ) -> None:
        """`node_names` gives Slurm's names by old nodeid, and `slurm_names` by the names in slurm.jobs."""
        self._layout, self._now = layout, now
        self._node_names, self._slurm_names = node_names, slurm_names
        # The ids of the runs that were seen and have not ended yet, with all that was last said of each.
        self.running: dict[int, _Said] = {}

    def follow(
        self, rows: Mapping[int, OldJob], seen: Mapping[int, Places], minutes: Minutes
    ) -> list[SeenJob]:
        """Gives the jobs of a slice, except those of which it tells nothing new."""
        before, self.running = self.running, {}
        jobs = []
        for job_id in sorted(rows.keys() | seen.keys()):
            places = {key: bits for key, bits in seen.get(job_id, {}).items() if key[0] in self._node_names}
            job = self._seen_job(job_id, rows.get(job_id), places, minutes, seen_before=job_id in before)
            if job.run is None and not job.other_sightings:
                continue
            run, known = job.run, before.get(job_id)
            shares = {(each.node, each.cpus) for each in job.sightings} or (known.shares if known else set())
            said = _Said(run, shares)
            if run and shares and (job.sightings if run.end_time is None else run.end_time >= minutes.until):
                self.running[job_id] = said
            # A run whose end is known was stored whole when it was first seen.
            is_whole = run and run.end_time and not run.resize_time
            if not (is_whole and said == known) or job.other_sightings or job.suspensions:
                jobs.append(job)
        return jobs

    def _seen_job(
        self, job_id: int, row: OldJob | None, places: Places, minutes: Minutes, *, seen_before: bool
    ) -> SeenJob:
        run = run_of(row, self._layout, self._now) if row else None
        listed = (self._slurm_names.get(name, name) for name in (row.nodes if row else ()) if name)
        nodes = tuple(dict.fromkeys(listed))
        during = _minutes_of(run, minutes)
        own = {key: bits & during for key, bits in places.items() if bits & during}
        others = {key: bits & ~during for key, bits in places.items() if bits & ~during}
        return SeenJob(
            job_id,
            run,
            priority_of(row) if row else None,
            nodes,
            self._sightings(own, nodes, minutes),
            self._sightings(others, (), minutes),
            _suspensions(run, own, minutes, seen_before=seen_before) if run and during else (),
        )

    def _sightings(self, places: Places, nodes: Sequence[str], minutes: Minutes) -> tuple[Sighting, ...]:
        """`nodes` are those of the run in Slurm's order, if they are known."""
        if not places:
            return ()
        keys = sorted(places)
        names = [self._node_names[nodeid] for nodeid, _ in keys]
        counts = [cpus for _, cpus in keys]
        exact = self._layout == "2025"
        if self._layout == "2023":
            # The counts are in Slurm's order, but were handed to the nodes in the order of their ids.
            is_whole = sorted(names) == sorted(nodes)
            exact = is_whole or len(set(counts)) == 1
            if is_whole:
                counts = list(map(dict(zip(nodes, counts, strict=True)).__getitem__, names))
        return tuple(
            Sighting(first, last, name, cpus if cpus > 0 else None, exact and cpus > 0)
            for key, name, cpus in zip(keys, names, counts, strict=True)
            for first, last in minutes.stretches(places[key])
        )


def _minutes_of(run: Run | None, minutes: Minutes) -> int:
    """Gives the minutes in which a sighting of its id is one of this run."""
    if run is None or run.start_time is None:
        return 0
    end = minutes.until if run.end_time is None else run.end_time + 2 * SLACK_SECONDS
    start = run.start_time - (_REQUEST_SECONDS if run.restarts else 2 * SLACK_SECONDS)
    return minutes.before(end) & ~minutes.before(start)


def _suspensions(
    run: Run, places: Places, minutes: Minutes, *, seen_before: bool
) -> tuple[tuple[int, int], ...]:
    """Finds the polls that missed a run after its first sighting. node_jobs has only the jobs that run."""
    seen = 0
    for bits in places.values():
        seen |= bits
    # A run that shrinks may leave the nodes of this database.
    if run.resize_time or not (seen or seen_before):
        return ()
    after_first = -1 if seen_before else -(seen & -seen)
    before_last = (1 << seen.bit_length()) - 1
    if run.end_time is not None:
        before_last |= minutes.before(run.end_time - SLACK_SECONDS)
    missed = minutes.with_jobs & after_first & before_last & ~seen
    return tuple((first, last + OLD_INTERVAL) for first, last in minutes.stretches(missed))
