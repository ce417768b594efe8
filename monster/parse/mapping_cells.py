"""Splits the mapping file into lines and cells, and a cell that is a host list into its values."""

import csv
import re
from collections.abc import Iterator
from itertools import chain

from monster.sources.slurm.hostlists import expand

MAX_CELL, _MAX_NAME = 20_000, 255
BLANKS = frozenset({"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "none", "null", "tbd"})
HOSTS = re.compile(r"[\w.:\[\]-]+(?: *, *[\w.:\[\]-]*)*")
_RANGES = re.compile(r"\[[\d ,-]+\]")
_OPEN_RANGE = re.compile(r"\[[^\[\]]*[\d-]")
_IPV6 = re.compile(r"\[[^\[\]:]*:[^\[\]]*\]")
_IPV6_WITH_RANGES = re.compile(r"\[([^\[\]:]*:(?:[^\[\]]|\[[\d,-]+\])*)\]")
_IPV6_WITH_PORTS = re.compile(rf"{_IPV6.pattern}:\d+(?: *, *{_IPV6.pattern}:\d+)+")
_LOGIN = re.compile(r"^(\w+://)?[^:/@]*:.*@")
_MANGLED = re.compile(r"\d[.,]\d+E\+\d+|#[A-Z/0]+[!?]")


def split_lines(text: str) -> list[str]:
    """Gives the lines, without the invisible characters that spreadsheets add."""
    text = re.sub("[\u200b\u200e\u200f\ufeff]", "", text).replace("\xa0", " ")
    text = re.sub('^"?sep=', "#", text)  # Excel's hint says nothing that the header does not.
    # Until the cells are split, NUL stands for a comma between brackets.
    text = _RANGES.sub(lambda ranges: "\0".join(map(str.strip, ranges[0].split(","))), text)
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def split_cells(line: str, further_lines: Iterator[str], separator: str, strict: bool = True) -> list[str]:
    cells = line.split(separator)
    if '"' in line:
        lines = (re.sub(f'" +(?=[{separator}]|$)', '"', text) + "\n" for text in chain([line], further_lines))
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict))
    cells = [cell.strip().replace("\0", ",") for cell in cells]
    # An address that was pasted as USER:PASSWORD@HOST must not bring the password into the database.
    return [_LOGIN.sub(r"\1***@", cell) for cell in cells] if "@" in line else cells


def check_cell(cell: str) -> None:
    """Raises ValueError if the cell cannot be what somebody typed."""
    if len(cell) > MAX_CELL:
        raise ValueError(f"a cell is longer than {MAX_CELL:,} characters. Split the row")
    if not cell.isprintable():
        raise ValueError(f"{quoted(cell)} holds a control character. Remove it")
    if _MANGLED.fullmatch(cell):
        raise ValueError(f"a spreadsheet has replaced a value with {cell!r}. Enter it again, as text")


def quoted(cell: str) -> str:
    """Quotes the start of a cell. After a stray quotation mark or separator, it may hold other columns."""
    start = re.split(r"[\t\n;|]|,(?! \d{4}$|[\d,-]*\])", cell[:60])[0]
    return repr(start if start == cell else f"{start}...")


def without_quotations(problem: str) -> str:
    """Takes the values out of a message about a row whose cells may have slipped out of their columns."""
    hidden, count = re.subn(r"'(?:\\.|[^'\\])*'|\"(?:\\.|[^\"\\])*\"", "'...'", problem)
    return f"{hidden}. Values are not shown, as the row and the header differ in length" if count else problem


def one_per_host(cell: str, count: int) -> list[str]:
    """Gives a value for each of a row's hosts: the cell itself, or the items of its list."""
    if "[" in cell:
        is_list = bool(_OPEN_RANGE.search(_IPV6.sub("", cell))) or (
            cell.count(",") + 1 == count and bool(_IPV6_WITH_PORTS.fullmatch(cell))
        )
    else:
        is_list = count > 1 and "," in cell and bool(HOSTS.fullmatch(cell))
    if not is_list:
        return [cell] * count
    values = expand_list(cell)
    if len(values) not in (1, count):
        raise ValueError(
            f"the row has {count:,} host(s), but {quoted(cell)} lists {len(values):,}. "
            "Give one value for each host, or one for all"
        )
    return values * (count // len(values))


def expand_list(cell: str) -> list[str]:
    cell = ",".join(map(str.strip, cell.split(",")))
    widest = _RANGES.sub(lambda ranges: max(ranges[0].split(","), key=len), cell)
    if max(map(len, widest.split(","))) > _MAX_NAME:
        raise ValueError(f"{quoted(cell)} gives names of more than {_MAX_NAME} characters. Shorten them")
    try:
        # Control characters stand for the brackets around an IPv6 address, which are no range.
        names = expand(_IPV6_WITH_RANGES.sub("\x01\\1\x02", cell))
    except ValueError as error:
        problem = str(error).replace(r"\x01", "[").replace(r"\x02", "]")
        problem = problem.replace(repr(cell[:60]), quoted(cell))
        raise ValueError(f"{problem}. Write a list like cpu-[1-40,45]") from None
    return [name.replace("\x01", "[").replace("\x02", "]") for name in names]
