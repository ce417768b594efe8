"""Checks the addresses of BMCs, and keeps the links in their replies to the same BMC."""

import ipaddress
import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from monster.sources.bmc.errors import BmcUnavailable, Missing

HTTPS_PORT = 443
MAX_LINK_LENGTH = 2000
_ADDRESS = re.compile(
    r"(?:https://)?(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>(?:\w[\w-]{0,62}\.)*\w[\w-]{0,62}\.?))"
    r"(?::(?P<port>\d{1,5}))?(?:/|/redfish/v1/?)?",
    re.ASCII | re.IGNORECASE,
)
# The resolver would read 010.1.1.1 as 8.1.1.1, and 10.1 as 10.0.0.1.
_NUMERIC = re.compile(r"(?:(?:\d+|0x[0-9a-f]+)(?:\.|$))+")


class Address(NamedTuple):
    host: str
    port: int = HTTPS_PORT

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == HTTPS_PORT else f"{host}:{self.port}"


def parse_address(text: str) -> Address:
    """Reads HOST, HOST:PORT or a pasted https://HOST/. Raises the problem "mapping" for anything else."""
    try:
        return _parse(text.strip())
    except ValueError:
        # The text is not quoted, since it may be user:password@host.
        raise BmcUnavailable(
            "mapping", "the BMC's address is not valid: write it as HOST, HOST:PORT or [IPV6]:PORT"
        ) from None


def _parse(text: str) -> Address:
    found = _ADDRESS.fullmatch(text)
    if not found:
        return Address(_ipv6(text))
    host = _ipv6(found["ipv6"]) if found["ipv6"] else found["name"].lower()
    if _NUMERIC.fullmatch(host):
        ipaddress.IPv4Address(host)
    port = int(found["port"] or HTTPS_PORT)
    if not 0 < port < 65536 or len(host) > 253:
        raise ValueError
    return Address(host, port)


def _ipv6(text: str) -> str:
    if not re.fullmatch(r"[\w:.%-]+", text, re.ASCII):
        raise ValueError
    return str(ipaddress.IPv6Address(text))


def path_on(address: Address, link: str) -> str:
    """Gives the path and query to ask for. Raises Missing if the link leads anywhere but to this BMC."""
    if len(link) > MAX_LINK_LENGTH:
        raise Missing(f"the BMC gave a link of more than {MAX_LINK_LENGTH:,} characters")
    elsewhere, path = _split(link)
    if elsewhere is not None and elsewhere != address:
        raise Missing(
            "the BMC points to another host or port, or to plain HTTP, which monster does not follow"
        )
    return path


@lru_cache(maxsize=4096)
def _split(link: str) -> tuple[Address | None, str]:
    """Gives the address that a link names, if any, and its path, with all that could end a line escaped."""
    try:
        parts = urlsplit(link)
        path = "/" + parts.path.lstrip("/") + (f"?{parts.query}" if parts.query else "")
        path = quote(path, safe="/?:@!$&'()*+,;=%")
        if parts.scheme not in ("", "https"):
            return Address(""), path
        return _parse(parts.netloc) if parts.netloc else None, path
    except ValueError:
        return Address(""), ""
