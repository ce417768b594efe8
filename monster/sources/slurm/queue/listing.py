"""Reads /jobs/state/, which gives every job's id and state, at a fortieth of the cost of /jobs."""

from collections.abc import Mapping

import msgspec

from monster.errors import SlurmError
from monster.records import Run
from monster.sources.slurm.client import Response
from monster.sources.slurm.replies import Splitter
from monster.sources.slurm.states import State, job_state

# A record's state, or None if its entries disagree, and its number of entries.
ListedJob = tuple[State | None, int]


class _Line(msgspec.Struct, gc=False):
    job_id: str
    state: tuple[str, ...]


_SPLITTER = Splitter("jobs", _Line)


def read_listing(response: Response, tasks: Mapping[str, int]) -> dict[int, ListedJob]:
    """Reads each job's state and number of entries, by the id to fetch it with.

    An entry is `12`, `12+1` or `12_3`, and a pending array has one for each task. The leading number is
    the record's own id, but in v0.0.40 a task's is its array's: `tasks` gives the own id of each
    known task by that spelling.
    """
    lines: list[_Line] = []
    _SPLITTER.split(response, lines.extend)
    listing: dict[int, ListedJob] = {}
    try:
        for line in lines:
            listed_id = line.job_id
            job_id = tasks.get(listed_id) or int(listed_id.partition("_")[0].partition("+")[0])
            state: State | None = job_state(line.state)
            if earlier := listing.get(job_id):
                listing[job_id] = (state if earlier[0] == state else None), earlier[1] + 1
            else:
                listing[job_id] = state, 1
    except ValueError as error:
        raise SlurmError(f"{response.path} holds an entry that cannot be read: {error}") from None
    return listing


def as_listed(run: Run) -> ListedJob:
    """Gives what the listing shows of a run that has not changed."""
    return (run.state, run.flags), run.array_task_count or 1
