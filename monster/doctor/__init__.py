"""Checks the whole set-up, and changes nothing."""

import stat
from collections.abc import Iterator

from monster.doctor.findings import Finding
from monster.doctor.slurm import check_slurm
from monster.doctor.sources import check_spool
from monster.doctor.storage import check_database
from monster.errors import MonsterError
from monster.settings import Settings


def examine(settings: Settings) -> Iterator[Finding]:
    """Runs every check, and gives each finding as soon as it is made."""
    yield _check_secrets(settings)
    # The checks are generators, so each runs only in the loop below, where its failure spares the rest.
    checks = [("slurm", each.cluster, check_slurm(each)) for each in settings.each_cluster()]
    checks += [("database", None, check_database(settings)), ("spool", None, check_spool(settings))]
    for check, cluster, findings in checks:
        try:
            yield from (finding._replace(cluster=finding.cluster or cluster) for finding in findings)
        except (MonsterError, OSError) as error:
            yield Finding(check, "failed", str(error), cluster)


def _check_secrets(settings: Settings) -> Finding:
    for each in settings.each_cluster():
        for path in (each.slurm.token_file, each.slurm.jwt_key):
            if path and path.exists() and path.stat().st_mode & stat.S_IROTH:
                return Finding("settings", "warning", f"Every user can read {path}. Run: chmod o-r {path}")
    return Finding("settings", "ok", "They are valid.")
