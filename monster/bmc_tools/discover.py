"""Asks some addresses which systems are behind them."""

import time
from collections.abc import Callable, Mapping, Sequence

from monster.bmc_tools.matching import nodes_by_address
from monster.bmc_tools.visits import pin_and_visit
from monster.collect.bmc.targets import NO_ACCOUNT
from monster.errors import SettingsError
from monster.records import Alias
from monster.settings import Settings
from monster.sources.bmc.addresses import Address
from monster.sources.bmc.connections import Connections
from monster.sources.bmc.errors import BmcError
from monster.sources.bmc.service import Service, read_service
from monster.sources.bmc.targets import access_by_node


async def ask_addresses(
    settings: Settings,
    addresses: Sequence[Address],
    aliases: Mapping[str, Alias],
    *,
    trust: bool,
    retry: bool,
    tell: Callable[[str], None],
) -> dict[Address, Service | BmcError]:
    """Asks a mapped BMC with its node's access, and any other with that of [bmc]."""
    access_of, mapped = access_by_node(settings.bmc), nodes_by_address(aliases)
    async with Connections(settings.bmc, settings.data_dir, time.time) as connections:
        clients = []
        for address in addresses:
            node = mapped[address][0] if address in mapped else None
            access = access_of(node) if node else settings.bmc.access()
            if not access.user:
                raise SettingsError(NO_ACCOUNT)
            clients.append(connections.client(str(address), aliases[node].bmc if node else None, access))
        for client in clients if retry else ():
            client.forgive()
        results = await pin_and_visit(
            connections, clients, lambda client: read_service(client.get), "new" if trust else "none", tell
        )
    return {client.address: results[client] for client in clients}
