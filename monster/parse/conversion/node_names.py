"""Finds out which of Slurm's nodes each node of an old database is.

Its hostname there may be Slurm's name, the name that the BMC reported, or missing.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from monster.errors import SettingsError
from monster.parse.mapping import host_key, is_address
from monster.records.old_nodes import KnownNode, OldNode


class NodeMatches(NamedTuple):
    # Slurm's name, or else the best that there is, by old nodeid.
    names: dict[int, str]
    # The same by each other name that slurm.jobs may have for a node.
    slurm_names: dict[str, str]
    # The node of each service tag, in upper case.
    by_service_tag: dict[str, str]
    # The new names of nodes that an earlier import had to guess one for.
    renamed: dict[str, str]
    # Those whose names nothing confirms, so that the collector may store the same machines under others.
    unconfirmed: list[str]
    # Sentences on what else is in doubt.
    doubts: list[str]


class _Index:
    """Finds a node by a value that only one node has."""

    def __init__(self, pairs: Iterable[tuple[str | None, str]]) -> None:
        found = defaultdict(set)
        for value, name in pairs:
            if value:
                found[host_key(value)].add(name)
        self.names = {value: names.pop() for value, names in found.items() if len(names) == 1}

    def find(self, *values: str | None) -> str | None:
        return next(filter(None, (self.names.get(host_key(value)) for value in values if value)), None)


class _Directory:
    """What the stored nodes, or the rows of a mapping file, go by."""

    def __init__(self, nodes: Sequence[KnownNode]) -> None:
        self.by_name = _Index((node.name, node.name) for node in nodes)
        self.by_os_name = _Index(
            (name, node.name) for node in nodes for name in (node.hostname, node.address)
        )
        self.by_bmc = _Index((name, node.name) for node in nodes for name in (node.bmc, node.bmc_address))
        self.by_tag = _Index(
            (tag, node.name) for node in nodes for tag in (node.service_tag, node.reported_tag)
        )

    def by_any_name(self, name: str | None) -> str | None:
        forms = (name, _short(name))
        return self.by_name.find(*forms) or self.by_os_name.find(*forms) or self.by_bmc.find(name)

    def by_hardware(self, node: OldNode) -> list[str]:
        found = self.by_tag.find(node.servicetag), self.by_bmc.find(node.bmc_ip_addr, node.os_ip_addr)
        return list(dict.fromkeys(filter(None, found)))


def match_nodes(
    old_nodes: Sequence[OldNode],
    stored: Sequence[KnownNode],
    mapped: Sequence[KnownNode],
    proven: Mapping[str, str],
) -> NodeMatches:
    """Raises if a node fits several, and nothing says which it is.

    `mapped` are the rows of the mapping file. `proven` has Slurm's name for each old hostname or address for
    which the old database itself shows it.
    """
    directory = _Directory([node for node in stored if node.vouches])
    mapping = _Directory(mapped)
    shared = _shared_values(old_nodes)
    result = NodeMatches({}, {}, {}, {}, [], [])
    earlier = {nodeid: node for node in stored for nodeid in node.nodeids}
    stored_names = {node.name for node in stored}
    polled = {node.name for node in stored if node.polled}
    certain = {*polled, *proven.values()}
    taken: dict[str, OldNode] = {}
    # Of several nodes with one hostname, MonSter gave Slurm's rows to the last.
    for given in reversed(old_nodes):
        node = _without(given, shared)
        name = _find(node, directory, mapping, proven, result.doubts)
        guess = name or _short(node.hostname) or node.os_ip_addr or _placeholder(node)
        if (other := taken.get(guess)) and not _is_same_machine(node, other):
            result.doubts.append(
                f"nodeids {node.nodeid} and {other.nodeid} are two machines that both seem to be {guess}, "
                f"so {node.nodeid} is kept apart as {_placeholder(node)}."
            )
            name, guess = None, _placeholder(node)
        if (before := earlier.get(node.nodeid)) and before.name != guess:
            guess = _after_earlier_import(before, name, stored_names, result)
        # Once Slurm is polled, a mapping confirms no other names. It may have been written from guesses.
        if guess not in certain and (name is None or polled):
            result.unconfirmed.insert(0, guess)
        result.names[node.nodeid] = guess
        taken.setdefault(guess, node)
    _add_other_names(result, old_nodes, directory, mapping, proven)
    return result


def mapping_rows(old_nodes: Sequence[OldNode], matches: NodeMatches) -> list[tuple[str, str, str]]:
    """Gives each node's name, BMC address and service tag, once. What several nodes share is left out."""
    shared = _shared_values(old_nodes)
    nodes = {matches.names[node.nodeid]: _without(node, shared) for node in old_nodes}
    return [
        (name, node.bmc_ip_addr or "", node.servicetag or "")
        for name, node in nodes.items()
        if _hardware(node)
    ]


