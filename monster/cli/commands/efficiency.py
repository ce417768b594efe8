"""Defines `monster efficiency`."""

from typing import TYPE_CHECKING, Literal

from monster.cli.options import (
    NO_CLUSTERS_OPTIONS,
    ClustersOptions,
    InPartition,
    Month,
    OfAccounts,
    OfQos,
    OfUsers,
    PeriodEnd,
    PeriodStart,
)
from monster.errors import SettingsError

if TYPE_CHECKING:
    from monster.answers.efficiency import WasteFilters
    from monster.answers.history import ClusterHistory
    from monster.answers.period import Period
    from monster.answers.rows import Row

_LINES_IN_A_TABLE = 20
_WORST_JOBS = 5


def efficiency(
    *,
    by: Literal["user", "account"] | None = None,
    sort: Literal["cpu", "memory", "gpu"] | None = None,
    month: Month = None,
    since: PeriodStart = None,
    until: PeriodEnd = None,
    user: OfUsers = None,
    account: OfAccounts = None,
    partition: InPartition = None,
    qos: OfQos = None,
    limit: int | None = None,
    options: ClustersOptions = NO_CLUSTERS_OPTIONS,
) -> None:
    """List who held the most that they did not use, or give one user's worst jobs, with advice.

    Parameters
    ----------
    by
        What each line is. Default: a user or, with -u and one name, that user's worst jobs.
    sort
        The resource to rank by. Default: CPUs or, for jobs, each resource in turn.
    limit
        Only the worst so many. Default: 20 in a table, all in CSV and JSON, and 5 of a user's jobs.
    """
    from monster.answers.clusters import stack
    from monster.answers.efficiency import WasteFilters, add_up, ranked, waste_by, worst_jobs
    from monster.answers.job_list import JobFilters, require_known_partitions, unknown_names
    from monster.answers.names import split_names
    from monster.cli.efficiency_letter import print_letter
    from monster.cli.efficiency_tables import left_out, print_waste
    from monster.cli.month import read_month
    from monster.cli.open_history import open_histories
    from monster.cli.output import note
    from monster.settings.cluster_lists import names_several

    if limit is not None and not 0 < limit < 2**63:
        raise SettingsError("--limit is a number of lines: give 1 or more")
    filters = WasteFilters(*map(split_names, (user, account, partition, qos)))
    only_user = filters.users[0] if by is None and filters.users and len(filters.users) == 1 else None
    output, settings = options.output_and_settings()
    with open_histories(settings, output.zone) as histories:
        several = names_several(settings.cluster, [each.cluster for each in histories])
        period = read_month(histories, settings, output.zone, month, since, until)
        require_known_partitions(histories, filters.partitions)
        for history in histories:
            _introduce(history, period, filters, of_jobs=only_user is not None)
        wastes = {each.cluster: waste_by(each, period, filters, by or "user") for each in histories}
        waste = stack(wastes, several=several)
        total = add_up(waste.rows, waste.fields)
        if not waste.rows:
            note("No such job ended in that period.")
            for problem in unknown_names(
                histories, JobFilters(users=filters.users, accounts=filters.accounts)
            ):
                note(problem)
        _note_if_unmeasured(total)
        if only_user is not None:
            jobs = {
                each.cluster: worst_jobs(each, period, filters, only_user, sort, limit or _WORST_JOBS)
                for each in histories
            }
    if only_user is not None and output.for_people:
        when = f"from {output.format_time(period.since)} to {output.format_time(period.until)}"
        for place, cluster in enumerate(name for name, own in wastes.items() if own.rows):
            if place:
                print("\n")
            print_letter(only_user, cluster, when, wastes[cluster].rows[0], jobs[cluster].rows)
        return
    if only_user is not None:
        output.print_rows(stack(jobs, several=several), ())
    elif waste.rows or not output.for_people:
        lines = limit or (_LINES_IN_A_TABLE if output.for_people else None)
        print_waste(output, ranked(waste, sort or "cpu"), by or "user", lines)
    for sentence in left_out(total):
        note(sentence)
    output.finish()


def _introduce(
    history: "ClusterHistory", period: "Period", filters: "WasteFilters", *, of_jobs: bool
) -> None:
    """Notes the cluster and the period, and what retention or a missing tree keeps out of the answer."""
    from monster.cli.output import note
    from monster.cli.period import note_missing_tree, note_period

    note_period(history, period, history.last_poll)
    note_missing_tree(history, filters.accounts)
    if filters.qos:
        # The hourly sums do not have it.
        history.require_kept(period.since)
    if history.pruned_until and period.since < history.pruned_until:
        effect = "The worst jobs are later ones" if of_jobs else "Their sums are kept, by the hour"
        note(f"Retention has deleted the jobs before {history.format_time(history.pruned_until)}. {effect}.")


def _note_if_unmeasured(total: "Row") -> None:
    from monster.cli.output import note

    measured = [amount for field, amount in total.items() if field.startswith("measured_")]
    if total["unmeasured_cpu_hours"] and not any(measured):
        note(
            "What these jobs used is unknown. Load accounting with 'monster backfill' or 'monster import', "
            "and see that slurm.conf has a JobAcctGatherType."
        )
