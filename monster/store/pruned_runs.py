"""Packs away what the rollups counted of the runs that retention deletes, and unpacks it for a load."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from monster.records import Run
from monster.store.accounting.chosen import CHOSEN, chosen_runs, delete_runs
from monster.store.bulk import Bulk
from monster.store.retention import DAY, RETENTION
from monster.store.statements import statements

FROZEN = statements("frozen")
_RUNS_PER_PACK = 1000
# No figure needs these, so they go for good, as steps do. Unpacking gives the ids anew.
_LEFT_OUT = (
    *("name", "command", "working_directory", "state_description", "reason", "features", "licenses"),
    *("wckey", "sluid", "batch_host", "cpu_ids", "priority", "details_time", "cluster_id", "node_id"),
)


def pack(bulk: Bulk, cluster_id: int, pruned: int) -> bool:
    """Replaces some of the runs that ended in frozen hours with one pack. Says whether there were any."""
    if not (keys := bulk.rows(FROZEN["due_runs"], cluster_id, pruned, _RUNS_PER_PACK)):
        return False
    # A failure names the runs that it hit.
    last_day = {"cluster_id": cluster_id, "since": pruned - DAY, "until": pruned}
    bulk.connection.execute(RETENTION["keep_failures"], last_day)
    query = FROZEN["pack"].format(chosen=CHOSEN["condition"], narrowed=CHOSEN["between_ends"])
    runs = chosen_runs(bulk, cluster_id, keys)
    bulk.connection.execute(query, runs | {"left_out": list(_LEFT_OUT)}, prepare=False)
    delete_runs(bulk, cluster_id, ("allocations_closed", "steps", "jobs"), keys)
    return True


@contextlib.contextmanager
def keeping_runs_whole(bulk: Bulk, cluster_id: int, pruned: int) -> Iterator[None]:
    """Spares the allocations of the runs that stay. Accounting would take a missing one for news."""
    last_day = {"cluster_id": cluster_id, "since": pruned - DAY, "until": pruned}
    bulk.connection.execute(RETENTION["keep_failures"], last_day)
    bulk.connection.execute(FROZEN["set_allocations_aside"].format(**last_day))
    yield
    bulk.connection.execute(FROZEN["put_allocations_back"])


def unpack_near(bulk: Bulk, cluster_id: int, runs: Sequence[Run], margin: int) -> None:
    """Brings back the packs that have a run of one of these jobs, within `margin` seconds of its time."""
    firsts = [run.submit_time - margin for run in runs]
    lasts = [max(run.end_time or 0, run.submit_time) + margin for run in runs]
    given = {"job_ids": [run.job_id for run in runs], "firsts": firsts, "lasts": lasts}
    _unpack(bulk, cluster_id, "near_runs", given | {"since": min(firsts), "until": max(lasts)})


def unpack_import(bulk: Bulk, cluster_id: int, import_id: int) -> None:
    """Brings back the packs that have a run of this import."""
    _unpack(bulk, cluster_id, "of_import", {"import_id": import_id})


def _unpack(bulk: Bulk, cluster_id: int, condition: str, parameters: dict[str, Any]) -> None:
    query = FROZEN["unpack"].format(wanted=FROZEN[condition])
    bulk.connection.execute(query, parameters | {"cluster_id": cluster_id}, prepare=False)
