"""Makes rows of lines. A line break in a job's name or command spreads one row over several."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from monster.sources.accounting import last_line, messages
from monster.sources.accounting.columns import Row
from monster.sources.accounting.delimited import Ambiguous
from monster.sources.accounting.headers import Headers, Layout, attempt
from monster.sources.accounting.rows import BadLine

MAX_LINES_OF_A_ROW = 200
# The number of its first line, its text, and what that says.
Found = tuple[int, bytes, Row]
_UNSURE = "a line break in a value leaves it unclear where a row ends: use sacct --json"


class _Loose(NamedTuple):
    """A line that is no row by itself, and why not."""

    number: int
    line: bytes
    error: ValueError


def read_rows(
    lines: Iterator[tuple[int, bytes]], layout: Layout, headers: Headers
) -> Iterator[Found | BadLine]:
    loose: list[_Loose] = []
    # A row waits for the next, since the lines between them may be more of it.
    held: Found | None = None
    number, line = 0, b""
    for number, line in lines:
        try:
            row = layout.read(line)
        except ValueError as error:
            if line.startswith(messages.PREFIX):
                yield from messages.report(number, line, headers.notify)
                continue
            if interruption := messages.error_in(number, line):
                yield interruption
            # Files joined with cat have a header each, and not always the same one.
            if other := headers.layout(loose[-1].line, line) if loose else None:
                loose.pop()
            if not (other := other or headers.layout(line, b"")):
                loose.append(_Loose(number, line, error.with_traceback(None)))
            if other or len(loose) > 5 * MAX_LINES_OF_A_ROW:
                yield from _mended(layout, held, loose, None)
                layout, held, loose = other or layout, None, []
            continue
        if loose:
            *done, last = _mended(layout, held, loose, (number, line, row))
            yield from done
            held, loose = None, []
            if isinstance(last, BadLine):
                yield last
            else:
                held = last
            continue
        if held:
            yield held
        held = number, line, row
    for item in _mended(layout, held, loose, None):
        if isinstance(line, last_line.Unended) and not isinstance(item, BadLine):
            is_last = item[0] + item[1].count(b"\n") == number
            if is_last and (cut := last_line.check(layout, *item, line.above, headers.notify)):
                yield cut
                continue
        yield item


def _mended(
    layout: Layout, above: Found | None, loose: list[_Loose], below: Found | None
) -> Iterator[Found | BadLine]:
    """Loose lines make rows among themselves, and the scraps that are left may belong to a neighbour."""
    for scraps, row in _pieces(layout, loose, below):
        above, faults, row = _shared_out(layout, above, scraps, row)
        if above:
            yield above
        yield from faults
        above = row
    if above:
        yield above


def _pieces(
    layout: Layout, loose: list[_Loose], below: Found | None
) -> Iterator[tuple[list[_Loose], Found | None]]:
    """Each row, with the scraps before it."""
    first = at = 0
    while at < len(loose):
        if row := _joined(layout, loose[at : at + MAX_LINES_OF_A_ROW]):
            yield loose[first:at], row
            first = at = at + row[1].count(b"\n") + 1
        else:
            at += 1
    yield loose[first:], below


def _joined(layout: Layout, loose: Sequence[_Loose]) -> Found | None:
    number, first, _ = loose[0]
    if not layout.may_go_on(first):
        return None
    text = first
    for _, line, error in loose[1:]:
        text += b"\n" + line
        if isinstance(error, Ambiguous) or layout.starts_row(line) or layout.is_overfull(text):
            break
        if row := attempt(layout, text):
            # If it is a row without its first line too, that line may as well end the row above.
            return None if attempt(layout, text[len(first) + 1 :]) else (number, text, row)
    return None


def _shared_out(
    layout: Layout, above: Found | None, scraps: list[_Loose], below: Found | None
) -> tuple[Found | None, list[BadLine], Found | None]:
    """Scraps join a neighbour only if they can be nothing but more of its first or last text."""
    faults = [BadLine(number, str(error)) for number, line, error in scraps if not layout.is_blank(line)]
    lines = [each.line for each in scraps]
    if not faults:
        return above, faults, below
    ends = [_fit(layout, above[1], [above[1], *more], -1) for more in _spans(layout, lines)] if above else []
    heads = _spans(layout, lines[::-1])
    starts = [_fit(layout, below[1], [*more[::-1], below[1]], 0) for more in heads] if below else []
    if above and "shifts" in ends:
        faults.insert(0, BadLine(above[0], _UNSURE))
    if below and "shifts" in starts:
        faults.append(BadLine(below[0], _UNSURE))
    if "shifts" in ends + starts:
        return None if "shifts" in ends else above, faults, None if "shifts" in starts else below
    # With text at both edges, a scrap could belong to either row. An unended one may be a row cut short.
    if (layout.columns.free[0] and layout.columns.free[-1]) or isinstance(lines[-1], last_line.Unended):
        return above, faults, below
    if any(ends) != any(starts) and len(ends or starts) == len(lines) and all(map(layout.is_scrap, lines)):
        text = b"\n".join(lines)
        if above and any(ends) and (row := attempt(layout, longer := above[1] + b"\n" + text.rstrip(b"\n"))):
            return (above[0], longer, row), [], below
        if (
            below
            and any(starts)
            and (row := attempt(layout, longer := text.lstrip(b"\n") + b"\n" + below[1]))
        ):
            return above, [], (faults[0].line, longer, row)
    return above, faults, below


def _spans(layout: Layout, lines: list[bytes]) -> Iterator[list[bytes]]:
    """The first line, the first two, and so on, for as long as they could be part of another row."""
    for count, line in enumerate(lines[:MAX_LINES_OF_A_ROW], 1):
        if layout.is_full(line) or layout.starts_row(line) or layout.is_overfull(b"".join(lines[:count])):
            return
        yield lines[:count]


def _fit(layout: Layout, alone: bytes, lines: list[bytes], edge: int) -> Literal["extends", "shifts"] | None:
    """What more lines would do to a row: lengthen the cell at its edge, or move values between columns."""
    try:
        before, after = layout.cells(alone), layout.cells(b"\n".join(lines))
    except ValueError as error:
        return "shifts" if isinstance(error, Ambiguous) else None
    if layout.columns.free[edge]:
        before[edge] = after[edge]
    columns = zip(layout.columns.kept, before, after, strict=True)
    return "shifts" if any(kept and one != other for kept, one, other in columns) else "extends"
