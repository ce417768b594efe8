"""Which of a BMC's chassis are a node, which are parts of it, and which it shares with others."""

import re

from monster.sources.bmc.meanings import part_in, words
from monster.sources.bmc.payloads import Chassis
from monster.sources.bmc.resources import canonical, leaf, paths
from monster.sources.bmc.service import Service, System, host_systems

MAX_CHASSIS = 64

# These are not even fetched. Reading a RAID enclosure has crashed iDRACs, and a DGX has dozens of chips.
_SKIPPED = re.compile(
    r"enclosure\.(in|ex)ternal|raid|storage|backplane|nvme|[ei]rot|retimer|switch|cpld|fpga|riser|supply|cbc_",
    re.IGNORECASE,
)
_PART_TYPES = frozenset({"Card", "Component", "Module", "Zone", "Expansion", "Sidecar", "StorageEnclosure"})
_SHARED_TYPES = frozenset({"Enclosure", "Rack", "RackGroup", "Row", "Pod"})
_SLED_TYPES = frozenset({"Sled", "Blade", "Cartridge"})
_MAIN_BOARD = frozenset({"baseboard", "motherboard", "mainboard"})


def worth_reading(path: str) -> bool:
    return not _SKIPPED.search(leaf(path))


class Layout:
    """The chassis that have been read, as one system sees them."""

    def __init__(self, service: Service, system: System) -> None:
        self.chassis: dict[str, Chassis] = {}
        self._system = system
        self._linked = [canonical(path) for path in system.chassis]
        self._neighbours = [each for each in host_systems(service) if each.path != system.path]

    def wholes(self, *, all_are_read: bool) -> list[Chassis]:
        """Lists the chassis whose readings are the whole node's, likeliest first."""
        unshared = [(path, each) for path, each in self._unshared() if not _is_part(path, each)]
        own = [each for path, each in unshared if self._is_own(path, each)]
        # Whatever holds a sled holds other nodes too, whichever type it claims.
        sleds = [each for each in own if each.chassis_type in _SLED_TYPES]
        found = sleds or [each for each in own if each.chassis_type not in _SHARED_TYPES]
        if found or not all_are_read or self._neighbours:
            return found
        # Nothing says which is the node's, so it must be the only one that can be.
        unlinked = [
            each for _, each in unshared if each.chassis_type not in _SHARED_TYPES and not each.systems
        ]
        if unlinked:
            return unlinked if len(unlinked) == 1 else []
        return own if len(self.chassis) == 1 else []

    def parts(self) -> dict[str, Chassis]:
        """Gives the chassis that are inside the node, by their links."""
        return {
            path: each
            for path, each in self._unshared()
            if _is_part(path, each) and (not self._neighbours or self._is_own(path, each))
        }

    def _unshared(self) -> list[tuple[str, Chassis]]:
        theirs = {canonical(path) for each in self._neighbours for path in (each.path, *each.chassis)}
        found = [
            (path, each)
            for path, each in self.chassis.items()
            if each.chassis_type != "StorageEnclosure"
            and theirs.isdisjoint(map(canonical, (path, *paths(each.systems))))
        ]
        # A BMC's own order varies.
        return sorted(found, key=lambda pair: (pair[0] not in self._linked, pair[0]))

    def _is_own(self, path: str, chassis: Chassis) -> bool:
        return (
            path in self._linked
            or canonical(self._system.path) in map(canonical, paths(chassis.systems))
            or leaf(path) == self._system.id
        )


def _is_part(path: str, chassis: Chassis) -> bool:
    name = leaf(path)
    if part_in(name) or "hgx" in words(name):
        return True
    return chassis.chassis_type in _PART_TYPES and not words(name) & _MAIN_BOARD
