"""Reads the hostname-to-BMC file, as people type it and as spreadsheets save it."""

import csv
import re
from collections.abc import Iterator
from itertools import chain

from msgspec import convert

from monster.errors import SettingsError
from monster.parse.mapping import host_key, is_address
from monster.records import Alias
from monster.sources.slurm.hostlists import MAX_HOSTS, expand

MAX_BYTES = 16 * 2**20
_MAX_CELL, _MAX_NAME, _MAX_TITLE_LINES = 20_000, 255, 100
_SEPARATORS = "\t;|,"
_HEADING = re.compile(
    "(?P<hostname>(os|slurm)?(host|node|server|machine)(name|list)?s?|name|fqdn)"
    "|(bmc|i?drac|ipmi|ilo)+((?P<bmc>(host)?(name)?s?)|(?P<bmc_address>ip|(ip)?add?r(ess)?))"
    "|(?P<service_tag>(dell)?(service|svc)tags?|serial(number|no)?)"
)
_FIELDS = ("bmc", "bmc_address", "service_tag")
_ADD_HEADER = "Start the file with a header such as hostname,bmc or hostname,bmc,bmc_address,service_tag"
_BLANKS = frozenset({"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "none", "null", "tbd"})
_RANGES = re.compile(r"\[[\d ,-]+\]")
_HOSTS = re.compile(r"[\w.:\[\]-]+(?: *, *[\w.:\[\]-]*)*")
_NUMBERED_HOST = re.compile(r"(?=.*\d)[A-Za-z][\w.,\[\]-]*$")
_OPEN_RANGE = re.compile(r"\[[^\[\]]*[\d-]")
_IPV6 = re.compile(r"\[[^\[\]:]*:[^\[\]]*\]")
_COMMENT = re.compile(r"(?:^|\s)#(?!\d|N/A|[A-Z/0]+[!?])")
_MANGLED = re.compile(r"\d[.,]\d+E\+\d+|#[A-Z/0]+[!?]")

ColumnPositions = dict[str, int]


def read_mapping(data: bytes, source: str) -> dict[str, Alias]:
    """The alias of each host that the file gives a value for, by its name in lower case."""
    if len(data) > MAX_BYTES:
        raise SettingsError(f"{source} is over {MAX_BYTES >> 20} MiB. Shorten it with host lists or a rule.")
    reader = _MappingParser()
    try:
        return reader.read(data)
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
        # Each value is kept with the line that gave it.
        self._values: dict[str, dict[str, tuple[str, int]]] = {field: {} for field in _FIELDS}
        self._tag_owners: dict[str, tuple[str, int]] = {}

    def read(self, data: bytes) -> dict[str, Alias]:
        lines = self._lines(data)
        header, separator, columns, width = self._layout(
            [top[:_MAX_CELL] for top in lines[:_MAX_TITLE_LINES]]
        )
        for cells in self._rows(lines, separator, header):
            host = "".join(cells[columns["hostname"] : columns["hostname"] + 1])
            if _field_of_heading(host) and (
                repeated := _header_columns(cells)
            ):  # Joined files repeat the header.
                columns, width = repeated, len(cells)
            else:
                self._add(_named_cells(cells, columns, width))
        return {
            host: convert({field: of[host][0] for field, of in self._values.items() if host in of}, Alias)
            for host in dict.fromkeys(chain(*self._values.values()))
        }

    def _lines(self, data: bytes) -> list[str]:
        """Decodes the file, and removes the invisible characters that spreadsheets add."""
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            self.line += error.object.count(b"\n", 0, error.start)
            raise ValueError('this is not UTF-8 text. Save the file as "CSV UTF-8"') from None
        if "\0" in text:
            self.line += text.count("\n", 0, text.index("\0"))
            raise ValueError('this holds a NUL character. Save the file as "CSV UTF-8"')
        text = re.sub("[\u200b\u200e\u200f\ufeff]", "", text).replace("\xa0", " ")
        text = re.sub('^"?sep=', "#", text)  # Excel's hint says nothing that the header does not.
        # Until the cells are split, NUL stands for a comma between brackets.
        text = _RANGES.sub(lambda ranges: "\0".join(map(str.strip, ranges[0].split(","))), text)
        return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")

    def _rows(self, lines: list[str], separator: str, skip: int = 0) -> Iterator[list[str]]:
        numbered = enumerate(lines[skip:], skip + 1)
        for self.line, line in numbered:
            if not line or line.lstrip(' "').startswith("#"):
                continue
            if any(cells := _split(line, (more for _, more in numbered), separator)):
                yield cells

    def _layout(self, lines: list[str]) -> tuple[int, str, ColumnPositions, int]:
        """The header's line (0 without one), the separator, the columns and how many cells a row has."""
        table = [
            (number, separator, _split(line, iter(()), separator, strict=False))
            for number, line in enumerate(lines, 1)
            for separator in _SEPARATORS
            if separator in line
        ]
        uncommented = [row for row in table if not row[2][0].startswith("#")]
        for self.line, separator, cells in uncommented + table:
            if columns := _header_columns(cells):
                header = self.line
                for self.line, _, above in uncommented:
                    if self.line < header and _is_data(above, columns):
                        raise ValueError(f"this row is above the header on line {header}. Move it below")
                return header, separator, columns, len(cells)
        for self.line, separator, cells in uncommented:
            if not _HOSTS.fullmatch(cells[0]) or not any(cells[1:]):
                continue
            if _field_of_heading(cells[0]) or _field_of_heading(cells[1]):
                raise ValueError(f"this header needs a hostname column and a bmc column. {_ADD_HEADER}")
            has_address = len(cells) > 2 and is_address(re.sub(r"[\[\],-]", "", cells[2]))
            fields = ("hostname", *_FIELDS) if has_address else ("hostname", "bmc")
            return 0, separator, {field: i for i, field in enumerate(fields)}, len(fields)
        self.line = 1
        raise ValueError(f"no row has a host and a BMC with a comma between them. {_ADD_HEADER}")

    def _add(self, row: dict[str, str]) -> None:
        listed = row.pop("hostname", "")
        if not listed:
            if row:
                raise ValueError("the hostname is blank. Fill it in, or remove the row")
            return
        if not _HOSTS.fullmatch(listed):
            raise ValueError(
                f"{listed[:60]!r} is not a host name or a host list. Put the host in its column, "
                "separate the cells as in the header, or start the line with # if it is a note"
            )
        hosts = _expand(listed) if "[" in listed or "," in listed else [listed]
        self._host_count += len(hosts)
        if self._host_count > MAX_HOSTS:
            raise ValueError(f"the file names more than {MAX_HOSTS:,} hosts. Use a rule instead")
        hosts = [host_key(host) for host in hosts]
        for field, cell in row.items():
            known = self._values[field]
            for host, value in zip(hosts, _one_per_host(cell, len(hosts)), strict=True):
                first, line = known.setdefault(host, (value, self.line))
                if first.lower() != value.lower():
                    raise ValueError(
                        f"{host} has the {field} {value!r} here but {first!r} on line {line}. Keep one"
                    )
                if field == "service_tag":
                    self._claim_tag(value, host)

    def _claim_tag(self, tag: str, host: str) -> None:
        """Refuses a tag that another machine has. One machine may be listed under two names."""
        # A chassis shares its BMC, but a tag is one machine's.
        owner, line = self._tag_owners.setdefault(tag.lower(), (host, self.line))
        if owner == host:
            return
        bmcs = {self._values["bmc"].get(name, ("", 0))[0].lower() for name in (owner, host)}
        if line == self.line or len(bmcs) > 1:
            raise ValueError(
                f"{host} has the service tag {tag!r}, as {owner} has on line {line}. "
                "Give each machine its own tag, or none"
            )


def _split(line: str, further_lines: Iterator[str], separator: str, strict: bool = True) -> list[str]:
    cells = line.split(separator)
    if '"' in line:
        lines = (re.sub(f'" +(?=[{separator}]|$)', '"', text) + "\n" for text in chain([line], further_lines))
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict))
    return [cell.strip().replace("\0", ",") for cell in cells]


