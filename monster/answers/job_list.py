"""Answers `monster jobs`: the runs that match some filters."""

import contextlib
import heapq
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from monster.answers.clusters import require_partitions
from monster.answers.history import ClusterHistory
from monster.answers.names import require_known, suggest_names
from monster.answers.node_names import find_host_list
from monster.answers.period import ALWAYS, Period
from monster.answers.rows import ResultSet, Row
from monster.records import VANISHED
from monster.sources.slurm.states import FINAL_JOB_STATES

# squeue's and sacct's short forms.
_ABBREVIATIONS = {
    "PD": "PENDING",
    "R": "RUNNING",
    "S": "SUSPENDED",
    "CD": "COMPLETED",
    "CG": "COMPLETING",
    "CF": "CONFIGURING",
    "CA": "CANCELLED",
    "F": "FAILED",
    "TO": "TIMEOUT",
    "NF": "NODE_FAIL",
    "PR": "PREEMPTED",
    "BF": "BOOT_FAIL",
    "DL": "DEADLINE",
    "OOM": "OUT_OF_MEMORY",
    "RQ": "REQUEUED",
    "RS": "RESIZING",
    "RV": "REVOKED",
}
_STATES = {*_ABBREVIATIONS.values(), *FINAL_JOB_STATES, VANISHED}


class JobId(NamedTuple):
    """A job id as users type it: 123, 123_4 for an array's task, or 123+1 for a component."""

    id: int
    task: int | None = None
    component: int | None = None


class JobFilters(NamedTuple):
    """Says which runs to list. A filter that is None passes all."""

    job_id: JobId | None = None
    users: list[str] | None = None
    # With the accounts below them.
    accounts: list[str] | None = None
    partitions: list[str] | None = None
    states: list[str] | None = None
    # A host list, of any of the nodes' names.
    nodes: str | None = None
    period: Period | None = None
    # Only the latest so many.
    limit: int | None = None


def query_runs(history: ClusterHistory, filters: JobFilters) -> ResultSet:
    return history.query("runs", filters.period or ALWAYS, **_parameters(history, filters))


def stream_runs(
    lists: Mapping[ClusterHistory, JobFilters], *, several: bool
) -> tuple[Sequence[str], Generator[Row]]:
    """Returns the fields, and rows that are fetched as they are used.

    With `several`, they have a leading field `cluster`, and the limit is of all the clusters together.
    """
    streams = {}
    for history, filters in lists.items():
        period, parameters = filters.period or ALWAYS, _parameters(history, filters)
        # A stream does not tell its columns if it has no rows.
        fields = history.query("runs", period, **{**parameters, "limit": 0}).fields
        streams[history.cluster] = history.stream("runs", period, **parameters)
    if several:
        return ["cluster", *fields], _merged(streams, filters.limit)
    return fields, streams[history.cluster]


def _merged(streams: Mapping[str, Generator[Row]], limit: int | None) -> Generator[Row]:
    def named(cluster: str, rows: Iterator[Row]) -> Iterator[Row]:
        return ({"cluster": cluster, **row} for row in rows)

    with contextlib.ExitStack() as stack:
        each = [named(name, stack.enter_context(contextlib.closing(rows))) for name, rows in streams.items()]
        merged = heapq.merge(*each, key=lambda row: row["submit_time"])
        yield from merged if limit is None else deque(merged, limit)


def unknown_names(histories: Sequence[ClusterHistory], filters: JobFilters) -> Iterator[str]:
    """Gives a note for each user and account of the filters that no job has, to explain an empty list.

    These are no errors, since someone may never have run a job.
    """
    for kind, column, names in (
        ("user", "user_name", filters.users),
        ("account", "account", filters.accounts),
    ):
        if not names:
            continue
        known = {name for history in histories for name in history.names_in_jobs(column)}
        if kind == "account":
            known |= {row["account"] for history in histories for row in history.query("all_accounts").rows}
        for name in names:
            if name not in known:
                yield f"No stored job has the {kind} {name!r}{suggest_names(name, known)}"


def _parameters(history: ClusterHistory, filters: JobFilters) -> dict[str, Any]:
    """Checks the names in the filters, and turns them into the parameters of the statement `runs`."""
    states = nodes = None
    if filters.states:
        states = [_ABBREVIATIONS.get(state.upper(), state.upper()) for state in filters.states]
        require_known("job state", states, _STATES)
    if filters.nodes is not None:
        nodes = find_host_list(history, filters.nodes, filters.period or ALWAYS)
    job_id = filters.job_id._asdict() if filters.job_id else dict.fromkeys(JobId._fields)
    return {
        **job_id,
        "users": filters.users,
        "accounts": filters.accounts,
        "partitions": filters.partitions,
        "states": states,
        "nodes": nodes,
        "has_period": filters.period is not None,
        "limit": filters.limit,
    }


def require_known_partitions(histories: Sequence[ClusterHistory], partitions: list[str] | None) -> None:
    """Raises unless each partition is one that some cluster has had."""
    if not partitions:
        return
    polled = {row["name"] for history in histories for row in history.query("all_partitions").rows}
    if not polled.issuperset(partitions):
        # Accounting may name partitions that no poll saw.
        require_partitions(partitions, [polled, *(each.names_in_jobs("partition") for each in histories)])
