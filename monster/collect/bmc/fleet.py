"""Polls all BMCs at once, so that none waits for another."""

import asyncio
import contextlib
import math
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from msgspec.structs import replace

from monster.collect.bmc.host import Shared
from monster.collect.bmc.reader import BmcReader
from monster.records import BmcPoll, BmcState
from monster.sources.bmc.connections import Connections
from monster.sources.bmc.errors import BmcError
from monster.sources.bmc.targets import Target, access_by_node

# Readings begin in batches, so that the handshakes of a large fleet do not all time out together.
_BATCH_SECONDS, _SMALLEST_BATCH = 0.1, 50
# These are parts of the interval: the most that beginning all readings takes, and that a poll takes.
_BEGINNING, _WHOLE_POLL = 1 / 3, 0.8
# How long a poll waits after its last reading began. What comes later goes with the next poll.
_GRACE_SECONDS = 10


class Fleet:
    def __init__(self, shared: Shared, connections: Connections) -> None:
        self._shared, self._connections = shared, connections
        self._access = access_by_node(shared.settings)
        # Those that a poll did not get to are at the front for the next.
        self._readers: deque[BmcReader] = deque()
        # The nodes whose BMC has no valid address.
        self._misaddressed: dict[str, BmcState] = {}
        self._logouts: set[asyncio.Task[None]] = set()

    async def set_targets(self, targets: Sequence[Target]) -> None:
        """Keeps the readers of the BMCs whose nodes are as before, and logs out of the others."""
        by_client, self._misaddressed = defaultdict(list), {}
        for target in targets:
            try:
                client = self._connections.client(target.address, target.bmc_name, self._access(target.node))
            except BmcError as error:
                self._misaddressed[target.node] = BmcState(
                    target.shown_address, problem=error.problem, error=str(error)
                )
            else:
                by_client[client].append(target)
        known = {tuple(reader.targets): reader for reader in self._readers}
        self._readers.clear()
        for client, group in by_client.items():
            if tuple(group) in known:
                self._readers.append(known.pop(tuple(group)))
            else:
                client.rename(group[0].bmc_name)
                telemetry = self._access(group[0].node).telemetry
                self._readers.append(BmcReader(self._shared, client, group, telemetry=telemetry))
        await asyncio.gather(*(reader.stop() for reader in known.values()))
        # The poll does not wait for these, since a BMC is often taken out of the mapping because it hangs.
        for client in {reader.client for reader in known.values()} - by_client.keys():
            self._logouts.add(logout := asyncio.create_task(client.close()))
            logout.add_done_callback(self._logouts.discard)

    async def read(self, *, patient: bool) -> None:
        """Reads each BMC, and waits until nearly all are done. If `patient`, it waits for every one."""
        self._connections.refresh()
        interval = self._shared.settings.interval
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if patient else interval * _WHOLE_POLL):
                await self._begin_readings(interval * _BEGINNING)
                async with asyncio.timeout(None if patient else _GRACE_SECONDS):
                    while tasks := [task for reader in self._readers for task in reader.tasks]:
                        await asyncio.wait(tasks)

    def take(self, blank: BmcPoll) -> BmcPoll:
        """Gives a copy of the blank poll with all that the BMCs have said since the last one."""
        states = {node: replace(state, part=blank.part) for node, state in self._misaddressed.items()}
        hardware = {}
        for reader in self._readers:
            for node, state, machine in reader.take_states(blank.part):
                states[node] = state
                if machine:
                    hardware[node] = machine
        untried = [
            each.node for reader in self._readers for each in reader.targets if each.node not in states
        ]
        poll = self._shared.outbox.take(
            replace(blank, states=states, hardware=hardware, untried=tuple(untried))
        )
        if states and not poll.samples and all(state.error for state in states.values()):
            return replace(poll, error=_none_was_read(states))
        return poll

    async def aclose(self) -> None:
        """Ends all readings. The `Connections` then log out."""
        await asyncio.gather(*(reader.stop() for reader in self._readers))

    async def _begin_readings(self, seconds: float) -> None:
        """On a busy core each pause runs over, which keeps the readings under way from piling up."""
        batch = max(_SMALLEST_BATCH, math.ceil(len(self._readers) * _BATCH_SECONDS / seconds))
        for count in range(len(self._readers)):
            if count and count % batch == 0:
                await asyncio.sleep(_BATCH_SECONDS)
            self._readers[0].begin_reading()
            self._readers.rotate(-1)


def _none_was_read(states: dict[str, BmcState]) -> str:
    ((problem, _),) = Counter(state.problem for state in states.values()).most_common(1)
    node = next(node for node, state in states.items() if state.problem == problem)
    return f"no BMC could be read. That of {node} failed: {states[node].error}"
