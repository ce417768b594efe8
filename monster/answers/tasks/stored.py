"""Reads the runs of some jobs back from the database, as rows of accounting."""

from collections.abc import Generator, Iterable

from psycopg.rows import dict_row

from monster.records import AccountingRow, Run, Step
from monster.store.database import Connection
from monster.store.statements import statements

_SQL = statements("tasks")


def unfinished_jobs(connection: Connection, cluster: str, user: str) -> list[int]:
    return [job for (job,) in connection.execute(_SQL["unfinished_jobs"], {"cluster": cluster, "user": user})]


def stored_runs(
    connection: Connection, cluster: str, jobs: Iterable[int]
) -> Generator[AccountingRow, None, None]:
    cursor = connection.cursor(row_factory=dict_row)
    for row in cursor.stream(_SQL["runs_with_steps"], {"cluster": cluster, "jobs": list(jobs)}, size=1000):
        steps = tuple(Step(**step) for step in row.pop("steps") or ())
        elapsed, peak = row.pop("elapsed_seconds"), row.pop("max_rss_mib")
        yield AccountingRow(Run(**row), steps, elapsed_seconds=elapsed, max_rss_mib=peak)
