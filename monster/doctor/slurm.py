"""Checks one cluster by polling it."""

import contextlib
import time
from collections.abc import Iterator

from monster.collect.hosts import Hosts
from monster.collect.poller import Poller
from monster.doctor.findings import Finding, check_clock, duration
from monster.errors import SlurmError
from monster.parse.visibility import held_by_nobody, hidden_jobs_message
from monster.records import Snapshot
from monster.settings import Settings, SlurmSettings
from monster.sources.accounting.slurmdbd.client import SlurmdbdClient
from monster.sources.slurm.hostlists import fold
from monster.sources.slurm.replies import NotOffered
from monster.sources.slurm.tokens import Tokens

_FIX_FOR_UNREADABLE = "Set slurm.api_version to an older one, or upgrade monster."


def check_slurm(settings: Settings) -> Iterator[Finding]:
    with contextlib.closing(Poller(settings)) as poller:
        snapshot = poller.poll()
        if snapshot.error:
            yield Finding("slurm", "failed", snapshot.error)
        yield from check_mapping_values(settings)
        if snapshot.nodes is None:
            return
        yield Finding("API version", "ok", f"{snapshot.api_version}, of Slurm {snapshot.slurm_version}.")
        yield _check_token(poller.tokens)
        if snapshot.diagnostics:
            ended = snapshot.time + snapshot.duration_seconds
            yield check_clock("Slurm", snapshot.diagnostics.slurm_time, snapshot.time, ended)
        if snapshot.rejections:
            yield _check_rejections(snapshot)
        if snapshot.field_rejections:
            yield _check_unreadable_fields(snapshot)
        yield _check_mapping(snapshot)
        if snapshot.jobs is not None:
            yield _check_visibility(snapshot, poller)
            yield _check_accounting(settings.slurm, snapshot)


def check_mapping_values(settings: Settings) -> Iterator[Finding]:
    """Names the values of the mapping file that are left unknown. A pipe cannot be read again for this."""
    if settings.hosts and settings.hosts.is_file() and (mapping := Hosts(settings.hosts, ()).current()):
        for warning in mapping.warnings:
            yield Finding("mapping", "warning", warning)


def _check_token(tokens: Tokens) -> Finding:
    if tokens.renewal and tokens.renewal.renew():
        return Finding("token", "ok", "Slurm accepts it, and 'scontrol token' renews it.")
    if (expiry := tokens.expiry()) and not tokens.source.startswith("slurm."):
        why = f"cannot be renewed: {tokens.renewal.problem}" if tokens.renewal else "nothing renews it"
        detail = f"It expires in {duration(expiry - time.time())}, and {why}."
        return Finding(
            "token", "warning", f"{detail} Set slurm.token_file, slurm.token_command or slurm.jwt_key."
        )
    return Finding("token", "ok", "Slurm accepts it.")


def _check_rejections(snapshot: Snapshot) -> Finding:
    first = snapshot.rejections[0]
    detail = f"{len(snapshot.rejections)} cannot be read ({first.kind} {first.identity}: {first.reason})."
    return Finding("records", "warning", f"{detail} {_FIX_FOR_UNREADABLE}")


def _check_unreadable_fields(snapshot: Snapshot) -> Finding:
    first = snapshot.field_rejections[0]
    detail = f"{snapshot.unreadable_fields} cannot be read, and are unknown ({first.kind} {first.reason})."
    return Finding("fields", "warning", f"{detail} {_FIX_FOR_UNREADABLE}")


def _check_mapping(snapshot: Snapshot) -> Finding:
    if snapshot.aliases is None:
        return Finding("mapping", "ok", "None is set, so nodes have no BMC names. --hosts gives one.")
    if unmapped := snapshot.unmapped():
        return Finding(
            "mapping", "warning", f"No BMC name for {fold(unmapped)}. Add them to the mapping file."
        )
    return Finding("mapping", "ok", "Every node has a BMC name.")


def _check_visibility(snapshot: Snapshot, poller: Poller) -> Finding:
    """Checks that the token's user sees every job, by looking for CPUs that no visible job holds."""
    # A job that ends between two requests looks the same, but not twice.
    if hidden := held_by_nobody(snapshot):
        hidden &= held_by_nobody(poller.poll())
    if hidden:
        return Finding("visibility", "failed", hidden_jobs_message(hidden))
    return Finding("visibility", "ok", "Visible jobs account for every allocated CPU.")


def _check_accounting(settings: SlurmSettings, snapshot: Snapshot) -> Finding:
    result = "so jobs get no measured usage"
    if not settings.accounting_interval:
        return Finding("accounting", "ok", f"slurm.accounting_interval is 0, {result}.")
    try:
        with contextlib.closing(SlurmdbdClient(settings)) as accounting:
            accounting.ended(snapshot.time - 1, snapshot.time)
            if hidden := accounting.why_jobs_seem_hidden(snapshot.time):
                # It is certain if slurmctld shows a job that another user has started.
                user = accounting.ordinary_user
                runs = (job.run for job in (snapshot.jobs or {}).values())
                certain = user and any(run.start_time and not user.always_sees(run) for run in runs)
                return Finding("accounting", "failed" if certain else "warning", hidden)
    except NotOffered:
        return Finding("accounting", "ok", f"slurmrestd does not offer it, {result}.")
    except SlurmError as error:
        fix = "Without a slurmdbd, set slurm.accounting_interval to 0."
        return Finding("accounting", "warning", f"It cannot be read, {result}: {error} {fix}")
    return Finding("accounting", "ok", "slurmdbd answers.")
