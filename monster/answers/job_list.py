"""`monster jobs`: the runs that match some filters."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

from psycopg import sql

from monster.answers.history import ALWAYS, STORIES, History, Period
from monster.answers.rows import Row, near_matches, require_known
from monster.errors import SettingsError
from monster.records import VANISHED
from monster.sources.slurm import hostlists
from monster.sources.slurm.states import FINAL_JOB_STATES

# squeue's and sacct's short forms.
_SHORT = {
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
_STATES = {*_SHORT.values(), *FINAL_JOB_STATES, VANISHED}


class Filters(NamedTuple):
    """None is no filter."""

    users: list[str] | None = None
    accounts: list[str] | None = None
    partitions: list[str] | None = None
    states: list[str] | None = None
    nodes: str | None = None
    period: Period | None = None
    # Only the latest so many.
    limit: int | None = None


def select_runs(chosen: sql.Composable) -> sql.Composed:
    return STORIES["runs"].format(label=STORIES["job_label"], chosen=chosen)


def job_rows(history: History, filters: Filters) -> tuple[list[str], Generator[Row]]:
    """The fields, and rows that are fetched as they are used."""
    period = filters.period or ALWAYS
    parameters: Row = filters._asdict() | {"dated": filters.period is not None}
    if filters.states:
        parameters["states"] = [_SHORT.get(state.upper(), state.upper()) for state in filters.states]
        require_known("job state", parameters["states"], _STATES)
    if filters.partitions:
        known = {row["name"] for row in history.rows("all_partitions")}
        if not known.issuperset(filters.partitions):
            # Accounting may name partitions that no poll saw.
            require_known("partition", filters.partitions, known | _values(history, "partition"))
    node_filter: sql.Composable = sql.SQL("")
    if filters.nodes is not None:
        parameters["nodes"] = history.find_nodes(_expand(filters.nodes), period)
        node_filter = STORIES["node_filter"].format(on_nodes=STORIES["on_nodes"])
    query = select_runs(STORIES["matching"].format(node_filter=node_filter))
    fields, _ = history.run(query, period, parameters | {"limit": 0})
    return fields, history.stream(query, period, parameters)


def unknown_names(history: History, filters: Filters) -> Iterator[str]:
    """Why nothing matched, if a name is why. Someone who never ran a job is no error."""
    for kind, column, names in (
        ("user", "user_name", filters.users),
        ("account", "account", filters.accounts),
    ):
        known = _values(history, column) if names else set()
        for name in names or ():
            if name not in known:
                yield f"No stored job has the {kind} {name!r}{near_matches(name, known)}"


def _values(history: History, column: str) -> set[str]:
    _, rows = history.run(STORIES["values_of_jobs"].format(column=sql.Identifier(column)), ALWAYS, {})
    return {row["name"] for row in rows}


def _expand(nodes: str) -> list[str]:
    try:
        return hostlists.expand(nodes) or [nodes]
    except ValueError as error:
        raise SettingsError(f"{error}: write it like cpu-[1-4],gpu01") from None
