"""Compares the stored runs with the merged ones, so that only what differs is written."""

from collections.abc import Iterator
from typing import NamedTuple

from monster.parse.accounting.stored_run import RunsByJob, StoredRun


class Replacement(NamedTuple):
    old: StoredRun
    new: StoredRun

    @property
    def changes_intervals(self) -> bool:
        return set(self.old.intervals) != set(self.new.intervals)

    @property
    def ends_polled_run(self) -> bool:
        """Says whether accounting ends a run that the last poll saw waiting or running."""
        return self.old.run.polled and self.old.run.end_time is None and self.new.run.end_time is not None


class Differences(NamedTuple):
    added: list[StoredRun]
    changed: list[Replacement]
    # Later parts of a resized run that were stored as runs of their own, each with the run that it joins.
    absorbed: list[Replacement]

    def runs_to_write(self) -> list[StoredRun]:
        return self.added + [new for _, new in self.changed]

    def earliest_times(self) -> Iterator[tuple[int, int]]:
        """Gives the job id and the earliest time of each run that is written or replaced."""
        runs = list(self.added)
        for old, new in self.changed + self.absorbed:
            runs += [old, new]
        for each in runs:
            times = [each.run.submit_time, each.run.start_time, each.run.end_time]
            times += [interval.start_time for interval in each.intervals]
            yield each.run.job_id, min(filter(None, times), default=0)


def find_differences(stored: RunsByJob, merged: RunsByJob) -> Differences:
    found = Differences(added=[], changed=[], absorbed=[])
    for job_id, after in merged.items():
        before = stored.get(job_id)
        if not before:
            found.added.extend(after.values())
            continue
        found.added.extend(new for submit_time, new in after.items() if submit_time not in before)
        for submit_time, old in before.items():
            if submit_time not in after:
                # A run from an old database may also give way to a later one.
                whole = after[max((each for each in after if each < submit_time), default=min(after))]
                found.absorbed.append(Replacement(old, whole))
            elif not old.same_as(after[submit_time]):
                found.changed.append(Replacement(old, after[submit_time]))
    return found
