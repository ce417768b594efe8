"""Moves runs that were imported in the wrong time zone to their true times."""

from collections.abc import Iterable, Sequence

import structlog

from monster.parse.accounting.time_zones import choose_moves, find_duplicates, format_offset
from monster.records import Allocation, Run
from monster.store.accounting.run_filter import bounded_run_filter
from monster.store.bulk import Bulk
from monster.store.statements import column_list, statements

_SQL = statements("time_zones")
_UNCHANGED_COLUMNS = ("cluster_id", "end_estimated", "job_id", "node_id", *Allocation.__struct_fields__)

log = structlog.get_logger()


def correct_time_zones(bulk: Bulk, cluster_id: int, given: Sequence[Run], stored: Iterable[Run]) -> bool:
    """Moves imported runs to the times that Slurm itself now gives for them. Says whether there were any."""
    duplicates = find_duplicates(given, stored)
    if not duplicates:
        return False
    known_offsets = {offset for (offset,) in bulk.rows(_SQL["known_offsets"], cluster_id)}
    moves = choose_moves(duplicates, known_offsets)
    parameters = bounded_run_filter(bulk, cluster_id, [move.stored.key for move in moves])
    parameters["offsets"] = [move.offset for move in moves]
    query = _SQL["move_runs"].format(unchanged_columns=column_list(_UNCHANGED_COLUMNS))
    imports = bulk.connection.execute(query, parameters).fetchall()
    for file, offset in imports:
        if offset not in known_offsets:
            log.error(
                f"an import's times are {format_offset(offset)} from Slurm's, and are mended only where "
                "Slurm gives the same job. Run 'monster import --undo', and import with the right "
                "--timezone.",
                file=file,
            )
    return bool(imports)
