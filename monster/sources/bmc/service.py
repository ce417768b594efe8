"""The systems behind a BMC, and which of them is a node."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from monster.records.base import Record
from monster.sources.bmc.errors import BadReply, BmcError, Get
from monster.sources.bmc.payloads import ComputerSystem, EventService, Manager, Root, SystemState
from monster.sources.bmc.resources import fetch, fetch_if_there, leaf, members, paths

ROOT = "/redfish/v1/"
MAX_SYSTEMS = 64

_BASEBOARD = re.compile(r"hgx|ubb", re.IGNORECASE)
_DPU = re.compile(r"bluefield|(?<![a-z])dpu(?![a-z])", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"[\W_]*|(.)\1+|0|0?123456789(0123456789)?(0|ab|abcdef)?|n/?a|none|null|unknown|empty|default string"
    r"|not (specified|available|applicable|set|present)|to be filled.*|(system |chassis )?serial ?number",
    re.IGNORECASE,
)


class System(Record, frozen=True):
    id: str
    path: str
    service_tag: str | None = None
    hostname: str | None = None
    model: str | None = None
    # False for a GPU baseboard or a DPU, which is part of a node.
    is_host: bool = True
    is_dell: bool = False
    # Whether the service tag and model are those of its GPU baseboard, since it has none itself.
    is_named_by_baseboard: bool = False
    power_state: str | None = None
    chassis: tuple[str, ...] = ()
    manager: str | None = None
    log_services: str | None = None


class Service(Record, frozen=True):
    systems: tuple[System, ...]
    # The link of the stream of metric reports, ready to request.
    stream_path: str | None = None
    chassis: str | None = None
    managers: str | None = None
    expands: bool = False
    # Whether it could not be learned if there is a stream.
    is_incomplete: bool = False


async def read_service(get: Get) -> Service:
    root = await fetch(get, Root, ROOT)
    links = await members(get, root.systems)
    if len(links) > MAX_SYSTEMS:
        raise BadReply(f"the BMC lists more than {MAX_SYSTEMS} systems: map each node to its own BMC")
    systems = _name_by_baseboard([await _read_system(get, root, path) for path in links])
    service = Service(systems, chassis=root.chassis, managers=root.managers, expands=bool(root.expands))
    try:
        return replace(service, stream_path=await _stream_path(get, root, systems))
    except BadReply:
        return replace(service, is_incomplete=True)


def host_systems(service: Service) -> list[System]:
    """Lists the systems that are nodes. A baseboard or DPU with a BMC to itself counts as one."""
    return [each for each in service.systems if each.is_host] or list(service.systems)


def choose_system(
    service: Service, *, system_id: str | None, service_tag: str | None, names: Sequence[str]
) -> System:
    """Finds a node's system from what the mapping says of the node."""
    if not service.systems:
        raise BmcError("mapping", "the BMC has no systems: check the node's BMC address in the mapping")
    hosts = host_systems(service)
    if system_id:
        for each in service.systems:
            if system_id.lower() in (each.id.lower(), leaf(each.path).lower()):
                return each
        trouble = f"has no system {system_id}, only {_ids(service.systems)}"
    elif len(hosts) == 1:
        return hosts[0]
    else:
        short_names = {_short(name) for name in names}
        by_tag = [s for s in hosts if service_tag and (s.service_tag or "").lower() == service_tag.lower()]
        by_name = [s for s in hosts if s.hostname and _short(s.hostname) in short_names]
        # Where both match something, they must agree.
        matches = [s for s in by_tag if s in by_name] if by_tag and by_name else by_tag or by_name
        if len(matches) == 1:
            return matches[0]
        trouble = f"has the systems {_ids(hosts)}"
    raise BmcError("mapping", f"the BMC {trouble}: set bmc_system in the mapping to the node's")


def service_tag_of(state: SystemState, *, is_dell: bool) -> str | None:
    tag = state.sku if is_dell else state.serial_number
    return None if tag is None or _PLACEHOLDER.fullmatch(tag) else tag


def _ids(systems: Sequence[System]) -> str:
    return ", ".join(sorted(each.id for each in systems))


def _short(hostname: str) -> str:
    return hostname.partition(".")[0].lower()


async def _read_system(get: Get, root: Root, path: str) -> System:
    name = leaf(path)
    is_host = not (_BASEBOARD.match(name) or _DPU.search(name))
    try:
        system = await fetch(get, ComputerSystem, path)
    except BadReply:
        # Without one of its hosts, a BMC's other host would pass for the only one.
        if is_host:
            raise
        return System(name, path, is_host=False)
    is_dell = bool(root.dell_tag) or "dell" in f"{root.vendor} {system.manufacturer}".lower()
    return System(
        system.id or name,
        path,
        service_tag_of(system, is_dell=is_dell),
        system.host_name,
        system.model,
        is_host=is_host and system.system_type not in ("DPU", "Virtual", "OS"),
        is_dell=is_dell,
        power_state=system.power_state,
        chassis=paths(system.chassis),
        manager=next(iter(paths(system.managers)), None),
        log_services=system.log_services,
    )


def _name_by_baseboard(systems: list[System]) -> tuple[System, ...]:
    hosts = [each for each in systems if each.is_host]
    board = next((each for each in systems if _BASEBOARD.match(each.id)), None)
    if board and len(hosts) == 1 and (host := hosts[0]).service_tag is None:
        systems[systems.index(host)] = replace(
            host, service_tag=board.service_tag, model=host.model or board.model, is_named_by_baseboard=True
        )
    return tuple(systems)


async def _stream_path(get: Get, root: Root, systems: Sequence[System]) -> str | None:
    events = await fetch_if_there(get, EventService, root.event_service)
    if not (events and (path := events.server_sent_event_uri)):
        return None
    value = "%27MetricReport%27"
    if dell := next((each for each in systems if each.is_dell), None):
        # iDRAC9 takes no quotes, and streams from version 4 on. iDRAC10 counts from 1 again.
        manager = await fetch_if_there(get, Manager, dell.manager) or Manager()
        if not (
            re.match(r"[1-3]\.", manager.firmware_version or "") or re.match("1[7-9]G", manager.model or "")
        ):
            value = "MetricReport"
    return f"{path}{'&' if '?' in path else '?'}$filter=EventFormatType%20eq%20{value}"
