"""Chooses the few resources that are polled for a node's readings."""

from collections.abc import Iterable

from monster.records.bmcs import Component, SensorKind
from monster.sources.bmc import shapes
from monster.sources.bmc.chassis import MAX_CHASSIS, Layout, worth_reading
from monster.sources.bmc.errors import BadReply, Get, Missing
from monster.sources.bmc.fields import R
from monster.sources.bmc.meanings import kind_of, meaning_of, part_in, words
from monster.sources.bmc.meters import Meter, Role
from monster.sources.bmc.payloads import Chassis, ThermalSubsystem
from monster.sources.bmc.resources import EXPAND, canonical, fetch_if_there, leaf, members
from monster.sources.bmc.service import Service, System

# The most requests for readings in one poll.
MAX_METERS = 16

NODE_POWER: Role = ("power", "node")
NODE_ENERGY: Role = ("energy", "node")
INLET: Role = ("temperature", "inlet")
FAN: Role = ("fan", None)
_DETAILS: tuple[tuple[SensorKind, Component], ...] = (
    ("temperature", "inlet"),
    ("power", "gpu"),
    ("power", "cpu"),
    ("power", "memory"),
    ("temperature", "cpu"),
    ("temperature", "gpu"),
)


class Survey:
    """One walk along a BMC's links. What fails is left out, and makes the survey incomplete."""

    def __init__(self, get: Get, service: Service, system: System) -> None:
        self.meters: list[Meter] = []
        self.failure: BadReply | None = None
        self._get, self._service, self._system = get, service, system
        self._layout = Layout(service, system)
        # The roles for which there is a value.
        self._known: set[Role] = set()
        self._asked: set[str] = set()
        self._collections: dict[str | None, list[str]] = {}

    async def run(self) -> None:
        await self._read_chassis(self._system.chassis)
        wholes = self._layout.wholes(all_are_read=False)
        if not await self._add_power(wholes):
            await self._read_chassis(await self._members(self._service.chassis))
            wholes = self._layout.wholes(all_are_read=True)
            await self._add_power(wholes)
        is_ordinary = NODE_POWER in self._known
        await self._add_node_sensor(wholes, "power")
        if NODE_POWER not in self._known:
            await self._add_silent_power(wholes)
        await self._add_node_sensor(wholes, "energy")
        if await self._add_first([each.thermal for each in wholes], shapes.thermal):
            if is_ordinary:
                return
        else:
            await self._add_new_temperatures(wholes)
        await self._read_chassis(await self._members(self._service.chassis))
        await self._add_details(wholes)
        if not self._has(FAN):
            await self._add_fans(wholes)
        if not self._has(INLET):
            await self._add_enclosure_inlet(wholes)

    async def _add_power(self, wholes: list[Chassis]) -> bool:
        links = [each.power for each in wholes if each.power not in self._asked]
        self._asked.update(filter(None, links))
        return await self._add_first(links, shapes.power, needs=NODE_POWER)

    async def _add_node_sensor(self, wholes: list[Chassis], kind: SensorKind) -> None:
        role: Role = (kind, "node")
        if role in self._known:
            return
        # Where Power gives the watts, a second figure for them is left out.
        only = [role] if kind == "energy" else []
        links = [each.environment_metrics for each in wholes]
        if not await self._add_first(links, shapes.environment, needs=role, only=only):
            await self._add_first(
                (await self._sensors(wholes, kind, "node"))[:3], shapes.single_sensor, needs=role
            )

    async def _add_silent_power(self, wholes: list[Chassis]) -> None:
        """Polls a meter of the whole node that has no reading now, since it may get one."""
        candidates = [
            *[(path, shapes.single_sensor) for path in (await self._sensors(wholes, "power", "node"))[:1]],
            *[(each.power, shapes.power) for each in wholes],
            *[(each.environment_metrics, shapes.environment) for each in wholes],
        ]
        for path, shape in candidates:
            if await self._add(path, shape):
                if self._has(NODE_POWER):
                    return
                self.meters.pop()

    async def _add_new_temperatures(self, wholes: list[Chassis]) -> None:
        for chassis in wholes:
            subsystem = await self._fetch(ThermalSubsystem, chassis.thermal_subsystem)
            if subsystem and await self._add(subsystem.thermal_metrics, shapes.thermal_metrics):
                return
        for chassis in wholes[:1]:
            await self._add_expanded(chassis.sensors, shapes.expanded_sensors)

    async def _add_details(self, wholes: list[Chassis]) -> None:
        parts = self._layout.parts().items()
        boards = [each for path, each in parts if "chassis" in words(leaf(path))]
        for kind, component in _DETAILS:
            role = (kind, component)
            if role in self._known or (self._has(role) and (kind == "power" or role == INLET)):
                continue
            links = await self._sensors(wholes + boards, kind, component)
            own = [each for path, each in parts if part_in(leaf(path)) == component]
            links = links or await self._sensors(own, kind, component)
            polled = {each.name for meter in self.meters for each in meter.sensors}
            links = [path for path in links if leaf(path) not in polled]
            meaning = meaning_of(kind, leaf(links[0])) if links else None
            if meaning and meaning.is_total:
                await self._add_first(links[:3], shapes.single_sensor)
            else:
                await self._add_all(links, shapes.single_sensor)

    async def _add_fans(self, wholes: list[Chassis]) -> None:
        linked = [
            each
            for path, each in self._layout.parts().items()
            if path in map(canonical, self._system.chassis)
        ]
        links = [each.environment_metrics for each in wholes + linked]
        if await self._add_first(links, shapes.environment, only=[FAN]):
            return
        for chassis in wholes:
            subsystem = await self._fetch(ThermalSubsystem, chassis.thermal_subsystem)
            if subsystem and (fans := await self._members(subsystem.fans)):
                if not await self._add_expanded(subsystem.fans, shapes.expanded_fans):
                    await self._add_all(fans[: MAX_METERS - len(self.meters)], shapes.single_fan)
                return
        for chassis in wholes[:1]:
            fans = [path for path in await self._members(chassis.sensors) if kind_of(leaf(path)) == "fan"]
            await self._add_all(sorted(fans)[: MAX_METERS - len(self.meters)], shapes.single_sensor)

    async def _add_expanded(self, collection: str | None, shape: shapes.Shape) -> bool:
        if not (self._service.expands and collection):
            return False
        failure = self.failure
        is_added = await self._add(f"{collection}{EXPAND}", shape)
        # A BMC may refuse what it advertises.
        self.failure = failure
        return is_added

    async def _add_enclosure_inlet(self, wholes: list[Chassis]) -> None:
        """Takes the air that enters a blade's enclosure as its inlet. Nothing else there is the blade's."""
        for chassis in wholes[:1]:
            if enclosure := self._layout.chassis.get(canonical(chassis.contained_by or "")):
                await self._add(enclosure.thermal, shapes.thermal, only=[INLET])

    async def _sensors(self, chassis: list[Chassis], kind: SensorKind, component: Component) -> list[str]:
        """Lists the links of the sensors whose ids best fit a role."""
        ranked: dict[int, dict[str, str]] = {}
        for each in chassis:
            for path in await self._members(each.sensors):
                name = leaf(path)
                if (
                    kind_of(name) == kind
                    and (meaning := meaning_of(kind, name))
                    and meaning.component == component
                ):
                    ranked.setdefault(meaning.rank, {}).setdefault(name, path)
        return sorted(ranked[min(ranked)].values()) if ranked else []

    async def _add_all(self, links: list[str], shape: shapes.Shape) -> None:
        """Adds all or none, since some of a node's GPUs would pass for all of them."""
        if len(self.meters) + len(links) <= MAX_METERS:
            for path in links:
                await self._add(path, shape, keep_failing=True)

    async def _add_first(
        self,
        links: Iterable[str | None],
        shape: shapes.Shape,
        needs: Role | None = None,
        only: Iterable[Role] = (),
    ) -> bool:
        for path in links:
            if await self._add(path, shape, needs, only):
                return True
        return False

    async def _add(
        self,
        path: str | None,
        shape: shapes.Shape,
        needs: Role | None = None,
        only: Iterable[Role] = (),
        *,
        keep_failing: bool = False,
    ) -> bool:
        """Polls a resource from now on, if it has sensors, and a value for the role that it `needs`."""
        if not path or len(self.meters) == MAX_METERS:
            return False
        meter, is_off = Meter(path, shape, only), self._system.power_state == "Off"
        try:
            readings = await meter.read(self._get, self.meters, is_off=is_off, is_trial=True)
        except BadReply as error:
            if self._note(error) and keep_failing:
                self.meters.append(meter)
            return False
        known = {(s.kind, s.component) for s, value in zip(*readings, strict=True) if value is not None}
        if not meter.sensors or (needs and needs not in known):
            return False
        self.meters.append(meter)
        self._known |= known
        return True

    def _has(self, role: Role) -> bool:
        return any((each.kind, each.component) == role for meter in self.meters for each in meter.sensors)

    async def _read_chassis(self, links: Iterable[str]) -> None:
        for path in sorted(filter(worth_reading, links))[:MAX_CHASSIS]:
            if canonical(path) not in self._asked:
                self._asked.add(canonical(path))
                if chassis := await self._fetch(Chassis, path):
                    self._layout.chassis[canonical(path)] = chassis

    async def _members(self, path: str | None) -> list[str]:
        if path not in self._collections:
            self._collections[path] = []
            try:
                self._collections[path] = await members(self._get, path)
            except BadReply as error:
                self._note(error)
        return self._collections[path]

    async def _fetch(self, model: type[R], path: str | None) -> R | None:
        try:
            return await fetch_if_there(self._get, model, path)
        except BadReply as error:
            self._note(error)
            return None

    def _note(self, error: BadReply) -> bool:
        """Keeps a failure that may pass, and says whether it is one."""
        if isinstance(error, Missing):
            return False
        self.failure = self.failure or error.to_keep()
        return True
