"""Follows a BMC's stream of metric reports, and polls for the same reports while it is down."""

import asyncio
import contextlib
import random

from monster.collect.bmc.host import Host, Shared
from monster.collect.polling import report_fault
from monster.sources.bmc.client import Client
from monster.sources.bmc.errors import BadReply, BmcError
from monster.sources.bmc.reports import ReportReader

# Seconds before the next try, which double while the stream gives nothing.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 2, 300
# What one BMC pushes beyond this many values a second waits in the network's buffers.
_MOST_VALUES_PER_SECOND = 2000
_VALUES_PER_EVENT = 20


class Stream:
    def __init__(self, shared: Shared, client: Client, host: Host, path: str) -> None:
        self._shared, self._client, self.host, self.path = shared, client, host, path
        self._reports = ReportReader()
        self._is_open = False
        # Why it last ended. This stays until a poll has recorded it, however brief the gap.
        self._error: str | None = None
        # Whether reports may have been missed since they were last polled for.
        self.has_gap = False
        self.task = asyncio.create_task(self._follow())

    def take_state(self) -> tuple[bool, str | None]:
        """Says whether it has been open since the last call, and why not."""
        error = self._error
        if self._is_open:
            self._error = None
        return self._is_open and error is None, error

    async def poll_reports(self) -> None:
        """Asks for the reports that the stream used to bring."""
        self.has_gap = not self._is_open
        for path in sorted(self._reports.paths):
            with contextlib.suppress(BadReply):
                self._keep(await self._client.get(path))

    async def _follow(self) -> None:
        pause = _SHORTEST_PAUSE
        while True:
            try:
                async for data in self._client.stream(self.path):
                    self._is_open = True
                    if data is not None:
                        pause = _SHORTEST_PAUSE
                        values = self._keep_or_note(data)
                        await asyncio.sleep((values + _VALUES_PER_EVENT) / _MOST_VALUES_PER_SECOND)
            except BmcError as error:
                self._error = str(error)
            except Exception as error:
                self._error = report_fault(error)
            self._is_open, self.has_gap = False, True
            # At random, so that a fleet that lost its network does not come back all at once.
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _keep_or_note(self, data: bytes) -> int:
        """An unreadable report is a gap, but no reason to end the stream."""
        try:
            return self._keep(data)
        except BadReply as error:
            self._error = str(error)
            # The usual cause is that its clock has been set.
            self.host.doubt_clock()
            return 0

    def _keep(self, data: bytes) -> int:
        """Puts a report's new values in the outbox, and gives their number."""
        now, (target,) = int(self._shared.clock()), self.host.targets
        groups = self._reports.read(data, clock_offset=self.host.machine.clock_offset, now=now)
        for time, readings in groups:
            self._shared.outbox.add_pushed(target.node, time, readings)
        return sum(len(readings.values) for _, readings in groups)
