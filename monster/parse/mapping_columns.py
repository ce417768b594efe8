"""Works out from the mapping file's headings which column holds what."""

import re
from typing import NamedTuple

from monster.parse.mapping_cells import BLANKS

NAME_FIELDS = ("bmc", "bmc_address", "service_tag")
_HEADING = re.compile(
    "(?P<hostname>(os|slurm)?(host|node|server|machine)(name|list)?s?|name|fqdn)"
    "|(bmc|i?drac|ipmi|ilo)+((?P<bmc>(host)?(name)?s?)|(?P<bmc_address>ip|(ip)?add?r(ess)?))"
    "|(?P<service_tag>(dell)?(service|svc)tags?|serial(number|no)?)"
)
_DETAIL_HEADING = re.compile(
    "(?P<bmc_system>(bmc|i?drac|ilo|redfish)system(id)?)"
    "|(?P<rack>(rack|cabinet)(name|number|no|id|label)?)"
    "|(?P<purchased>(date(of)?)?(purchased?|bought|acquired|acquisition)(date|on)?)"
    "|(?P<warranty_end>(warranty|support)(ends?|expiry|expires|expiration|exp|until)(date|on)?"
    "|endof(warranty|support)(date)?|warranty)"
)
_COMMENT = re.compile(r"(?:^|\s)#(?!\d|N/A|[A-Z/0]+[!?])")
_DETAIL_COMMENT = re.compile(r"(?:^|\s)#\s+(?![\s\d])")


class DetailColumn(NamedTuple):
    """A column of bmc_system, rack, purchased or warranty_end. Nothing in it refuses the file."""

    field: str
    position: int
    heading: str
    # Joined files may each write dates in their own way.
    header_line: int


class Layout(NamedTuple):
    """The columns of a table. Those that it does not list are never read, since they may hold passwords."""

    # Where the hostname and NAME_FIELDS are.
    names: dict[str, int]
    width: int
    details: tuple[DetailColumn, ...] = ()

    def values(self, cells: list[str]) -> tuple[dict[str, str], dict[DetailColumn, str]]:
        """Gives the cells of a row that hold a value: the names by field, and the details by column."""
        for i, cell in enumerate(cells):
            may_have_comment = "#" in cell and (i >= self.width or i in self.names.values())
            if may_have_comment and (comment := _COMMENT.search(cell)):
                cells = [*cells[:i], cell[: comment.start()].strip()]
                break
        if any(cells[self.width :]):
            raise ValueError(
                f"this row has more than {self.width} cells. Put quotation marks around a cell that holds "
                "the separator, and name every column in a header such as hostname,bmc,service_tag"
            )
        names = {field: cells[i] for field, i in self.names.items() if i < len(cells)}
        details = {
            column: _DETAIL_COMMENT.split(cells[column.position])[0].strip()
            for column in self.details
            if column.position < len(cells)
        }
        return (
            {field: cell for field, cell in names.items() if cell.lower() not in BLANKS},
            {column: cell for column, cell in details.items() if cell.lower() not in BLANKS},
        )

    def may_be_shifted(self, cells: list[str]) -> bool:
        """Tells whether what belongs in an unread column may have slipped into one that is read."""
        read = {*self.names.values(), *(column.position for column in self.details)}
        return len(cells) != self.width and len(read) < self.width


def header_layout(cells: list[str], line: int, *, needs_bmc: bool = True) -> Layout | None:
    """Gives the layout, if this row is a header. Without `needs_bmc`, a column of details will do."""
    found: dict[str, list[int]] = {}
    for i, cell in enumerate(cells):
        if field := field_of_heading(cell):
            found.setdefault(field, []).append(i)
    if "hostname" not in found:
        return None
    details = _detail_columns(cells, line)
    if not found.keys() & {"bmc", "bmc_address"} and (needs_bmc or not details):
        return None
    names = {}
    for field, places in found.items():
        places = [i for i in places if _letters(cells[i]) == _letters(field)] or places
        if len(places) > 1:
            raise ValueError(f"two columns could be the {field}. Name exactly one of them {field}")
        names[field] = places[0]
    if "bmc_address" in names:
        names.setdefault("bmc", names["bmc_address"])
    return Layout(names, len(cells), details)


def field_of_heading(heading: str, headings: re.Pattern[str] = _HEADING) -> str | None:
    match = None if heading[-1:].isdigit() else headings.fullmatch(_letters(heading))
    return next(field for field, text in match.groupdict().items() if text is not None) if match else None


def _detail_columns(cells: list[str], line: int) -> tuple[DetailColumn, ...]:
    """Gives the columns whose headings fit each field best. Where several do, they must agree."""
    columns = [
        DetailColumn(field, i, cell, line)
        for i, cell in enumerate(cells)
        # These are a node's place within its rack, and a warranty's other end or its length.
        if not re.search(r"\((r?u|unit|slot|position|start.*|from|years|months)\)", cell.lower())
        and (field := field_of_heading(cell, _DETAIL_HEADING))
    ]
    best = {column.field: _fit(column) for column in sorted(columns, key=_fit)}
    return tuple(column for column in columns if _fit(column) == best[column.field])


def _fit(column: DetailColumn) -> tuple[bool, bool]:
    letters = _letters(column.heading)
    return letters == _letters(column.field), letters != "warranty"


def _letters(heading: str) -> str:
    return re.sub(r"\([^()]*\)|[\W_]", "", heading.lower())
