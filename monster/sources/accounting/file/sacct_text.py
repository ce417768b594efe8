"""Reads sacct's text: finds its layout in the opening lines, and then makes runs of its rows."""

from collections.abc import Iterator, Sequence
from itertools import chain

from monster.errors import SettingsError
from monster.records import AccountingRow
from monster.sources.accounting.bad_lines import MESSAGE_PREFIX, BadLine, report_message
from monster.sources.accounting.columns.known import RECOMMENDED_COMMAND
from monster.sources.accounting.rows.layouts import Layout, LayoutFinder, try_read
from monster.sources.accounting.rows.multiline import read_rows
from monster.sources.accounting.runs.step_matching import StepMatcher

# How far down a header is looked for.
_OPENING_LINES = 50


def read_text(
    lines: Iterator[bytes], finder: LayoutFinder, columns: Sequence[str] | None, latest: int
) -> Iterator[AccountingRow | BadLine]:
    """Gives the runs and the bad lines. `columns` names the columns of a file that has no header."""
    numbered = enumerate(lines, 1)
    opening: list[tuple[int, bytes]] = []
    failed = False
    for number, line in numbered:
        if line.startswith(MESSAGE_PREFIX) and not any(text.strip() for _, text in opening):
            for error in report_message(number, line, finder.notify):
                failed = True
                yield error
            continue
        opening.append((number, line))
        if len(opening) == _OPENING_LINES:
            break
    if failed and not any(line.strip() for _, line in opening):
        return
    layout, header_number = _find_layout([line for _, line in opening], finder, columns)
    for number, line in opening[: max(header_number - 1, 0)]:
        if line.startswith(MESSAGE_PREFIX):
            yield from report_message(number, line, finder.notify)
        elif try_read(layout, line):
            yield BadLine(number, "it is above the header")
    rows = read_rows(chain(opening[header_number:], numbered), layout, finder)
    yield from StepMatcher(finder.times, latest).runs(rows)


def _find_layout(
    lines: list[bytes], finder: LayoutFinder, columns: Sequence[str] | None
) -> tuple[Layout, int]:
    """Gives the layout, and the number of the header's line, which is 0 if there is none."""
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], b""], strict=False), 1):
        if (number == 1 or not columns) and (layout := finder.from_header(line, following)):
            return layout, number
    if columns:
        return finder.from_column_names(
            columns, [line for line in lines if not line.startswith(MESSAGE_PREFIX)]
        ), 0
    if not (first := next(filter(bytes.strip, lines), None)):
        raise SettingsError("the file is empty: check that sacct ran without an error")
    if b"\0" in first:
        raise SettingsError("the file is not UTF-8 text: save it as that, plain or compressed with gzip")
    # A message below a pasted command says more than the command does.
    first = next((line for line in lines if line.startswith(MESSAGE_PREFIX)), first)
    advice = f"{finder.delimiter_advice(lines)} Name its columns with --columns".lstrip()
    raise SettingsError(
        f"the file has no header of sacct's columns: it holds {first[:80].decode(errors='replace')!r}. "
        f"{advice}, or make a file with: {RECOMMENDED_COMMAND}"
    )