def _letters(heading: str) -> str:
    return re.sub(r"\([^()]*\)|[\W_]", "", heading.lower())


def _field_of_heading(heading: str) -> str | None:
    match = None if heading[-1:].isdigit() else _HEADING.fullmatch(_letters(heading))
    return next(field for field, text in match.groupdict().items() if text is not None) if match else None


def _header_columns(cells: list[str]) -> ColumnPositions | None:
    """Where each field is, if this row is a header."""
    found: dict[str, list[int]] = {}
    for i, cell in enumerate(cells):
        if field := _field_of_heading(cell):
            found.setdefault(field, []).append(i)
    if "hostname" not in found or not found.keys() & {"bmc", "bmc_address"}:
        return None
    columns = {}
    for field, places in found.items():
        places = [i for i in places if _letters(cells[i]) == _letters(field)] or places
        if len(places) > 1:
            raise ValueError(f"two columns could be the {field}. Name exactly one of them {field}")
        columns[field] = places[0]
    return columns if "bmc" in columns else columns | {"bmc": columns["bmc_address"]}


def _is_data(cells: list[str], columns: ColumnPositions) -> bool:
    """Tells a row such as cpu-1,idrac-1 from a title such as Cluster,alpha."""
    host, bmc = columns["hostname"], columns["bmc"]
    return bool(len(cells) > max(host, bmc) and cells[bmc] and _NUMBERED_HOST.match(cells[host]))


