"""The resources of a simulated BMC, by path. BMCs of one make share them."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from monster.demo.bmc import chassis, telemetry
from monster.demo.bmc.documents import (
    HEALTHY,
    ROOT,
    Document,
    Template,
    collection,
    counted,
    link,
    resource,
    slot,
)
from monster.demo.bmc.sensors import ENERGY_PROBE, Parts, probes
from monster.demo.bmc.styles import DELL, OPENBMC, Style

SESSIONS = f"{ROOT}/SessionService/Sessions"


class Build(NamedTuple):
    """What decides which resources a machine has."""

    parts: Parts
    energy_counter: bool


class Page:
    """A resource, with slots for what the machine of that number is doing."""

    def __init__(self, document: Document, machine: int) -> None:
        self.document, self.machine = document, machine
        self.template = functools.lru_cache(16)(self._template)

    def _template(self, select: str | None) -> Template:
        if select is None:
            return Template(self.document)
        wanted = {name.partition("/")[0] for name in select.split(",")}
        return Template(
            {key: value for key, value in self.document.items() if key in wanted or key[0] == "@"}
        )


class Tree:
    def __init__(self, style: Style, builds: Sequence[Build]) -> None:
        self.pages: dict[str, Page] = {}
        # The machine's number, by the path of its log's entries.
        self.logs: dict[str, int] = {}
        self._style, self._manager = style, f"{ROOT}/Managers/{style.manager}"
        numbers = range(len(builds))
        self.systems = [f"{ROOT}/Systems/{_numbered(style.system, n)}" for n in numbers]
        self._chassis = [f"{ROOT}/Chassis/{_numbered(style.chassis, n)}" for n in numbers]
        self._manager_has_log = style is DELL and len(builds) == 1
        for number, build in enumerate(builds):
            self._add(self._machine(number, build), number)
        self._add(self._service(), 0)

    def _add(self, documents: Iterator[Document], machine: int) -> None:
        self.pages |= {document["@odata.id"]: Page(document, machine) for document in documents}

    def _service(self) -> Iterator[Document]:
        style, dell = self._style, self._style is DELL
        services = ["Systems", "Chassis", "Managers", "SessionService"]
        services += ["EventService", "TelemetryService"] if dell else []
        expand = {"ExpandAll": True, "Levels": True, "Links": True, "NoLinks": True, "MaxLevels": 1}
        yield resource(
            ROOT,
            "ServiceRoot.v1_15_0",
            "Root Service",
            Id="RootService",
            RedfishVersion="1.17.0",
            Vendor=style.vendor,
            Links={"Sessions": link(SESSIONS)},
            ProtocolFeaturesSupported={"ExpandQuery": expand, "SelectQuery": True, "FilterQuery": False},
            Oem={"Dell": {"ServiceTag": slot("service_tag")}} if dell else {},
        ) | {name: link(f"{ROOT}/{name}") for name in services}
        yield collection(f"{ROOT}/Systems", "ComputerSystem", self.systems)
        yield collection(f"{ROOT}/Chassis", "Chassis", self._chassis)
        yield collection(f"{ROOT}/Managers", "Manager", [self._manager])
        yield resource(f"{ROOT}/SessionService", "SessionService.v1_1_8", Sessions=link(SESSIONS))
        yield resource(
            self._manager,
            "Manager.v1_17_0",
            "Manager",
            ManagerType="BMC",
            Model="15G Monolithic" if dell else style.vendor,
            FirmwareVersion=slot("firmware"),
            DateTime=slot("date_time"),
            Status=HEALTHY,
            Links=counted("ManagerForServers", map(link, self.systems))
            | counted("ManagerForChassis", map(link, self._chassis)),
            Oem=chassis.maker_extras(style, self._manager, 65),
        ) | ({"LogServices": link(f"{self._manager}/LogServices")} if self._manager_has_log else {})
        if dell:
            yield from telemetry.resources()

    def _machine(self, number: int, build: Build) -> Iterator[Document]:
        style, system, case = self._style, self.systems[number], self._chassis[number]
        managed = counted("ManagedBy", [link(self._manager)])
        identity = {
            "Manufacturer": "Dell Inc." if style is DELL else style.vendor,
            "Model": slot("model"),
            "SKU": slot("service_tag") if style is DELL else "P00000-B21",
            "SerialNumber": slot("board_serial" if style is DELL else "service_tag"),
            "PowerState": slot("power_state"),
            "Status": {"Health": slot("health"), "HealthRollup": slot("health"), "State": slot("state")},
        }
        yield resource(
            system,
            "ComputerSystem.v1_20_0",
            "System",
            SystemType="Physical",
            HostName=slot("hostname"),
            BiosVersion=slot("bios_version"),
            ProcessorSummary={
                "Count": build.parts.cpus,
                "LogicalProcessorCount": 32 * build.parts.cpus,
                "Model": "Simulated 32-core processor",
            },
            MemorySummary={"TotalSystemMemoryGiB": 512},
            Links=counted("Chassis", [link(case)]) | managed,
            Oem=chassis.maker_extras(style, system, 70),
            **identity,
        ) | ({} if self._manager_has_log else {"LogServices": link(f"{system}/LogServices")})

        own = probes(build.parts)
        counter = (ENERGY_PROBE,) if build.energy_counter else ()
        if style is OPENBMC:
            readings = list(chassis.sensors(case, own + counter))
        else:
            readings = [chassis.power(style, case, own), chassis.thermal(style, case, own)]
            readings += chassis.sensors(case, counter) if counter else ()
        yield from readings
        parents = (document["@odata.id"].rpartition("/") for document in readings)
        yield resource(
            case,
            "Chassis.v1_23_0",
            "Computer System Chassis",
            ChassisType="RackMount" if len(self.systems) == 1 else "Sled",
            Links=counted("ComputerSystems", [link(system)]) | managed,
            Oem=chassis.maker_extras(style, case, 30),
            **identity,
        ) | {name: link(f"{case}/{name}") for parent, _, name in parents if parent == case}
        yield from self._log(f"{self._manager if self._manager_has_log else system}/LogServices", number)

    def _log(self, services: str, machine: int) -> Iterator[Document]:
        log = f"{services}/{self._style.log}"
        self.logs[f"{log}/Entries"] = machine
        yield collection(services, "LogService", [log])
        yield resource(
            log,
            "LogService.v1_2_0",
            DateTime=slot("date_time"),
            Entries=link(f"{log}/Entries"),
            LogEntryType="SEL" if self._style is DELL else "Event",
            MaxNumberOfRecords=slot("log_size"),
            OverWritePolicy="WrapsWhenFull",
            ServiceEnabled=True,
        )


@functools.cache
def shared_tree(style: Style, builds: tuple[Build, ...]) -> Tree:
    return Tree(style, builds)


def _numbered(first: str, number: int) -> str:
    return f"{first.removesuffix('1')}{number + 1}" if number else first
