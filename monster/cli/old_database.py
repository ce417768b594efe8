"""Runs `monster import --from-monster`."""

import contextlib
import csv
import sys
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from monster.cli.destination import printing_to
from monster.cli.old_database_tables import print_plan, print_tally
from monster.cli.output import Output, note
from monster.cli.progress import progress_bar
from monster.cli.text import escape_csv_cell
from monster.collect.conversion.plan import Contents, Plan, make_plan, survey
from monster.collect.conversion.run import Listener, import_old_database
from monster.collect.hosts import Hosts
from monster.errors import MonsterError, SettingsError
from monster.parse.conversion.node_names import mapping_rows
from monster.settings import Settings
from monster.sources.monster_db import slurm_jobs
from monster.sources.monster_db.catalogue import EpochPeriod
from monster.sources.monster_db.database import OldDatabase, open_old_database
from monster.store import embedded
from monster.store.clusters import cluster_names
from monster.store.database import Connection, database_errors, open_database
from monster.store.query import reading
from monster.store.schema import stored_version
from monster.store.session import open_session

_SECONDS_BETWEEN_LINES = 10


def import_from_monster(
    settings: Settings, url: str, format: str, *, dry_run: bool, hosts_file: Path | None
) -> None:
    if not url.strip():
        raise SettingsError("--from-monster is empty: give it as postgresql://USER@HOST/DATABASE")
    if hosts_file and dry_run:
        raise SettingsError("--dry-run writes nothing, and --write-hosts imports nothing: give only one")
    if hosts_file and str(hosts_file) != "-" and hosts_file.is_file() and hosts_file.stat().st_size:
        raise SettingsError(f"{hosts_file} exists, and is left as it is: give --write-hosts a new name")
    hosts = Hosts(settings.hosts, settings.host_rules).current()
    output = Output(format, None)
    # First, since the embedded server hides PGPASSWORD and its like.
    with open_old_database(url) as old:
        contents = survey(old)
        if dry_run or hosts_file:
            with _stored_history(settings) as target:
                cluster = _cluster(settings, old, target)
                plan = make_plan(old, contents, target, cluster, hosts)
            _note_doubts(plan, cluster, output)
            if hosts_file:
                return _write_hosts(hosts_file, contents, plan)
            print_plan(output, old, contents, plan)
            return note(f"This would import {old.name} into the cluster {cluster}. Nothing was written.")
        with open_session(settings, create=True) as session, _progress(output) as reached:
            with session.transaction() as bulk:
                cluster = _cluster(settings, old, bulk.connection)
            listener = Listener(lambda plan: _note_doubts(plan, cluster, output), reached, note)
            tally = import_old_database(old, contents, session, cluster, hosts, listener)
    print_tally(output, contents, tally)
    return note(f"Imported {old.name} into the cluster {cluster}.")


@contextlib.contextmanager
def _stored_history(settings: Settings) -> Iterator[Connection | None]:
    """Gives a connection that only reads, or None if nothing is stored yet. It makes no database."""
    if not settings.database.url and not embedded.database_exists(settings.data_dir):
        yield None
        return
    with open_database(settings, create=False) as database:
        with database_errors(), contextlib.closing(database.connect()) as connection:
            is_empty = not stored_version(connection)
        with contextlib.nullcontext() if is_empty else reading(database) as target:
            yield target


def _cluster(settings: Settings, old: OldDatabase, target: Connection | None) -> str:
    if settings.cluster:
        return settings.cluster
    names = slurm_jobs.cluster_names(old) or (cluster_names(target) if target else [])
    if len(names) != 1:
        choices = f" It may be: {', '.join(names)}." if names else ""
        raise SettingsError(f"nothing says which cluster {old.name} is of: name it with --cluster.{choices}")
    return names[0]


def _note_doubts(plan: Plan, cluster: str, output: Output) -> None:
    if plan.frozen_until:
        until = output.format_time(datetime.fromtimestamp(plan.frozen_until, UTC))
        note(
            f"Retention has closed the hours before {until}. They gain jobs, but no samples, readings or "
            "energy. For those, import into a new database."
        )
    matches = plan.matches
    for before, name in matches.renamed.items():
        note(f"{before} is known as {name} from now on.")
    for doubt in matches.doubts:
        note(f"Take care: {doubt}")
    if matches.unconfirmed:
        note(
            f"Nothing shows that these are Slurm's names in {cluster}: {', '.join(matches.unconfirmed)}. "
            "If they are not, give --hosts a mapping that has their service tags or BMC addresses under "
            "Slurm's names. Once a node is stored under both names, its old and new history stay apart."
        )


def _write_hosts(path: Path, contents: Contents, plan: Plan) -> None:
    rows = mapping_rows(contents.nodes, plan.matches)
    if not rows:
        raise MonsterError(
            "the old database has no node with a BMC address or a service tag, so no file was written"
        )
    with printing_to(path):
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(["hostname", "bmc_address", "service_tag"])
        writer.writerows(map(escape_csv_cell, row) for row in rows)
    note(f"Wrote {len(rows):,} nodes. Nothing was imported.")


@contextlib.contextmanager
def _progress(output: Output) -> Iterator[Callable[[str, EpochPeriod, int], None]]:
    """Shows a bar on a terminal, and otherwise prints a line now and then."""
    with progress_bar() as bar:
        tasks = {}
        last_line = 0.0

        def reached(name: str, whole: EpochPeriod, moment: int) -> None:
            nonlocal last_line
            share = (moment - whole.since) / (whole.until - whole.since)
            text = f"{name} up to {output.format_time(datetime.fromtimestamp(moment, UTC))}"
            is_due = name not in tasks or share == 1 or time.monotonic() > last_line + _SECONDS_BETWEEN_LINES
            if name not in tasks:
                tasks[name] = bar.add_task(text, total=1)
            bar.update(tasks[name], description=text, completed=share)
            if bar.disable and is_due:
                note(f"Converted {text}: {int(100 * share)}%.")
                last_line = time.monotonic()

        yield reached
