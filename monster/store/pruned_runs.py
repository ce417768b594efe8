"""Packs away what the rollups counted of the runs that retention deletes, and unpacks it for a load.

A pack is one row of `pruned_runs`, which holds many runs as JSON. With it, a run that is loaded again is
recognised, and counts only once.
"""

from collections.abc import Sequence
from typing import Any

from monster.records import Run
from monster.store.accounting.run_filter import bounded_run_filter, delete_runs
from monster.store.bulk import Bulk
from monster.store.retention import DAY, RETENTION
from monster.store.statements import statements

PRUNED_RUNS = statements("pruned_runs")
_RUNS_PER_PACK = 1000
# No figure needs these, so they go for good, as steps do. Unpacking gives the ids anew.
_DROPPED_COLUMNS = (
    *("name", "command", "working_directory", "state_description", "reason", "features", "licenses"),
    *("sluid", "batch_host", "cpu_ids", "priority", "details_time", "cluster_id", "node_id"),
)


def pack(bulk: Bulk, cluster_id: int, pruned: int) -> bool:
    """Replaces some of the runs that ended in frozen hours with one pack. Says whether there were any."""
    keys = bulk.rows(PRUNED_RUNS["runs_to_pack"], cluster_id, pruned, _RUNS_PER_PACK)
    if not keys:
        return False
    # A failure names the runs that it hit, so it is noted while they are still there.
    last_day = {"cluster_id": cluster_id, "since": pruned - DAY, "until": pruned}
    bulk.connection.execute(RETENTION["keep_failures"], last_day)
    parameters = bounded_run_filter(bulk, cluster_id, keys) | {"dropped": list(_DROPPED_COLUMNS)}
    bulk.connection.execute(PRUNED_RUNS["pack"], parameters, prepare=False)
    delete_runs(bulk, cluster_id, ("allocations_closed", "steps", "jobs"), keys)
    return True


def unpack_near(bulk: Bulk, cluster_id: int, runs: Sequence[Run], margin: int) -> None:
    """Brings back the packs that have a run of one of these jobs, within `margin` seconds of its time."""
    firsts = [run.submit_time - margin for run in runs]
    lasts = [max(run.end_time or 0, run.submit_time) + margin for run in runs]
    given = {"job_ids": [run.job_id for run in runs], "firsts": firsts, "lasts": lasts}
    _unpack(bulk, cluster_id, "packs_near", given | {"since": min(firsts), "until": max(lasts)})


def unpack_import(bulk: Bulk, cluster_id: int, import_id: int) -> None:
    """Brings back the packs that have a run of this import."""
    _unpack(bulk, cluster_id, "packs_of_import", {"import_id": import_id})


def _unpack(bulk: Bulk, cluster_id: int, finder: str, parameters: dict[str, Any]) -> None:
    """Unpacks the packs that the statement named `finder` selects."""
    found = bulk.connection.execute(
        PRUNED_RUNS[finder], parameters | {"cluster_id": cluster_id}, prepare=False
    )
    if packs := [address for (address,) in found]:
        bulk.connection.execute(
            PRUNED_RUNS["unpack"], {"cluster_id": cluster_id, "packs": packs}, prepare=False
        )
