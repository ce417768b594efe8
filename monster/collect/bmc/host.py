"""Reads one machine behind a BMC: its sensors in every poll, and its firmware and event log when due."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from monster.collect.bmc.outbox import Outbox, PollClock, sensor_set
from monster.records import Hardware
from monster.settings import BmcSettings
from monster.sources.bmc.errors import BadReply, BmcError, Get, Missing
from monster.sources.bmc.machine import Machine, Readings
from monster.sources.bmc.targets import Target

_MANAGER_SECONDS = 3600
# The first read of a log brings a thousand entries or so, which take memory until they are stored.
_LOGS_AT_ONCE = 250


@dataclass
class Shared:
    """What the readers of all BMCs have in common."""

    settings: BmcSettings
    clock: PollClock
    outbox: Outbox = field(default_factory=Outbox)
    log_turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_LOGS_AT_ONCE))


class Timer:
    """Is due once in each period. `phase`, from 0 to 1, spreads the timers of a fleet over the period."""

    def __init__(self, seconds: int, phase: float) -> None:
        self._seconds, self._shift = seconds, phase * seconds
        self._done_in: float | None = None

    def is_due(self, now: int) -> bool:
        return self._done_in != (now + self._shift) // self._seconds

    def done(self, now: int) -> None:
        self._done_in = (now + self._shift) // self._seconds

    def make_due(self) -> None:
        self._done_in = None


class Host:
    """A machine, with the nodes that are mapped to it. That is one node, unless it runs several slurmd."""

    def __init__(
        self, shared: Shared, get: Get, machine: Machine, targets: Sequence[Target], phase: float
    ) -> None:
        self._shared, self._get, self.machine, self.targets = shared, get, machine, targets
        self._manager_timer = Timer(_MANAGER_SECONDS, phase)
        self._log_timer = Timer(shared.settings.log_interval, phase)
        # The time of the poll under which its last sample is stored.
        self.sampled: int | None = None
        self.hardware: Hardware | None = None
        # False if that is from before its last reading.
        self.knows_hardware = True
        # What failed of its last reading.
        self.error: BmcError | None = None
        self._has_moved = False
        self._lacks_node_power = False
        self._log_error: str | None = None

    @property
    def has_changed(self) -> bool:
        """Whether it may have other readings than those that were found."""
        return self._has_moved or self.machine.is_incomplete

    @property
    def has_chores(self) -> bool:
        now = self._shared.clock.poll_time
        return self._manager_timer.is_due(now) or self._log_timer.is_due(now)

    def succeed(self, before: "Host") -> None:
        """Takes over from an earlier discovery, whose findings stand until the next reading."""
        self.sampled, self.hardware, self.error = before.sampled, before.hardware, before.error
        self._lacks_node_power, self._log_error = before._lacks_node_power, before._log_error
        self.knows_hardware = before.knows_hardware
        self.machine.succeed(before.machine)

    def warning(self, target: Target) -> str | None:
        """Says what needs attention about one of its nodes, although the BMC is read."""
        warnings = []
        serial = self.hardware.service_tag if self.hardware else None
        if target.is_contradicted_by(serial):
            warnings.append(
                f"Its BMC has the serial {serial}, but the mapping has {target.service_tag}. "
                "A cable or a board has moved: correct the mapping."
            )
        if len(self.targets) > 1:
            warnings.append(
                f"{len(self.targets)} nodes are mapped to this one machine, so its power counts for none "
                "of them. Give each its own BMC or bmc_system in the mapping."
            )
        elif self._lacks_node_power:
            warnings.append("Its BMC does not give the power of the whole node.")
        if self._log_error:
            warnings.append(f"Its event log cannot be read: {self._log_error}")
        return " ".join(warnings) or None

    async def read(self) -> None:
        """Reads its sensors and its health. If the BMC stops answering, what it has given is kept."""
        failures = await self._read_sensors()
        try:
            self._note_hardware(await self.machine.read_hardware(self._get))
            self.knows_hardware = True
        except BadReply as error:
            self.knows_hardware = False
            failures.append(error.to_keep())
        if self.error and not failures:
            self.note_outage()
        self.error = failures[0] if failures else None
        if any(isinstance(failure, Missing) for failure in failures):
            self._has_moved = True

    async def read_manager(self) -> None:
        """Reads the BMC's firmware version and clock. The last ones stand if that fails."""
        with contextlib.suppress(BadReply):
            await self.machine.read_manager(self._get, self._shared.clock)
        self._manager_timer.done(self._shared.clock.poll_time)

    async def do_chores(self) -> None:
        """Reads whatever is read rarely, if it is due."""
        shared = self._shared
        if self._manager_timer.is_due(shared.clock.poll_time):
            await self.read_manager()
        if self._log_timer.is_due(shared.clock.poll_time):
            async with shared.log_turns:
                if shared.outbox.has_room_for_events:
                    await self._read_events()

    def doubt_clock(self) -> None:
        """Has the BMC's clock read again after the next reading."""
        self._manager_timer.make_due()

    def note_outage(self) -> None:
        """A BMC that has failed may have restarted, with another clock and something to tell."""
        self.doubt_clock()
        self._log_timer.make_due()

    async def _read_sensors(self) -> list[BmcError]:
        clock = self._shared.clock
        pieces: list[Readings] = []
        failures: list[BmcError] = []
        when = None
        try:
            async for piece in self.machine.read_sensors(self._get):
                if isinstance(piece, BadReply):
                    failures.append(piece)
                    continue
                # The power comes first, and its time is the one that counts.
                when = when or (clock.poll_time, int(clock()) - clock.poll_time)
                pieces.append(piece)
            if not failures:
                # Even a machine without sensors has then been read.
                when = when or (clock.poll_time, 0)
        finally:
            sensors = sensor_set(pieces, is_shared=len(self.targets) > 1)
            values = tuple(chain(*(piece.values for piece in pieces)))
            if when:
                self.sampled = when[0]
                for target in self.targets:
                    self._shared.outbox.add_sample(target.node, when, sensors, values)
        if not failures:
            place = sensors.power_place
            self._lacks_node_power = place is None or (values[place] is None and not self.machine.is_off)
        return failures

    def _note_hardware(self, hardware: Hardware) -> None:
        before, self.hardware = self.hardware, hardware
        if before is None or before == hardware:
            return
        self._log_timer.make_due()
        is_another = (before.service_tag, before.bmc_version) != (hardware.service_tag, hardware.bmc_version)
        self._has_moved |= is_another

    async def _read_events(self) -> None:
        shared = self._shared
        # First, so that a change of health during the read makes it due again.
        self._log_timer.done(shared.clock.poll_time)
        try:
            events = await self.machine.read_events(self._get, int(shared.clock()))
        except BmcError as error:
            self._log_error = str(error)
            return
        self._log_error = None
        for target in self.targets:
            shared.outbox.add_events(target.node, events)
