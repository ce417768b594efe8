"""Defines `monster usage`."""

from typing import Annotated

from cyclopts import Parameter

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
    Switch,
)


def usage(
    *,
    by: Annotated[list[str] | None, Parameter(negative="")] = None,
    tree: Switch = False,
    month: Month = None,
    since: PeriodStart = None,
    until: PeriodEnd = None,
    account: OfAccounts = None,
    user: OfUsers = None,
    partition: InPartition = None,
    qos: OfQos = None,
    options: ClustersOptions = NO_CLUSTERS_OPTIONS,
) -> None:
    """Show who used how many CPU-, memory-, GPU- and billing-hours and kWh, and what that costs.

    Parameters
    ----------
    by
        What each line is, with commas: any of account, user, qos, partition, wckey, comment, gpu_model and
        cluster, and one of day, week and month. Default: account.
    tree
        Show each account under its parent, with subtotals.
    """
    from monster.answers.charges import Question, parse_grouping, read_charges
    from monster.answers.names import split_names
    from monster.cli.month import read_month
    from monster.cli.open_history import open_histories
    from monster.cli.period import note_period
    from monster.cli.usage_notes import note_charges
    from monster.cli.usage_tables import print_charges

    grouping = parse_grouping(",".join(by)) if by else None
    output, settings = options.output_and_settings()
    own_settings = options.settings() if options.demo else settings
    with open_histories(settings, output.zone) as histories:
        grouping = grouping or (["cluster", "account"] if len(histories) > 1 else ["account"])
        question = Question(
            period=read_month(histories, settings, output.zone, month, since, until),
            clusters=[history.cluster for history in histories],
            zone=str(output.zone),
            by=["account", *grouping] if tree and "account" not in grouping else grouping,
            tree=tree,
            accounts=split_names(account),
            users=split_names(user),
            partitions=split_names(partition),
            qos=split_names(qos),
            prices=own_settings.report.price_list(),
        )
        charges = read_charges(histories[0].connection, question)
        for history in histories:
            note_period(history, question.period, history.last_poll)
    print_charges(output, question, charges)
    note_charges(output, question, charges)
    output.finish()