def _find(
    node: OldNode, directory: _Directory, mapping: _Directory, proven: Mapping[str, str], doubts: list[str]
) -> str | None:
    """Gives Slurm's name for a node, or None if nothing confirms one."""

    def as_stored(name: str) -> str:
        return directory.by_any_name(name) or _short(name) or name

    in_mapping = list(dict.fromkeys(map(as_stored, mapping.by_hardware(node))))
    by_hardware = in_mapping or directory.by_hardware(node)
    old_name = node.hostname or node.os_ip_addr
    if slurm_name := proven.get(old_name or ""):
        name = directory.by_name.find(slurm_name) or directory.by_os_name.find(slurm_name)
        if name is None:
            # It is a NodeHostname, or the node has been renamed. Slurm's jobs name it as they did then.
            name = slurm_name
        if by_hardware and name not in by_hardware:
            doubts.append(f"{name} had the service tag or BMC address that {by_hardware[0]} has now.")
        return name
    if len(in_mapping) == 1:
        return in_mapping[0]
    mapped_name = mapping.by_any_name(old_name)
    by_name = directory.by_any_name(old_name) or (mapped_name and as_stored(mapped_name))
    # A name and one of tag and address outvote the other, since boards are replaced and addresses reused.
    if by_name and (by_name in by_hardware or not by_hardware):
        return by_name
    candidates = [*by_hardware, *filter(None, [by_name])]
    if len(candidates) > 1:
        raise SettingsError(
            f"nodeid {node.nodeid} of the old database may be {' or '.join(candidates)}, by its name, "
            "tag and BMC address. Nothing was imported. Give --hosts a mapping file in which its old "
            "service tag and BMC address are in the row of the right node."
        )
    return candidates[0] if candidates else None


def _after_earlier_import(before: KnownNode, name: str | None, stored: set[str], result: NodeMatches) -> str:
    """Keeps a node's rows together. It is renamed if it now has a better name, and no other node has that."""
    if before.name in result.renamed or name is None:
        return result.renamed.get(before.name, before.name)
    if not before.polled and name not in stored:
        stored.add(name)
        result.renamed[before.name] = name
        return name
    result.doubts.append(
        f"{before.name} now seems to be {name}, but an earlier import stored it apart, and so it stays. "
        "To join them, import into a new database with --hosts."
    )
    return before.name


def _add_other_names(
    result: NodeMatches,
    old_nodes: Sequence[OldNode],
    directory: _Directory,
    mapping: _Directory,
    proven: Mapping[str, str],
) -> None:
    for source in (directory, mapping):
        result.by_service_tag.update({tag.upper(): name for tag, name in source.by_tag.names.items()})
        result.slurm_names.update(source.by_bmc.names)
    result.slurm_names.update(proven)
    shared = _shared_values(old_nodes)
    for node in old_nodes:
        name = result.names[node.nodeid]
        if tag := _without(node, shared).servicetag:
            result.by_service_tag[tag.upper()] = name
        result.slurm_names.update(dict.fromkeys(filter(None, (node.hostname, node.os_ip_addr)), name))


def _shared_values(nodes: Sequence[OldNode]) -> set[str | None]:
    """Gives the tags and addresses that nodes of several names have: a chassis's, or a maker's dummy."""
    pairs = {(value, node.hostname or node.os_ip_addr) for node in nodes for value in _hardware(node)}
    return {value for value, count in Counter(value for value, _ in pairs).items() if count > 1}


def _hardware(node: OldNode) -> set[str]:
    return set(filter(None, (node.servicetag, node.bmc_ip_addr)))


def _without(node: OldNode, shared: set[str | None]) -> OldNode:
    tag, address = (None if value in shared else value for value in (node.servicetag, node.bmc_ip_addr))
    return OldNode(node.nodeid, node.hostname, tag, address, node.os_ip_addr)


def _is_same_machine(one: OldNode, other: OldNode) -> bool:
    return bool(_hardware(one) & _hardware(other)) or not (_hardware(one) and _hardware(other))


def _placeholder(node: OldNode) -> str:
    return node.servicetag or node.bmc_ip_addr or f"nodeid-{node.nodeid}"


def _short(name: str | None) -> str | None:
    return name if name is None or is_address(name) else name.partition(".")[0] or name
