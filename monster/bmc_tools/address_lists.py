"""Expands the addresses that `monster bmc discover` is given."""

import ipaddress
import itertools
import re
from collections.abc import Iterable, Iterator

from monster.errors import SettingsError
from monster.sources.bmc.addresses import Address, parse_address
from monster.sources.bmc.errors import BmcError
from monster.sources.slurm.hostlists import expand

MAX_ADDRESSES = 16_384
_ITEM = re.compile(r"(?:\[[^\]]*\]|[^,\s])+")
_NETWORK = re.compile(r"([^/]+/\d+)(:\d+)?")
_IPV6 = re.compile(r"(?:https://)?\[[^\]]*:[^\]]*\]")


def expand_addresses(texts: Iterable[str]) -> list[Address]:
    """Gives each address once, in the order written."""
    items = [item for text in texts for item in _ITEM.findall(text)]
    addresses = list(itertools.islice(itertools.chain.from_iterable(map(_expand, items)), MAX_ADDRESSES + 1))
    if len(addresses) > MAX_ADDRESSES:
        raise SettingsError(f"that is more than {MAX_ADDRESSES:,} addresses: give a part of them at a time")
    if not addresses:
        raise SettingsError("give the addresses to try, such as '10.1.1.[1-40]' or 10.1.1.0/24")
    return list(dict.fromkeys(addresses))


def _expand(item: str) -> Iterator[Address]:
    try:
        if network := _NETWORK.fullmatch(item):
            hosts = ipaddress.ip_network(network[1]).hosts()
            names: Iterable[str] = (f"{Address(str(host))}{network[2] or ''}" for host in hosts)
        elif ipv6 := _IPV6.match(item):
            names = expand("_" + item[ipv6.end() :])
            names = [ipv6[0] + name[1:] for name in names]
        else:
            names = expand(item)
        yield from map(parse_address, names)
    except (ValueError, BmcError):
        # What stands before an @ may be a password.
        raise SettingsError(
            f"cannot read {item.rpartition('@')[2][:60]!r} as at most {MAX_ADDRESSES:,} addresses: write "
            "HOST, '10.1.1.[1-40]' or 10.1.1.0/24, each with :PORT if it is not 443, and with no user"
        ) from None
