"""The hostname-to-BMC mapping in force, read again whenever its file changes."""

import functools
from collections.abc import Sequence
from pathlib import Path

import structlog

from monster.errors import SettingsError
from monster.parse.mapping import HostMapping
from monster.parse.mapping_csv import MAX_BYTES, read_mapping
from monster.settings import HostRule

log = structlog.get_logger()


class Hosts:
    def __init__(self, path: Path | None, rules: Sequence[HostRule]) -> None:
        self._path, self._rules = path, rules
        self._content: bytes | None = None
        self._mapping = HostMapping(rules=rules) if rules else None
        self._complaint = ""
        self._reload()

    def current(self) -> HostMapping | None:
        # A pipe gives its content only once.
        if self._path and (self._path.is_file() or not self._path.exists()):
            try:
                self._reload()
                self._complaint = ""
            except SettingsError as error:
                if str(error) != self._complaint:
                    log.error("keeping the last good mapping", error=str(error))
                self._complaint = str(error)
        return self._mapping

    def _reload(self) -> None:
        if self._path is None:
            return
        try:
            content = _read_pipe(self._path) if self._path.is_fifo() else _read(self._path)
        except OSError as error:
            raise SettingsError(f"cannot read the mapping file {self._path}: {error.strerror}") from None
        if content != self._content:
            rows = read_mapping(content, str(self._path))
            hosts = {rows.spellings[host]: alias for host, alias in rows.items()}
            self._mapping = HostMapping(hosts, self._rules, rows.warnings)
            self._content = content
            _log_once(rows.warnings)


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


# Each source of a collector reads the file for itself, but a pipe gives its content only once.
_read_pipe = functools.cache(_read)


@functools.lru_cache(maxsize=1)
def _log_once(warnings: tuple[str, ...]) -> None:
    """Logs them unless they are those logged last. Each source of a collector reads the file for itself."""
    for warning in warnings:
        log.warning("a value of the mapping cannot be used", problem=warning)
