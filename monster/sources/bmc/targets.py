"""Says which BMC a node has, and with what access it is reached."""

import re
from collections.abc import Callable

from monster.errors import SettingsError
from monster.records.base import Record
from monster.settings import BmcAccess, BmcSettings
from monster.sources.bmc.tls import tls_context
from monster.sources.slurm.hostlists import expand

MAX_PASSWORD_BYTES = 4096


class Target(Record, frozen=True):
    """A node, and what the mapping says of its BMC."""

    node: str
    # HOST or HOST:PORT: the mapping's bmc_address, else its bmc.
    address: str
    bmc_name: str | None = None
    system_id: str | None = None
    service_tag: str | None = None
    hostname: str | None = None

    @property
    def names(self) -> list[str]:
        """Those by which its BMC may know it."""
        return [name for name in (self.node, self.hostname) if name]

    @property
    def shown_address(self) -> str:
        """Its address without what stands before an @, which may be a password."""
        return self.address.rpartition("@")[2]

    def is_contradicted_by(self, serial: str | None) -> bool:
        """Whether the serial that its BMC gives is not the mapping's service tag."""
        return bool(serial and self.service_tag and serial.casefold() != self.service_tag.casefold())


def access_by_node(settings: BmcSettings) -> Callable[[str], BmcAccess]:
    """Gives each node the access of its group, or else that of [bmc]. Without a user it is not polled."""
    if settings.nodes:
        listed_nodes(settings.nodes, "bmc.nodes")
    default = _checked(settings.access(), "[bmc]")
    by_node: dict[str, BmcAccess] = {}
    for group in reversed(settings.groups):
        access = _checked(settings.access(group), f"the BMC group {group.nodes[:60]!r}")
        by_node |= dict.fromkeys(listed_nodes(group.nodes, "bmc.groups.nodes"), access)
    return lambda node: by_node.get(node, default)


def listed_nodes(text: str, name: str) -> list[str]:
    """Expands a host list. `name` says where the user wrote it."""
    try:
        return expand(",".join(text.replace(",", " ").split()))
    except ValueError as error:
        raise SettingsError(f"{name} is wrong: {error}") from None


def read_password(access: BmcAccess) -> str:
    path = access.password_file
    if path is None:
        return access.password.get_secret_value() if access.password else ""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PASSWORD_BYTES + 1)
        lines = [line for line in re.split("[\r\n]", content.decode("utf-8-sig")) if line.strip()]
    except OSError as error:
        raise SettingsError(f"cannot read the BMC password file {path}: {error.strerror}") from None
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    if len(lines) != 1 or len(content) > MAX_PASSWORD_BYTES or b"\0" in content:
        raise SettingsError(f"{path} must hold the BMC password alone, on one line of UTF-8 text")
    return lines[0]


def _checked(access: BmcAccess, where: str) -> BmcAccess:
    if access.user is None:
        return access
    if not read_password(access):
        raise SettingsError(f"{where} has a user but no password: set password_file or password there")
    if access.verify and access.ca_file:
        tls_context(verify=True, ca_file=access.ca_file, old_tls=access.old_tls)
    return access
