"""Visits many BMCs at once, and pins their certificates if asked to."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Literal, TypeVar

from monster.sources.bmc.client import Client
from monster.sources.bmc.connections import Connections
from monster.sources.bmc.errors import BmcError
from monster.sources.bmc.trust import Untrusted

AT_ONCE = 256

# Which certificates to pin: none, those of BMCs without a pin, or changed ones too.
Trust = Literal["none", "new", "changed"]
Result = TypeVar("Result")


async def visit_all(
    clients: Iterable[Client], visit: Callable[[Client], Awaitable[Result]]
) -> dict[Client, Result | BmcError]:
    """Calls `visit` for each BMC, and logs out after it."""
    waiting = iter(clients)
    results: dict[Client, Result | BmcError] = {}

    async def work() -> None:
        for client in waiting:
            try:
                results[client] = await visit(client)
            except BmcError as error:
                results[client] = error.to_keep()
            await client.close()

    async with asyncio.TaskGroup() as group:
        for _ in range(AT_ONCE):
            group.create_task(work())
    return results


async def pin_and_visit(
    connections: Connections,
    clients: Iterable[Client],
    visit: Callable[[Client], Awaitable[Result]],
    trust: Trust,
    tell: Callable[[str], None],
) -> dict[Client, Result | BmcError]:
    """Like `visit_all`, after all pins have been written at once. `tell` is told of those."""
    if trust == "none":
        return await visit_all(clients, visit)
    certificates = await visit_all(clients, Client.check_certificate)
    pins = {
        client.address: error.fingerprint
        for client, error in certificates.items()
        if isinstance(error, Untrusted) and (error.problem == "certificate" or trust == "changed")
    }
    if pins:
        replaced = {address: old for address in pins if (old := connections.pins.get(address))}
        connections.pins.add(pins)
        for address, old in sorted(replaced.items()):
            tell(f"Replaced the pin of {address}: it was {old}, and is {pins[address]}.")
        tell(f"Pinned {len(pins):,} certificate{'s' * (len(pins) > 1)} in {connections.pins.path}.")
    failed = {client: error for client, error in certificates.items() if error and client.address not in pins}
    return {**failed, **await visit_all([each for each in certificates if each not in failed], visit)}
