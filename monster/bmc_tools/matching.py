"""Works out which node each discovered system is. What is in doubt is left for a person."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from monster.parse.mapping import host_key, is_address
from monster.records import Alias
from monster.sources.bmc.addresses import Address, parse_address
from monster.sources.bmc.errors import BmcError
from monster.sources.bmc.service import Service, System, choose_system, host_systems

# The text from a BMC that means nothing else to the mapping's reader or to a spreadsheet.
_PLAIN = re.compile(r"(?!(?:n/?a|none|null|tbd)$)[a-z0-9](?:[\w .:/-]{0,62}\w)?", re.ASCII | re.IGNORECASE)
_HOSTNAME = re.compile(r"(?!(?:localhost|na|none|null|tbd|unknown)(?:\.|$))[a-z0-9][\w.-]{0,252}", re.ASCII)


@dataclass
class Match:
    """A row of the mapping file to write."""

    hostname: str
    bmc: str
    bmc_address: str
    service_tag: str
    bmc_system: str
    # Whether the existing mapping says which node it is, and not only the BMC.
    is_mapped: bool = False
    # Why the row is commented out.
    doubt: str | None = None
    # What to look at although the row stands.
    remark: str | None = None


def nodes_by_address(aliases: Mapping[str, Alias]) -> dict[Address, list[str]]:
    """Lists the mapped nodes by their BMC's address, and by its name."""
    nodes = defaultdict(list)
    for node, alias in aliases.items():
        for address in {_address(alias.bmc_address), _address(alias.bmc)}:
            if address:
                nodes[address].append(node)
    return dict(nodes)


class Matcher:
    """`aliases` is the existing mapping, and `hostnames` Slurm's nodes if they are known."""

    def __init__(self, aliases: Mapping[str, Alias], hostnames: Mapping[str, str | None] | None) -> None:
        self._aliases, self._hostnames = aliases, hostnames
        self._by_address = nodes_by_address(aliases)
        self._by_tag: dict[str, list[str]] = defaultdict(list)
        for node, alias in aliases.items():
            if alias.service_tag:
                self._by_tag[alias.service_tag.lower()].append(node)
        # Each node under the first label of each of its names.
        self._by_label: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for node, hostname in (hostnames or dict.fromkeys(aliases)).items():
            for name in {host_key(node), host_key(hostname or node)}:
                self._by_label[name.partition(".")[0]].append((name, node))

    def match(self, services: Mapping[Address, Service]) -> list[Match]:
        matches = [
            match for address, service in services.items() for match in self._match_service(address, service)
        ]
        _doubt_shared_nodes(matches)
        _drop_shared_tags(matches)
        return matches

    def _match_service(self, address: Address, service: Service) -> list[Match]:
        mapped = defaultdict(list)
        for node in self._by_address.get(address, ()):
            alias, hostname = self._aliases[node], (self._hostnames or {}).get(node)
            with contextlib.suppress(BmcError):
                system = choose_system(
                    service,
                    system_id=alias.bmc_system,
                    service_tag=alias.service_tag,
                    names=[node, hostname or node],
                )
                mapped[system].append(node)
        hosts, matches = host_systems(service), []
        for system in dict.fromkeys([*hosts, *mapped]):
            for node in mapped.get(system) or [""]:
                tag, system_id = _plain(system.service_tag), _plain(system.id) if len(hosts) > 1 else ""
                match = Match("", str(address), str(address), tag, system_id)
                if node:
                    self._take_mapped(match, node)
                else:
                    self._guess(match, system, address)
                if len(hosts) > 1 and not match.bmc_system:
                    match.doubt = match.doubt or "the id of its system is not plain text"
                matches.append(match)
        return matches

    def _take_mapped(self, match: Match, node: str) -> None:
        alias = self._aliases[node]
        match.hostname, match.is_mapped = node, True
        if alias.service_tag and match.service_tag and alias.service_tag.lower() != match.service_tag.lower():
            match.remark = f"the BMC has the service tag {match.service_tag}, and the mapping's is kept"
        match.bmc = alias.bmc or match.bmc
        if alias.bmc_address and alias.bmc_address != alias.bmc:
            match.bmc_address = alias.bmc_address
        match.service_tag = alias.service_tag or match.service_tag
        match.bmc_system = alias.bmc_system or match.bmc_system

    def _guess(self, match: Match, system: System, address: Address) -> None:
        tagged = self._by_tag.get(match.service_tag.lower(), [])
        if len(tagged) == 1:
            match.hostname, alias = tagged[0], self._aliases[tagged[0]]
            if (where := alias.bmc_address or alias.bmc) and is_address(where):
                match.doubt = f"it has the service tag of {tagged[0]}, which is mapped to {_address(where)}"
            else:
                self._take_mapped(match, tagged[0])
                match.bmc_address = str(address)
            return
        hint = host_key(system.hostname or "")
        if not _HOSTNAME.fullmatch(hint) or is_address(hint):
            match.doubt = "the BMC gives no usable host name"
            return
        nodes = self._nodes_named(hint)
        match.hostname = nodes[0] if len(nodes) == 1 else hint
        known = self._aliases.get(match.hostname, Alias())
        if len(nodes) > 1:
            match.doubt = f"its host name fits {len(nodes)} nodes"
        elif not nodes and self._hostnames is not None:
            match.doubt = "its host name is not that of a Slurm node"
        elif known.bmc or known.bmc_address or known.service_tag or known.bmc_system:
            match.doubt = f"its host name is {hint}, but the mapping gives that node another BMC or tag"
        elif address in self._by_address and not match.bmc_system:
            match.doubt = "the mapping gives this BMC to another node"

    def _nodes_named(self, hint: str) -> list[str]:
        label = hint.partition(".")[0]
        candidates = self._by_label.get(label, [])
        exact = {node for name, node in candidates if name == hint}
        # Names in two different domains are of two machines.
        return sorted(exact or {node for name, node in candidates if label in (name, hint)})


def _doubt_shared_nodes(matches: list[Match]) -> None:
    claims = defaultdict(list)
    for match in matches:
        if not match.doubt:
            claims[host_key(match.hostname)].append(match)
    for claimants in claims.values():
        winners = [each for each in claimants if each.is_mapped] or claimants
        for each in claimants:
            if len(winners) > 1 or each is not winners[0]:
                each.doubt = f"{len(claimants)} systems seem to be {each.hostname}"


def _drop_shared_tags(matches: list[Match]) -> None:
    """The mapping's reader refuses a tag that the nodes of two BMCs have."""
    owners = defaultdict(list)
    for match in matches:
        if match.service_tag and not match.doubt:
            owners[match.service_tag.lower()].append(match)
    for sharing in owners.values():
        if len({each.bmc.lower() for each in sharing}) > 1:
            for each in sharing:
                each.remark = f"the service tag {each.service_tag} is left out, as other BMCs give it too"
                each.service_tag = ""


def _address(text: str | None) -> Address | None:
    with contextlib.suppress(BmcError):
        return parse_address(text or "")
    return None


def _plain(text: str | None) -> str:
    return text if text and _PLAIN.fullmatch(text) else ""
