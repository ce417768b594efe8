"""Reads one BMC, for all the nodes behind it."""

import asyncio
import contextlib
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from monster.collect.bmc.host import Host, Shared, Timer
from monster.collect.bmc.stream import Stream
from monster.collect.polling import report_fault
from monster.records import BmcState, Hardware
from monster.sources.bmc.client import Client
from monster.sources.bmc.errors import BadReply, BmcError, BmcUnavailable
from monster.sources.bmc.machine import discover
from monster.sources.bmc.service import Service, System, choose_system, read_service
from monster.sources.bmc.targets import Target

# Links are followed again once a day, and after a sign of change, but not more often than this.
_DISCOVERY_SECONDS, _SHORTEST_DISCOVERY_SECONDS = 86_400, 600
# A BMC that restarts lacks resources for a while, so their loss is believed only after this long.
_LOSS_SECONDS = 3600


class BmcReader:
    """Has a task for the readings and one for the chores, so that a slow log costs no reading."""

    def __init__(self, shared: Shared, client: Client, targets: Sequence[Target], *, telemetry: bool) -> None:
        self._shared, self.client, self.targets, self._telemetry = shared, client, targets, telemetry
        self._phase = zlib.crc32(targets[0].address.encode()) / 2**32
        self._discovery_timer = Timer(_DISCOVERY_SECONDS, self._phase)
        self._rediscovered: int | None = None
        # Whether the BMC may have been starting at the last discovery, and since when it lacks resources.
        self._is_in_doubt = False
        self._lacking_since: int | None = None
        self._hosts: list[Host] = []
        # By node, why it has no machine.
        self._unmatched: dict[str, BmcError] = {}
        # What kept the whole BMC from being read.
        self._error: BmcError | None = None
        self._is_tried = False
        self._stream: Stream | None = None
        self._no_stream: str | None = None
        self._reading: asyncio.Task[None] | None = None
        self._chores: asyncio.Task[None] | None = None

    @property
    def tasks(self) -> list[asyncio.Task[None]]:
        """Those that have not ended, apart from the stream's."""
        return [task for task in (self._reading, self._chores) if task and not task.done()]

    def begin_reading(self) -> None:
        """Does nothing if the last reading still runs, or was so late that it counts for this poll."""
        poll_time = self._shared.clock.poll_time
        if self._reading not in self.tasks and not any(host.sampled == poll_time for host in self._hosts):
            self._reading = asyncio.create_task(self._read())

    def take_states(self, part: str) -> Iterator[tuple[str, BmcState, Hardware | None]]:
        """Gives how each node is doing, once the BMC has been tried."""
        if not self._is_tried:
            return
        streaming, stream_error = None, None
        if self._telemetry:
            streaming, stream_error = self._stream.take_state() if self._stream else (False, self._no_stream)
        hosts = {target.node: host for host in self._hosts for target in host.targets}
        for target in self.targets:
            host = hosts.get(target.node)
            error = self._error or (host.error if host else self._unmatched[target.node])
            state = BmcState(
                address=target.address,
                part=part,
                problem=error.problem if error else None,
                error=str(error) if error else None,
                warning=host.warning(target) if host else None,
                streaming=streaming,
                stream_error=stream_error,
            )
            yield (
                target.node,
                state,
                host.hardware if host and host.knows_hardware and not self._error else None,
            )

    async def stop(self) -> None:
        """Ends its tasks. The login stays, for whoever reads the BMC next."""
        tasks = [*self.tasks, *([self._stream.task] if self._stream else [])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _read(self) -> None:
        try:
            if not self._hosts and (self._error or self._may_discover_again()):
                await self._discover()
            for host in self._hosts:
                await host.read()
        except Exception as error:
            self._error = error.to_keep() if isinstance(error, BmcError) else BadReply(report_fault(error))
            for host in self._hosts:
                host.note_outage()
        else:
            self._error = None
            if self._chores not in self.tasks and self._has_chores():
                self._chores = asyncio.create_task(self._do_chores())
        self._is_tried = True

    def _has_chores(self) -> bool:
        has_gap = self._stream is not None and self._stream.has_gap
        return has_gap or self._is_discovery_due() or any(host.has_chores for host in self._hosts)

    async def _do_chores(self) -> None:
        # The next reading finds out, and says, whether the BMC is still unavailable.
        try:
            if self._is_discovery_due():
                self._rediscovered = self._shared.clock.poll_time
                # Until this succeeds, the readings are taken from where they were.
                with contextlib.suppress(BmcError):
                    await self._discover()
            if self._stream and self._stream.has_gap:
                await self._stream.poll_reports()
            for host in self._hosts:
                await host.do_chores()
        except BmcUnavailable:
            pass
        except Exception as error:
            report_fault(error)

    def _is_discovery_due(self) -> bool:
        if not self._hosts:
            return False
        is_wanted = self._is_in_doubt or bool(self._unmatched) or any(h.has_changed for h in self._hosts)
        return (
            is_wanted or self._discovery_timer.is_due(self._shared.clock.poll_time)
        ) and self._may_discover_again()

    def _may_discover_again(self) -> bool:
        last = self._rediscovered
        return last is None or abs(self._shared.clock.poll_time - last) >= _SHORTEST_DISCOVERY_SECONDS

    async def _discover(self) -> None:
        """Finds the machine of each node, and its readings. If that fails, nothing changes."""
        now = self._shared.clock.poll_time
        service = await read_service(self.client.get)
        found, unmatched = await self._find_hosts(service)
        pairs = [(old, found.get(old.targets[0].node)) for old in self._hosts]
        if self._awaits_what_is_lost(service, pairs, now):
            self._is_in_doubt = True
            return
        for old, new in pairs:
            if new:
                new.succeed(old)
        has_lost = any(new and old.machine.paths - new.machine.paths for old, new in pairs)
        is_back = self._is_tried and not self._hosts
        self._is_in_doubt = bool(found) and (has_lost or is_back)
        self._hosts, self._unmatched, self._lacking_since = list(found.values()), unmatched, None
        self._discovery_timer.done(now)
        if self._is_in_doubt or (unmatched and service.systems):
            self._rediscovered = now
        if self._telemetry:
            self._follow_stream(service)

    async def _find_hosts(self, service: Service) -> tuple[dict[str, Host], dict[str, BmcError]]:
        """Gives the hosts by their first nodes, and why the other nodes have none. Raises if all fail."""
        by_system, unmatched = self._match(service)
        found, failure = {}, None
        for system, targets in by_system.items():
            try:
                machine = await discover(self.client.get, service, system)
            except BadReply as error:
                failure = error.to_keep()
                unmatched |= dict.fromkeys((each.node for each in targets), failure)
            else:
                found[targets[0].node] = host = Host(
                    self._shared, self.client.get, machine, targets, self._phase
                )
                await host.read_manager()
        if failure and not found:
            raise failure
        return found, unmatched

    def _awaits_what_is_lost(self, service: Service, pairs: list[tuple[Host, Host | None]], now: int) -> bool:
        """Whether a discovery has only lost something, and so recently that the old links are to stay."""
        lacks_stream = self._stream is not None and service.stream_path is None
        if not lacks_stream and not any(
            new is None or (new.machine.is_same(old.machine) and new.machine.paths < old.machine.paths)
            for old, new in pairs
        ):
            return False
        self._lacking_since = self._lacking_since or now
        return abs(now - self._lacking_since) < _LOSS_SECONDS

    def _match(self, service: Service) -> tuple[dict[System, list[Target]], dict[str, BmcError]]:
        by_system: defaultdict[System, list[Target]] = defaultdict(list)
        unmatched = {}
        for target in self.targets:
            try:
                system = choose_system(
                    service, system_id=target.system_id, service_tag=target.service_tag, names=target.names
                )
            except BmcError as error:
                unmatched[target.node] = error.to_keep()
            else:
                by_system[system].append(target)
        return by_system, unmatched

    def _follow_stream(self, service: Service) -> None:
        path = service.stream_path
        if path is None:
            self._no_stream = "The BMC offers no telemetry stream."
        elif len(self.targets) > 1 or not self._hosts:
            self._no_stream, path = "The BMC's metric reports cannot be told to be one node's.", None
        if self._stream and self._stream.path == path:
            self._stream.host = self._hosts[0]
            return
        if self._stream:
            self._stream.task.cancel()
        self._stream = Stream(self._shared, self.client, self._hosts[0], path) if path else None
