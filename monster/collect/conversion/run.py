"""Imports one old database into a cluster."""

import functools
import itertools
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import structlog

from monster.collect.conversion.converter import ALREADY_STORED, STORED, ImportTarget, Tally
from monster.collect.conversion.old_names import keep_old_names
from monster.collect.conversion.plan import Contents, Plan, make_plan
from monster.collect.conversion.slices import convert, unread
from monster.collect.loading import roll_up_and_analyze
from monster.parse.mapping import HostMapping
from monster.sources.monster_db.catalogue import EpochPeriod
from monster.sources.monster_db.database import OldDatabase
from monster.store.conversion import progress
from monster.store.conversion.nodes import store_nodes
from monster.store.session import Session
from monster.store.snapshot_writer import lock_cluster

UNDATED = "without a time, or dated in the future"

log = structlog.get_logger()


class Listener(NamedTuple):
    # Takes the plan, before anything is written.
    planned: Callable[[Plan], None]
    # Takes the name of the work, its whole period and the time reached.
    reached: Callable[[str, EpochPeriod, int], None]
    # Takes a sentence for the user.
    note: Callable[[str], None]


def import_old_database(
    old: OldDatabase,
    contents: Contents,
    session: Session,
    cluster: str,
    hosts: HostMapping | None,
    listener: Listener,
) -> Tally:
    _wait_for_other_imports(session, cluster)
    with session.transaction() as bulk:
        plan = make_plan(old, contents, bulk.connection, cluster, hosts)
    listener.planned(plan)
    until = old.opened_time + 1
    periods = {each: unread(each, plan.read_until, until) for each in contents.converters}
    since = min((period.since for period in periods.values() if period), default=old.opened_time)
    target = _add_target(old, contents, session, cluster, plan, since)
    for sentence in keep_old_names(old, session, target):
        listener.note(sentence)

    tally = Tally(
        {(name, ALREADY_STORED if plan.read_until else STORED): old.count(name) for name in contents.metadata}
    )
    runs: Counter[str] = Counter()
    for converter, whole in periods.items():
        if whole:
            reached = functools.partial(listener.reached, converter.name, whole)
            tally += convert(session, target, converter, whole, reached)
        # MonSter may have written more since, which is for the next import.
        future = old.now() + converter.settle_seconds
        tally += Tally(
            {(each.name, UNDATED): converter.count_undated(each, future) for each in converter.tables}
        )
        runs += converter.runs
    roll_up_and_analyze(session, cluster, runs)
    with session.transaction() as bulk:
        progress.note_importing(bulk, target.cluster_id, target.old_database, importing=False)
    return tally


def _wait_for_other_imports(session: Session, cluster: str) -> None:
    for tries in itertools.count():
        with session.transaction() as bulk:
            if progress.try_lock(bulk, cluster):
                return
        if not tries:
            log.warning("another import into this cluster is running", waiting_for="its end", cluster=cluster)
        time.sleep(0.5)


def _add_target(
    old: OldDatabase, contents: Contents, session: Session, cluster: str, plan: Plan, since: int
) -> ImportTarget:
    """Stores the old database and its nodes. `since` is the time of its first unread row."""
    matches = plan.matches
    with session.transaction() as bulk:
        cluster_id = lock_cluster(bulk, cluster).cluster_id
        number = progress.add_old_database(bulk, cluster_id, old.identity, old.name)
        ids = store_nodes(bulk, cluster_id, number, contents.nodes, matches, since)
    return ImportTarget(
        cluster,
        cluster_id,
        number,
        node_ids={nodeid: ids[name] for nodeid, name in matches.names.items()},
        by_service_tag={tag: ids[name] for tag, name in matches.by_service_tag.items() if name in ids},
        node_names=matches.names,
        slurm_names=matches.slurm_names,
    )
