"""One node as its BMC shows it: sensors, hardware and events."""

from collections.abc import AsyncIterator, Callable, Sequence

from monster.records.bmcs import BmcEvent, Hardware
from monster.sources.bmc.errors import BadReply, Get
from monster.sources.bmc.event_log import EventLog
from monster.sources.bmc.fields import one_of, seconds
from monster.sources.bmc.log_entries import HEALTHS
from monster.sources.bmc.log_services import find_log
from monster.sources.bmc.meters import Meter, Readings
from monster.sources.bmc.payloads import Manager, SystemState
from monster.sources.bmc.resources import fetch, fetch_if_there, leaf, members
from monster.sources.bmc.service import Service, System, host_systems, service_tag_of
from monster.sources.bmc.survey import Survey

__all__ = ["Machine", "Readings", "discover"]

_POWER_STATES = ("On", "Off", "PoweringOn", "PoweringOff", "Paused")


class Machine:
    def __init__(
        self, service: Service, system: System, meters: Sequence[Meter], *, is_incomplete: bool
    ) -> None:
        # Whether discovering it again may find more.
        self.is_incomplete = is_incomplete
        # Seconds that the BMC's clock is ahead of ours.
        self.clock_offset: float | None = None
        self._service, self._system, self._meters = service, system, meters
        self._hardware = Hardware(power_state=system.power_state)
        self._manager = system.manager
        self._bmc_version: str | None = None
        self._log: EventLog | None = None
        self._log_read: int | None = None

    @property
    def paths(self) -> set[str]:
        """The links that are polled for its readings."""
        return {meter.path for meter in self._meters}

    @property
    def is_off(self) -> bool:
        return self._hardware.power_state == "Off"

    def is_same(self, other: "Machine") -> bool:
        """Whether another discovery was of this machine, and not of one that has taken its place."""
        return other._system.service_tag == self._system.service_tag

    async def read_sensors(self, get: Get) -> AsyncIterator[Readings | BadReply]:
        """Yields the result of each request, the whole node's power first."""
        for meter in self._meters:
            result: Readings | BadReply
            try:
                result = await meter.read(get, self._meters, is_off=self.is_off)
            except BadReply as error:
                result = error.to_keep()
            yield result

    async def read_hardware(self, get: Get) -> Hardware:
        system = self._system
        state = await fetch(get, SystemState, system.path)
        tag, model = service_tag_of(state, is_dell=system.is_dell), state.model
        if system.is_named_by_baseboard:
            tag, model = tag or system.service_tag, model or system.model
        hardware = Hardware(
            state.manufacturer,
            model,
            tag,
            state.bios_version,
            self._bmc_version,
            one_of(state.power_state, *_POWER_STATES),
            one_of(state.health, *HEALTHS),
        )
        if hardware != self._hardware:
            self._hardware = hardware
            # A host that was off at discovery may have hidden some of its sensors.
            self.is_incomplete |= hardware.power_state == "On" and system.power_state in ("Off", "PoweringOn")
        return self._hardware

    async def read_manager(self, get: Get, clock: Callable[[], float]) -> None:
        """Learns the BMC's firmware version and the offset of its clock."""
        path = await self._find_manager(get)
        asked = clock()
        if manager := await fetch_if_there(get, Manager, path):
            answered = clock()
            self._bmc_version = manager.firmware_version
            if (time := seconds(manager.date_time)) is None:
                self.clock_offset = None
            else:
                # An offset within the error of measuring it is none.
                is_right = asked - 2 <= time <= answered + 1
                self.clock_offset = 0.0 if is_right else time - (asked + answered) / 2

    async def read_events(self, get: Get, now: int) -> list[BmcEvent]:
        """Gives the log's entries that it has not given before. A read that fails marks none as given."""
        # A BMC that is starting may have no log yet, so it is sought until it is found.
        if not self._log and (found := await find_log(get, self._system, await self._find_manager(get))):
            others = [each.id for each in host_systems(self._service) if each.path != self._system.path]
            self._log = EventLog(*found, neighbours=others, last_read=self._log_read)
        return await self._log.read(get, now, self.clock_offset) if self._log else []

    def succeed(self, before: "Machine") -> None:
        """Takes over from an earlier discovery. If that was of this machine, what it had read stands."""
        if self.is_same(before):
            if self._bmc_version is None:
                self._bmc_version, self.clock_offset = before._bmc_version, before.clock_offset
            self._log_read = before._log.last_read if before._log else before._log_read

    async def _find_manager(self, get: Get) -> str | None:
        if not self._manager:
            links = await members(get, self._service.managers)
            self._manager = min(links, key=lambda path: not leaf(path).lower().startswith("bmc"), default="")
        return self._manager or None


async def discover(get: Get, service: Service, system: System) -> Machine:
    """Follows a BMC's links once, to find where a node's readings are."""
    survey = Survey(get, service, system)
    await survey.run()
    if survey.failure and not survey.meters:
        raise survey.failure
    return Machine(
        service, system, survey.meters, is_incomplete=service.is_incomplete or bool(survey.failure)
    )
