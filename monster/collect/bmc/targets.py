"""Works out which nodes' BMCs to ask, and where."""

from collections.abc import Mapping

from monster.errors import DatabaseError
from monster.parse.mapping import HostMapping
from monster.records import Alias
from monster.settings import BmcSettings, Settings
from monster.sources.bmc.targets import Target, access_by_node, listed_nodes
from monster.store.bmc_writer import BMCS
from monster.store.clusters import cluster_names
from monster.store.database import Connection, open_database
from monster.store.query import reading

# The operating system's name of each node, by Slurm's name for it.
Hostnames = Mapping[str, str | None]
NO_ACCOUNT = (
    "no BMC account is set: give user and password_file under [bmc] in the settings file, "
    "or set MONSTER_BMC__USER and MONSTER_BMC__PASSWORD"
)


def mapped_aliases(mapping: HostMapping, hostnames: Hostnames | None) -> dict[str, Alias]:
    """Gives what the mapping says of each of Slurm's nodes. Without those, the file's rows name the nodes."""
    return mapping.resolve(dict(hostnames) if hostnames else dict.fromkeys(mapping.hosts))


class PolledNodes:
    """Chooses the nodes that some settings have polled. Raises SettingsError if those are wrong."""

    def __init__(self, settings: BmcSettings) -> None:
        self.access = access_by_node(settings)
        self._part = dict.fromkeys(listed_nodes(settings.nodes, "bmc.nodes")) if settings.nodes else None

    def aliases(self, mapping: HostMapping, hostnames: Hostnames | None) -> dict[str, Alias]:
        """Without Slurm's nodes, those of bmc.nodes stand in, so that the host rules apply to them."""
        aliases = mapped_aliases(mapping, hostnames or self._part)
        return {node: alias for node, alias in aliases.items() if self._part is None or node in self._part}

    def targets(self, aliases: Mapping[str, Alias], hostnames: Hostnames | None) -> list[Target]:
        """Gives a target for each node that has both a BMC and an account."""
        return [
            Target(
                node=node,
                address=address,
                bmc_name=alias.bmc,
                system_id=alias.bmc_system,
                service_tag=alias.service_tag,
                hostname=hostnames[node] if hostnames else None,
            )
            for node, alias in aliases.items()
            if (address := alias.bmc_address or alias.bmc) and self.access(node).user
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
