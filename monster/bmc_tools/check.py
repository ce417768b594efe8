"""Tries each mapped BMC once."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from monster.bmc_tools.visits import Trust, pin_and_visit
from monster.collect.bmc.targets import NO_ACCOUNT, PolledNodes, stored_hostnames
from monster.collect.hosts import Hosts
from monster.errors import SettingsError
from monster.parse.mapping import host_key
from monster.settings import BmcAccess, Settings
from monster.sources.bmc.client import Client
from monster.sources.bmc.connections import Connections
from monster.sources.bmc.errors import BadReply, BmcError, BmcUnavailable
from monster.sources.bmc.machine import discover
from monster.sources.bmc.service import Service, choose_system, read_service
from monster.sources.bmc.targets import Target, listed_nodes
from monster.sources.bmc.trust import Untrusted


class Checked(NamedTuple):
    cluster: str | None
    node: str
    bmc: str
    # "ok", or the problem.
    result: str
    model: str | None = None
    service_tag: str | None = None
    # The mapping's tag, only if the BMC's differs from it.
    expected_service_tag: str | None = None
    watts: float | None = None
    inlet_celsius: float | None = None
    # Only of a certificate that is not trusted.
    fingerprint: str | None = None
    error: str | None = None


def polled_targets(settings: Settings) -> dict[Target, BmcAccess]:
    """Gives the nodes whose BMCs a collector with these settings would read."""
    if not settings.bmc.is_on:
        return {}
    polled = PolledNodes(settings.bmc)
    if (mapping := Hosts(settings.hosts, settings.host_rules).current()) is None:
        raise SettingsError(
            "no node is mapped to a BMC: give a mapping file with --hosts. `monster bmc discover` writes one"
        )
    hostnames = stored_hostnames(settings)
    targets = polled.targets(polled.aliases(mapping, hostnames), hostnames)
    return {each: polled.access(each.node) for each in targets}


def choose_targets(
    clusters: Sequence[Settings], nodes: str | None
) -> list[tuple[Settings, dict[Target, BmcAccess]]]:
    """Gives each cluster's nodes to check: the named ones, or all. Raises rather than give none."""
    if not any(each.bmc.is_on for each in clusters):
        raise SettingsError(NO_ACCOUNT)
    chosen = [(each, polled_targets(each)) for each in clusters]
    if nodes is not None:
        named = set(map(host_key, listed_nodes(nodes, "NODES")))
        chosen = [(each, {t: a for t, a in of.items() if host_key(t.node) in named}) for each, of in chosen]
        if unknown := sorted(named - {host_key(each.node) for _, of in chosen for each in of}):
            raise SettingsError(
                f"no BMC is polled for {', '.join(unknown[:5])}{' and others' * (len(unknown) > 5)}: "
                "check the name, the mapping, bmc.nodes and that the node has a BMC account"
            )
    if not any(targets for _, targets in chosen):
        raise SettingsError(
            "no node has both a BMC and an account: check the mapping, bmc.nodes and the groups. "
            "Host rules apply once `monster collect` has stored the nodes, or to those in bmc.nodes"
        )
    return [each for each in chosen if each[1]]


async def check_bmcs(
    settings: Settings,
    targets: dict[Target, BmcAccess],
    *,
    trust: Trust,
    retry: bool,
    tell: Callable[[str], None],
) -> list[Checked]:
    """Gives a row for each node, in their order. `retry` ends the pause after a refused password."""
    rows: dict[Target, Checked] = {}
    nodes_of: dict[Client, list[Target]] = defaultdict(list)

    def row(target: Target) -> Checked:
        return Checked(settings.cluster, target.node, target.shown_address, "ok")

    async def visit(client: Client) -> None:
        service = await read_service(client.get)
        for target in nodes_of[client]:
            try:
                rows[target] = await _read_node(client, service, target, row(target))
            except BmcUnavailable:
                raise
            except BmcError as error:
                rows[target] = _failed(row(target), error)

    async with Connections(settings.bmc, settings.data_dir, time.time) as connections:
        for target, access in targets.items():
            try:
                nodes_of[connections.client(target.address, target.bmc_name, access)].append(target)
            except BmcError as error:
                rows[target] = _failed(row(target), error)
        for client in nodes_of if retry else ():
            client.forgive()
        for client, failure in (await pin_and_visit(connections, nodes_of, visit, trust, tell)).items():
            if failure:
                for target in nodes_of[client]:
                    rows.setdefault(target, _failed(row(target), failure))
    return [rows[target] for target in targets]


async def _read_node(client: Client, service: Service, target: Target, row: Checked) -> Checked:
    system = choose_system(
        service, system_id=target.system_id, service_tag=target.service_tag, names=target.names
    )
    machine = await discover(client.get, service, system)
    hardware = await machine.read_hardware(client.get)
    row = row._replace(model=hardware.model, service_tag=hardware.service_tag)
    if target.is_contradicted_by(hardware.service_tag):
        row = row._replace(expected_service_tag=target.service_tag)
    values = {}
    async for readings in machine.read_sensors(client.get):
        if isinstance(readings, BadReply):
            row = _failed(row, readings)
        else:
            for sensor, value in zip(readings.sensors, readings.values, strict=True):
                values[sensor.kind, sensor.component] = value
    return row._replace(
        watts=values.get(("power", "node")), inlet_celsius=values.get(("temperature", "inlet"))
    )


def _failed(row: Checked, error: BmcError) -> Checked:
    fingerprint = error.fingerprint if isinstance(error, Untrusted) else None
    return row._replace(result=error.problem, error=str(error), fingerprint=fingerprint)
