"""Reads the hostname-to-BMC file, as people type it and as spreadsheets save it."""

import csv
import re
from collections.abc import Iterator
from itertools import chain

from msgspec import convert

from monster.errors import SettingsError
from monster.parse.mapping import host_key, is_address
from monster.parse.mapping_cells import (
    HOSTS,
    MAX_CELL,
    check_cell,
    expand_list,
    one_per_host,
    quoted,
    split_cells,
    split_lines,
    without_quotations,
)
from monster.parse.mapping_columns import NAME_FIELDS, Layout, field_of_heading, header_layout
from monster.parse.mapping_details import DetailCell, Details
from monster.records import Alias
from monster.sources.slurm.hostlists import MAX_HOSTS

MAX_BYTES = 16 * 2**20
_MAX_TITLE_LINES = 100
_SEPARATORS = "\t;|,"
_ADD_HEADER = "Start the file with a header such as hostname,bmc or hostname,bmc,bmc_address,service_tag"
_NUMBERED_HOST = re.compile(r"(?=.*\d)[A-Za-z][\w.,\[\]-]*$")


class MappingFile(dict[str, Alias]):
    """The alias of each host that the file gives a value for, by its name in lower case."""

    # How the file first spells each name.
    spellings: dict[str, str]
    # A message for each value that was left unknown.
    warnings: tuple[str, ...]


def read_mapping(data: bytes, source: str) -> MappingFile:
    """Raises SettingsError unless every host and its BMC can be read. `source` names the file in messages."""
    if len(data) > MAX_BYTES:
        raise SettingsError(f"{source} is over {MAX_BYTES >> 20} MiB. Shorten it with host lists or a rule.")
    reader = _MappingParser()
    try:
        return reader.read(data, source)
    except csv.Error as error:
        problem = f"this is not CSV ({error}). Check its quotation marks"
    except ValueError as error:
        problem = str(error)
    raise SettingsError(f"{source}, line {reader.line}: {problem}.")


