"""Works out which nodes' BMCs to ask, and where."""

from collections.abc import Mapping

from monster.errors import DatabaseError
from monster.parse.mapping import HostMapping
from monster.records import Alias
from monster.settings import Settings
from monster.sources.bmc.targets import Target
from monster.store.bmc_writer import BMCS
from monster.store.clusters import cluster_names
from monster.store.database import Connection, open_database
from monster.store.query import reading

# The operating system's name of each node, by Slurm's name for it.
Hostnames = Mapping[str, str | None]


def mapped_aliases(mapping: HostMapping, hostnames: Hostnames | None) -> dict[str, Alias]:
    """Gives what the mapping says of each of Slurm's nodes. Without those, the file's rows name the nodes."""
    return mapping.resolve(dict.fromkeys(mapping.hosts) if hostnames is None else dict(hostnames))


def mapped_targets(mapping: HostMapping, hostnames: Hostnames | None) -> list[Target]:
    """Gives a target for each of those nodes that has a BMC."""
    return [
        Target(
            node=node,
            address=address,
            bmc_name=alias.bmc,
            system_id=alias.bmc_system,
            service_tag=alias.service_tag,
            hostname=hostnames[node] if hostnames else None,
        )
        for node, alias in mapped_aliases(mapping, hostnames).items()
        if (address := alias.bmc_address or alias.bmc)
    ]


def listed_hostnames(connection: Connection, cluster: str) -> dict[str, str | None] | None:
    """Gives the nodes of the cluster's last stored poll, or None if there is none."""
    return dict(connection.execute(BMCS["listed_nodes"], [cluster]).fetchall()) or None


def stored_hostnames(settings: Settings) -> dict[str, str | None] | None:
    """The same for a command that can do without, from the database if there is one and it answers."""
    try:
        with open_database(settings, create=False) as database, reading(database) as connection:
            names = [settings.cluster] if settings.cluster else cluster_names(connection)
            return listed_hostnames(connection, names[0]) if len(names) == 1 else None
    except DatabaseError:
        return None
