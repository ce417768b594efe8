"""What the BMCs say of their nodes, and whether they can be read."""

from collections.abc import Iterator, Mapping

from monster.metrics.family import Family
from monster.metrics.readings import Reading
from monster.records import Alias, BmcPoll, Hardware

_HEALTH_LEVELS: dict[str | None, int] = {"OK": 0, "Warning": 1, "Critical": 2}


def hardware_families(
    poll: BmcPoll, readings: Mapping[str, Reading], aliases: Mapping[str, Alias]
) -> Iterator[Family]:
    """Gives at most six series for each node. `readings` has only those that are current."""
    states, hardware = poll.states or {}, poll.hardware or {}
    # A poll carries a node's last known health, also if its BMC has fallen silent since.
    current = {node: each for node, each in hardware.items() if node in readings}
    yield Family(
        "monster_bmc_up",
        "1 if the last reading of the node's BMC had no error.",
        ("node",),
        {(node,): not state.error for node, state in states.items()},
    )
    yield Family(
        "monster_bmc_problem",
        "1 for the kind of error of a BMC that fails.",
        ("node", "problem"),
        {(node, state.problem): 1 for node, state in states.items() if state.problem},
    )
    yield Family(
        "monster_node_inlet_celsius",
        "The temperature of the air at the node's inlet.",
        ("node",),
        {(node,): each.inlet_celsius for node, each in readings.items()},
    )
    yield Family(
        "monster_node_health",
        "The node's health by its BMC: 0 is OK, 1 is Warning and 2 is Critical.",
        ("node",),
        {(node,): _HEALTH_LEVELS.get(each.health) for node, each in current.items()},
    )
    yield Family(
        "monster_node_power_state",
        "1 for the node's power state, such as On or Off.",
        ("node", "state"),
        {(node, each.power_state): 1 for node, each in current.items() if each.power_state},
    )
    yield Family(
        "monster_node_info",
        "Always 1. The labels say what and where the node is.",
        ("node", "bmc", "model", "service_tag", "rack"),
        {
            (node, *_names(state.address, aliases.get(node, Alias()), hardware.get(node, Hardware()))): 1
            for node, state in states.items()
        },
    )


def _names(address: str, alias: Alias, hardware: Hardware) -> tuple[str, ...]:
    # What stands before an @ may be a password.
    bmc = (alias.bmc or address).rpartition("@")[2]
    return bmc, hardware.model or "", hardware.service_tag or alias.service_tag or "", alias.rack or ""