class _MappingParser:
    """Reads one file. A ValueError from any method is about the line whose number is in `line`."""

    def __init__(self) -> None:
        self.line = 1
        self._host_count = 0
        self._spellings: dict[str, str] = {}
        # Each value is kept with the line that gave it.
        self._values: dict[str, dict[str, tuple[str, int]]] = {field: {} for field in NAME_FIELDS}
        self._tag_owners: dict[str, tuple[str, int]] = {}
        self._shared_tags: list[tuple[str, str, int]] = []
        self._details = Details()

    def read(self, data: bytes, source: str) -> MappingFile:
        lines = split_lines(self._decode(data))
        header, separator, layout = self._layout([top[:MAX_CELL] for top in lines[:_MAX_TITLE_LINES]])
        needs_bmc = "bmc" in layout.names
        for cells in self._rows(lines, separator, header):
            host = "".join(cells[layout.names["hostname"] : layout.names["hostname"] + 1])
            # Joined files repeat the header.
            if field_of_heading(host) and (repeated := header_layout(cells, self.line, needs_bmc=needs_bmc)):
                layout = repeated
                continue
            shifted = layout.may_be_shifted(cells)
            try:
                self._add(layout, cells, shifted)
            except ValueError as error:
                raise ValueError(without_quotations(str(error)) if shifted else str(error)) from None
        self._check_shared_tags()
        details = self._details.finish()
        file = MappingFile()
        for host in dict.fromkeys(chain(*self._values.values(), details)):
            names = {field: known[host][0] for field, known in self._values.items() if host in known}
            file[host] = convert(names | details.get(host, {}), Alias)
        file.spellings, file.warnings = self._spellings, self._details.warnings(source)
        return file

    def _decode(self, data: bytes) -> str:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            self.line += error.object.count(b"\n", 0, error.start)
            raise ValueError('this is not UTF-8 text. Save the file as "CSV UTF-8"') from None
        if "\0" in text:
            self.line += text.count("\n", 0, text.index("\0"))
            raise ValueError('this holds a NUL character. Save the file as "CSV UTF-8"')
        return text

    def _rows(self, lines: list[str], separator: str, skip: int = 0) -> Iterator[list[str]]:
        numbered = enumerate(lines[skip:], skip + 1)
        for self.line, line in numbered:
            if not line or line.lstrip(' "').startswith("#"):
                continue
            if any(cells := split_cells(line, (more for _, more in numbered), separator)):
                yield cells

    def _layout(self, lines: list[str]) -> tuple[int, str, Layout]:
        """Gives the header's line (0 without one), the separator and the columns."""
        table = [
            (number, separator, split_cells(line, iter(()), separator, strict=False))
            for number, line in enumerate(lines, 1)
            for separator in _SEPARATORS
            if separator in line
        ]
        uncommented = [row for row in table if not row[2][0].startswith("#")]
        for self.line, separator, cells in uncommented + table:
            if layout := header_layout(cells, self.line):
                header = self.line
                for self.line, _, above in uncommented:
                    if self.line < header and _is_data(above, layout):
                        raise ValueError(f"this row is above the header on line {header}. Move it below")
                return header, separator, layout
        for self.line, separator, cells in uncommented:
            # A file of racks or dates alone leaves the BMCs to the rules.
            if layout := header_layout(cells, self.line, needs_bmc=False):
                return self.line, separator, layout
            if not HOSTS.fullmatch(cells[0]) or not any(cells[1:]):
                continue
            if field_of_heading(cells[0]) or field_of_heading(cells[1]):
                raise ValueError(f"this header needs a hostname column and a bmc column. {_ADD_HEADER}")
            has_address = len(cells) > 2 and is_address(re.sub(r"[\[\],-]", "", cells[2]))
            fields = ("hostname", *NAME_FIELDS) if has_address else ("hostname", "bmc")
            return 0, separator, Layout({field: i for i, field in enumerate(fields)}, len(fields))
        self.line = 1
        raise ValueError(f"no row has a host and a BMC with a comma between them. {_ADD_HEADER}")

    def _add(self, layout: Layout, cells: list[str], shifted: bool) -> None:
        names, details = layout.values(cells)
        for cell in names.values():
            check_cell(cell)
        if names and "hostname" not in names:
            raise ValueError("the hostname is blank. Fill it in, or remove the row")
        hosts = self._hosts(names.pop("hostname")) if names else []
        for column, cell in details.items():
            self._details.add(column, DetailCell(cell, hosts, self.line, shifted))
        for field, cell in names.items():
            known = self._values[field]
            for host, value in zip(hosts, one_per_host(cell, len(hosts)), strict=True):
                first, line = known.setdefault(host, (value, self.line))
                if first.lower() != value.lower():
                    raise ValueError(
                        f"{host} has the {field} {quoted(value)} here but {quoted(first)} on line {line}. "
                        "Keep one"
                    )
                if field == "service_tag":
                    self._claim_tag(value, host)

    def _hosts(self, listed: str) -> list[str]:
        if not HOSTS.fullmatch(listed):
            # With spaces for separators, the whole row is in this cell.
            start = re.sub(r" .*", " ...", listed)
            raise ValueError(
                f"{quoted(start)} is not a host name or a host list. Put the host in its column, "
                "separate the cells as in the header, or start the line with # if it is a note"
            )
        hosts = expand_list(listed) if "[" in listed or "," in listed else [listed]
        self._host_count += len(hosts)
        if self._host_count > MAX_HOSTS:
            raise ValueError(f"the file names more than {MAX_HOSTS:,} hosts. Use a rule instead")
        keys = [host_key(host) for host in hosts]
        for key, host in zip(keys, hosts, strict=True):
            self._spellings.setdefault(key, host.removesuffix("."))
        return keys

    def _claim_tag(self, tag: str, host: str) -> None:
        """Refuses a tag that another machine has. One machine may be listed under two names."""
        owner, line = self._tag_owners.setdefault(tag.lower(), (host, self.line))
        if owner == host or (line != self.line and self._value("bmc", owner) == self._value("bmc", host)):
            return
        # The systems of one chassis may all give its tag.
        if self._details.may_be_different_systems(owner, host):
            self._shared_tags.append((tag, host, self.line))
        else:
            self._refuse_tag(tag, host)

    def _check_shared_tags(self) -> None:
        """Refuses a tag that systems behind different BMCs share."""
        for tag, host, line in self._shared_tags:
            pair = host, self._tag_owners[tag.lower()][0]
            if len({self._value("bmc_address", each) or self._value("bmc", each) for each in pair}) > 1:
                self.line = line
                self._refuse_tag(tag, host)

    def _refuse_tag(self, tag: str, host: str) -> None:
        owner, line = self._tag_owners[tag.lower()]
        raise ValueError(
            f"{host} has the service tag {quoted(tag)}, as {owner} has on line {line}. "
            "Give each machine its own tag, or none. Nodes behind one BMC may share one if each has its "
            "own bmc_system"
        )

    def _value(self, field: str, host: str) -> str:
        return self._values[field].get(host, ("", 0))[0].lower()


def _is_data(cells: list[str], layout: Layout) -> bool:
    """Tells a row such as cpu-1,idrac-1 from a title such as Cluster,alpha."""
    host, bmc = layout.names["hostname"], layout.names["bmc"]
    return bool(len(cells) > max(host, bmc) and cells[bmc] and _NUMBERED_HOST.match(cells[host]))
