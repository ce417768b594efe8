"""Makes rows of lines. A line break in a job's name or command spreads one row over several."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from monster.sources.accounting.bad_lines import (
    MESSAGE_PREFIX,
    BadLine,
    Notify,
    report_message,
    sacct_error_in,
)
from monster.sources.accounting.rows.delimited import AmbiguousRow
from monster.sources.accounting.rows.layouts import Layout, LayoutFinder, try_read
from monster.sources.accounting.rows.parser import ParsedRow
from monster.sources.accounting.rows.truncation import UnendedLine, check_last_row

MAX_LINES_OF_A_ROW = 200
# So many lines that are no rows are dealt with at once, so that a file of them does not fill the memory.
_MAX_LOOSE_LINES = 5 * MAX_LINES_OF_A_ROW
_UNSURE = "a line break in a value leaves it unclear where a row ends: use sacct --json"
_FIRST_COLUMN, _LAST_COLUMN = 0, -1

# What more lines would do to a row: lengthen the cell at its edge, move values between columns, or spoil it.
_Effect = Literal["extends", "shifts"] | None


class NumberedRow(Struct, gc=False):
    # Of its first line.
    number: int
    text: bytes
    parsed: ParsedRow

    @property
    def line_count(self) -> int:
        return self.text.count(b"\n") + 1


class _LooseLine(NamedTuple):
    """A line that is no row by itself, and why not."""

    number: int
    line: bytes
    error: ValueError


def read_rows(
    lines: Iterator[tuple[int, bytes]], layout: Layout, finder: LayoutFinder
) -> Iterator[NumberedRow | BadLine]:
    """Gives the rows that these numbered lines hold, and the lines that are part of none."""
    loose: list[_LooseLine] = []
    # A row waits for the next, since the lines between them may be more of it.
    waiting: NumberedRow | None = None
    number, line = 0, b""
    for number, line in lines:
        try:
            row = NumberedRow(number, line, layout.read(line))
        except ValueError as error:
            if line.startswith(MESSAGE_PREFIX):
                yield from report_message(number, line, finder.notify)
                continue
            if interruption := sacct_error_in(number, line):
                yield interruption
            new_layout = _new_header(finder, loose, line)
            if not new_layout:
                loose.append(_LooseLine(number, line, error.with_traceback(None)))
            if new_layout or len(loose) > _MAX_LOOSE_LINES:
                yield from _rejoin(layout, waiting, loose, None)
                layout, waiting, loose = new_layout or layout, None, []
            continue
        if not loose:
            if waiting:
                yield waiting
            waiting = row
            continue
        *done, last = _rejoin(layout, waiting, loose, row)
        yield from done
        waiting, loose = None, []
        if isinstance(last, BadLine):
            yield last
        else:
            waiting = last
    for item in _rejoin(layout, waiting, loose, None):
        yield _unless_truncated(item, layout, number, line, finder.notify)


def _new_header(finder: LayoutFinder, loose: list[_LooseLine], line: bytes) -> Layout | None:
    """Gives the layout of a header that ends with this line. A table's headings are taken out of `loose`.

    Files joined with cat have a header each, and not always the same one.
    """
    if loose and (layout := finder.from_header(loose[-1].line, line)):
        loose.pop()
        return layout
    return finder.from_header(line, b"")


def _unless_truncated(
    item: NumberedRow | BadLine, layout: Layout, last_number: int, last_line: bytes, notify: Notify
) -> NumberedRow | BadLine:
    """Gives a BadLine in place of the file's last row, if that was cut short."""
    if isinstance(item, BadLine) or not isinstance(last_line, UnendedLine):
        return item
    if item.number + item.line_count - 1 != last_number:
        return item
    return check_last_row(layout, item.number, item.text, item.parsed, last_line.above, notify) or item


def _rejoin(
    layout: Layout, above: NumberedRow | None, loose: list[_LooseLine], below: NumberedRow | None
) -> Iterator[NumberedRow | BadLine]:
    """Joins the loose lines between two rows to each other, and the fragments left to a neighbour."""
    for fragments, row in _rows_among(layout, loose, below):
        above, faults, row = _attach_fragments(layout, above, fragments, row)
        if above:
            yield above
        yield from faults
        above = row
    if above:
        yield above


def _rows_among(
    layout: Layout, loose: list[_LooseLine], below: NumberedRow | None
) -> Iterator[tuple[list[_LooseLine], NumberedRow | None]]:
    """Gives each row that loose lines make, and last the row below, with the fragments before it."""
    first = index = 0
    while index < len(loose):
        if row := _join_into_row(layout, loose[index : index + MAX_LINES_OF_A_ROW]):
            yield loose[first:index], row
            first = index = index + row.line_count
        else:
            index += 1
    yield loose[first:], below


