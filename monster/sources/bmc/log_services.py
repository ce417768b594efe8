"""Finds the log in which a BMC keeps a node's hardware events."""

from monster.sources.bmc.errors import Get
from monster.sources.bmc.payloads import LogService, Manager
from monster.sources.bmc.resources import fetch_if_there, leaf, members
from monster.sources.bmc.service import System

# By id, best first. The last few are huge and mostly about the BMC itself.
_LOGS = (
    *("iml", "sel", "platformlog", "standardlog", "eventlog", "systemeventlog", "log1", "log"),
    *("event", "lclog", "iel", "journal", "auditlog"),
)
_GOOD = _LOGS.index("event")


async def find_log(get: Get, system: System, manager_path: str | None) -> tuple[str, str] | None:
    """Gives the id of the log and the link to its entries, or None if the BMC has none."""
    links = await members(get, system.log_services)
    if manager := await fetch_if_there(get, Manager, manager_path):
        links += await members(get, manager.log_services)
    has_event_log = any(leaf(path).lower() == "eventlog" for path in links)
    fallback = None
    for path in sorted(dict.fromkeys(links), key=_rank)[:16]:
        name = leaf(path)
        service = await fetch_if_there(get, LogService, path)
        if not (service and service.entries):
            continue
        is_sel = service.log_entry_type == "SEL"
        if name.lower() == "sel" and has_event_log and not is_sel:
            # On OpenBMC and Cray this is an empty or wordless copy of the EventLog.
            fallback = name, service.entries
        elif _rank(path) > _LOGS.index("eventlog") and fallback:
            break
        elif name.lower() in _LOGS or is_sel:
            return name, service.entries
    return fallback


def _rank(path: str) -> float:
    """Puts logs of unknown ids before the huge ones. They count only if they say that they are a SEL."""
    name = leaf(path).lower()
    return _LOGS.index(name) if name in _LOGS else _GOOD - 0.5
