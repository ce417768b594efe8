"""Checks the whole set-up, and changes nothing."""

import stat
from collections.abc import Iterator

from monster.collect.source import Kind
from monster.doctor.bmcs import check_bmc_settings
from monster.doctor.findings import Finding
from monster.doctor.slurm import check_mapping_values, check_slurm
from monster.doctor.sources import check_spool
from monster.doctor.storage import check_database
from monster.errors import MonsterError
from monster.settings import Settings


def examine(settings: Settings, only: Kind | None = None) -> Iterator[Finding]:
    """Runs every check, or those of one kind of source, and gives each finding as soon as it is made."""
    yield _check_secrets(settings)
    # The checks are generators, so each runs only in the loop below, where its failure spares the rest.
    checks = []
    for each in settings.each_cluster():
        if only != "bmc":
            checks.append(("slurm", each.cluster, check_slurm(each)))
        else:
            checks.append(("mapping", each.cluster, check_mapping_values(each)))
        if only == "bmc" or (only is None and each.bmc.is_on):
            checks.append(("BMC settings", each.cluster, check_bmc_settings(each)))
    checks += [("database", None, check_database(settings, only)), ("spool", None, check_spool(settings))]
    for check, cluster, findings in checks:
        try:
            yield from (finding._replace(cluster=finding.cluster or cluster) for finding in findings)
        except (MonsterError, OSError) as error:
            yield Finding(check, "failed", str(error), cluster)


def _check_secrets(settings: Settings) -> Finding:
    for each in settings.each_cluster():
        password_files = (access.password_file for access in (each.bmc, *each.bmc.groups))
        for path in (each.slurm.token_file, each.slurm.jwt_key, *password_files):
            if path and path.exists() and path.stat().st_mode & stat.S_IROTH:
                return Finding("settings", "warning", f"Every user can read {path}. Run: chmod o-r {path}")
    return Finding("settings", "ok", "They are valid.")