def _join_into_row(layout: Layout, loose: Sequence[_LooseLine]) -> NumberedRow | None:
    """Gives the row that begins with the first of these lines, if one does."""
    number, first, _ = loose[0]
    if not layout.may_continue(first):
        return None
    text = first
    for _, line, error in loose[1:]:
        text += b"\n" + line
        if isinstance(error, AmbiguousRow) or layout.starts_row(line) or layout.is_too_long(text):
            break
        if parsed := try_read(layout, text):
            # If it is a row without its first line too, that line may as well end the row above.
            return None if try_read(layout, text[len(first) + 1 :]) else NumberedRow(number, text, parsed)
    return None


def _attach_fragments(
    layout: Layout, above: NumberedRow | None, fragments: list[_LooseLine], below: NumberedRow | None
) -> tuple[NumberedRow | None, list[BadLine], NumberedRow | None]:
    """Gives the row above, the bad lines and the row below. A row that is in doubt becomes a bad line.

    Fragments join a neighbour only if they can be nothing but more of its first or last text.
    """
    faults = [BadLine(number, str(error)) for number, line, error in fragments if not layout.is_blank(line)]
    if not faults:
        return above, faults, below
    lines = [each.line for each in fragments]
    on_above = _effects_on_row_above(layout, above.text, lines) if above else []
    on_below = _effects_on_row_below(layout, below.text, lines) if below else []
    if "shifts" in on_above + on_below:
        if above and "shifts" in on_above:
            faults.insert(0, BadLine(above.number, _UNSURE))
            above = None
        if below and "shifts" in on_below:
            faults.append(BadLine(below.number, _UNSURE))
            below = None
    elif _belong_to_one_neighbour(layout, lines, on_above, on_below):
        text = b"\n".join(lines)
        if above and any(on_above):
            longer = above.text + b"\n" + text.rstrip(b"\n")
            if parsed := try_read(layout, longer):
                return NumberedRow(above.number, longer, parsed), [], below
        elif below:
            longer = text.lstrip(b"\n") + b"\n" + below.text
            if parsed := try_read(layout, longer):
                return above, [], NumberedRow(faults[0].line, longer, parsed)
    return above, faults, below


def _belong_to_one_neighbour(
    layout: Layout, lines: list[bytes], on_above: list[_Effect], on_below: list[_Effect]
) -> bool:
    is_free_text = layout.parser.is_free_text
    # With text at both edges, a fragment could belong to either row. An unended one may be a row cut short.
    if (is_free_text[_FIRST_COLUMN] and is_free_text[_LAST_COLUMN]) or isinstance(lines[-1], UnendedLine):
        return False
    all_were_tried = len(on_above or on_below) == len(lines)
    return any(on_above) != any(on_below) and all_were_tried and all(map(layout.is_fragment, lines))


def _effects_on_row_above(layout: Layout, row: bytes, lines: list[bytes]) -> list[_Effect]:
    return [_effect(layout, row, [row, *more], _LAST_COLUMN) for more in _prefixes(layout, lines)]


def _effects_on_row_below(layout: Layout, row: bytes, lines: list[bytes]) -> list[_Effect]:
    return [
        _effect(layout, row, [*more[::-1], row], _FIRST_COLUMN) for more in _prefixes(layout, lines[::-1])
    ]


def _prefixes(layout: Layout, lines: list[bytes]) -> Iterator[list[bytes]]:
    """Gives the first line, the first two, and so on, for as long as they could be part of another row."""
    for count, line in enumerate(lines[:MAX_LINES_OF_A_ROW], 1):
        prefix = lines[:count]
        if layout.has_every_column(line) or layout.starts_row(line) or layout.is_too_long(b"".join(prefix)):
            return
        yield prefix


def _effect(layout: Layout, row: bytes, with_more: list[bytes], edge: int) -> _Effect:
    """Compares a row's cells with those that it has when more lines are joined to the column at `edge`."""
    try:
        before, after = layout.cells(row), layout.cells(b"\n".join(with_more))
    except ValueError as error:
        return "shifts" if isinstance(error, AmbiguousRow) else None
    if layout.parser.is_free_text[edge]:
        before[edge] = after[edge]
    columns = zip(layout.parser.is_stored, before, after, strict=True)
    return "shifts" if any(stored and one != other for stored, one, other in columns) else "extends"
