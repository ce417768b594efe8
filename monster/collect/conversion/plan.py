"""Works out what an import of an old database will do. It only reads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from monster.collect.conversion import CONVERTERS, old_names
from monster.collect.conversion.converter import Converter
from monster.collect.conversion.slices import unread
from monster.errors import DatabaseError
from monster.parse.conversion.node_names import NodeMatches, match_nodes
from monster.parse.mapping import HostMapping
from monster.records.old_nodes import KnownNode, OldNode
from monster.sources.monster_db.database import OldDatabase
from monster.sources.monster_db.nodes import NODES, read_nodes
from monster.sources.monster_db.readings import unlisted_nodes
from monster.sources.monster_db.slurm_jobs import batch_hosts, nodes_of_jobs
from monster.sources.monster_db.slurm_samples import JOBS, sampled_nodeids, slurm_layout
from monster.store.conversion.nodes import stored_nodes
from monster.store.conversion.progress import frozen_time, read_until
from monster.store.database import Connection

_OMNIA = "public.timeseries_metrics"


class Contents(NamedTuple):
    """What an old database holds."""

    converters: list[Converter[Any]]
    nodes: list[OldNode]
    # The tables that name the nodes and the sensors, and those that nothing converts.
    metadata: list[str]
    not_converted: list[str]


class Plan(NamedTuple):
    matches: NodeMatches
    # By table, the time before which earlier imports have converted it.
    read_until: dict[str, int]
    # The time before which retention has closed the hours, if any rows that are still to be read are older.
    frozen_until: int | None


def survey(old: OldDatabase) -> Contents:
    """Raises unless it is a database of MonSter or Omnia, all of which can be read."""
    metadata = [name for name in (NODES, *old_names.TABLES) if name in old.tables]
    needed = [
        table
        for table in old.tables.values()
        if table.schema.startswith(("slurm", "idrac")) or table.name in (*metadata, _OMNIA)
    ]
    if denied := [table for table in needed if not table.readable]:
        schemas = ", ".join(dict.fromkeys(table.schema for table in denied))
        raise DatabaseError(
            f"the user of --from-monster may not read {denied[0].name} in {old.name}. Its owner must run: "
            f"GRANT USAGE ON SCHEMA {schemas} TO NAME; GRANT SELECT ON ALL TABLES IN SCHEMA {schemas} TO NAME"
        )
    converters = [converter for find in CONVERTERS for converter in find(old)]
    converted = {table.name for converter in converters for table in converter.tables}
    if not converted:
        raise DatabaseError(_why_nothing(old))
    if "nodeid" not in (old.tables[NODES].columns if NODES in old.tables else ()) and converted != {_OMNIA}:
        raise DatabaseError(
            f"{old.name} has no table {NODES} with nodeids, so nothing says whose its rows are"
        )
    others = [name for name in old.tables if name not in converted and name not in metadata]
    nodes = read_nodes(old)
    return Contents(converters, [*nodes, *unlisted_nodes(old, nodes)], metadata, others)


def make_plan(
    old: OldDatabase, contents: Contents, target: Connection | None, cluster: str, hosts: HostMapping | None
) -> Plan:
    """`target` is None while monster has no database."""
    stored = stored_nodes(target, cluster, old.identity) if target else []
    proven = _proven_names(old, contents.nodes)
    known = [*(node.name for node in stored if node.vouches), *proven.values()]
    mapped = _mapped_nodes(hosts, known) if hosts else []
    matches = match_nodes(contents.nodes, stored, mapped, proven)
    if JOBS in old.tables and old.tables[JOBS].columns["nodes"] == "integer[]":
        # MonSter's branch redraider has nodeids there.
        matches.slurm_names.update({str(nodeid): name for nodeid, name in matches.names.items()})
    if target is None:
        return Plan(matches, {}, None)
    done, frozen = read_until(target, cluster, old.identity), frozen_time(target, cluster)
    is_late = frozen and any(unread(each, done, frozen) for each in contents.converters)
    return Plan(matches, done, frozen if is_late else None)


def _proven_names(old: OldDatabase, nodes: Sequence[OldNode]) -> dict[str, str]:
    """Gives Slurm's name for each old name for which the schema slurm shows it."""
    layout = slurm_layout(old)
    if layout == "2023":
        return batch_hosts(old)
    # Later layouts have no mapping. Their jobs list Slurm's names, and they sampled nodes only under those.
    sampled = sampled_nodeids(old) if layout else set()
    of_jobs = nodes_of_jobs(old) if any(node.nodeid not in sampled for node in nodes) else set()
    return {
        node.hostname: node.hostname
        for node in nodes
        if node.hostname and (node.nodeid in sampled or node.hostname in of_jobs)
    }


def _mapped_nodes(hosts: HostMapping, names: Sequence[str]) -> list[KnownNode]:
    """Gives the file's rows, and what the rules make of those and of Slurm's other names."""
    with_rows = HostMapping(hosts.hosts).resolve(dict.fromkeys(names))
    others = (name for name in names if name not in with_rows)
    aliases = hosts.hosts | hosts.resolve(dict.fromkeys([*hosts.hosts, *others]))
    return [
        KnownNode(name, bmc=alias.bmc, bmc_address=alias.bmc_address, service_tag=alias.service_tag)
        for name, alias in aliases.items()
    ]


def _why_nothing(old: OldDatabase) -> str:
    if JOBS in old.views:
        return (
            f"{old.name} is a database of monster itself, in which MonSter's names are only views. "
            "Give --from-monster the database that MonSter wrote to."
        )
    if others := [table.name for table in old.tables.values() if table.schema in ("pdu", "irc")]:
        return f"{old.name} has only PDUs or coolers, which are not converted: {', '.join(others)}"
    return (
        f"{old.name} is not a database of MonSter or Omnia: it has no tables slurm.*, idrac.* or "
        "timeseries_metrics. Check the database's name at the end of the URL."
    )