def _named_cells(cells: list[str], columns: ColumnPositions, width: int) -> dict[str, str]:
    """The cells that hold a value, by field."""
    for i, cell in enumerate(cells):
        if "#" in cell and (i >= width or i in columns.values()) and (comment := _COMMENT.search(cell)):
            cells = [*cells[:i], cell[: comment.start()].strip()]
            break
    if any(cells[width:]):
        raise ValueError(
            f"this row has more than {width} cells. Put quotation marks around a cell that holds "
            "the separator, and name every column in a header such as hostname,bmc,service_tag"
        )
    row = {
        field: cells[i] for field, i in columns.items() if i < len(cells) and cells[i].lower() not in _BLANKS
    }
    for cell in row.values():
        if len(cell) > _MAX_CELL:
            raise ValueError(f"a cell is longer than {_MAX_CELL:,} characters. Split the row")
        if not cell.isprintable():
            raise ValueError(f"{cell[:60]!r} holds a control character. Remove it")
        if _MANGLED.fullmatch(cell):
            raise ValueError(f"a spreadsheet has replaced a value with {cell!r}. Enter it again, as text")
    return row


def _one_per_host(cell: str, count: int) -> list[str]:
    """Gives a value for each of a row's hosts: the cell itself, or the items of its list."""
    if "[" in cell:
        is_list = bool(_OPEN_RANGE.search(_IPV6.sub("", cell)))
    else:
        is_list = count > 1 and "," in cell and bool(_HOSTS.fullmatch(cell))
    if not is_list:
        return [cell] * count
    values = _expand(cell)
    if len(values) not in (1, count):
        raise ValueError(
            f"the row has {count:,} host(s), but {cell[:60]!r} lists {len(values):,}. "
            "Give one value for each host, or one for all"
        )
    return values * (count // len(values))


def _expand(cell: str) -> list[str]:
    cell = ",".join(map(str.strip, cell.split(",")))
    widest = _RANGES.sub(lambda ranges: max(ranges[0].split(","), key=len), cell)
    if max(map(len, widest.split(","))) > _MAX_NAME:
        raise ValueError(f"{cell[:60]!r} gives names of more than {_MAX_NAME} characters. Shorten them")
    try:
        return expand(cell)
    except ValueError as error:
        raise ValueError(f"{error}. Write a list like cpu-[1-40,45]") from None
