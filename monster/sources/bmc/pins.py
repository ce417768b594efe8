"""Keeps the certificates that `monster bmc check --trust` has pinned."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from monster.errors import SettingsError
from monster.sources.bmc.addresses import Address, parse_address
from monster.sources.bmc.errors import BmcError
from monster.sources.bmc.files import SharedFile

_HEADING = (
    "# The BMCs' certificates that monster trusts: an address and a SHA-256 fingerprint on each line.\n"
)
_LINE = re.compile(r"(\S+)\s+((?:[0-9A-Fa-f]{2}:?){32})")


def fingerprint(certificate: bytes) -> str:
    """Spells a certificate's SHA-256 as openssl and browsers do."""
    return hashlib.sha256(certificate).digest().hex(":").upper()


class Pins:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = SharedFile(path, 0o644)
        self._pins: dict[Address, str] = {}

    def get(self, address: Address) -> str | None:
        return self._pins.get(address)

    def refresh(self) -> bool:
        """Takes up the file, and says whether it had changed. If it is wrong, the pins stay as they were."""
        try:
            content = self._file.read_if_changed()
        except OSError as error:
            raise SettingsError(f"cannot read the pins file {self.path}: {error.strerror}") from None
        if content is not None:
            self._pins = self._parse(content)
        return content is not None

    def add(self, pins: Mapping[Address, str]) -> None:
        with self._file.locked():
            self.refresh()
            merged = self._pins | dict(pins)
            lines = (f"{address} {pin}\n" for address, pin in sorted(merged.items()))
            self._file.write((_HEADING + "".join(lines)).encode())
            self._pins = merged

    def _parse(self, content: bytes) -> dict[Address, str]:
        pins = {}
        for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
            if not (line := line.partition("#")[0].strip()):
                continue
            try:
                if not (found := _LINE.fullmatch(line)):
                    raise ValueError
                pins[parse_address(found[1])] = bytes.fromhex(found[2].replace(":", "")).hex(":").upper()
            except (ValueError, BmcError):
                raise SettingsError(
                    f"line {number} of {self.path} is not an address and a SHA-256 fingerprint: "
                    "correct or delete it"
                ) from None
        return pins
