"""Tells from a header, or from the columns that the user names, how a file's rows are laid out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from monster.errors import SettingsError
from monster.sources.accounting.bad_lines import Notify
from monster.sources.accounting.columns.format_option import FormatField, possible_columns
from monster.sources.accounting.columns.known import COLUMNS
from monster.sources.accounting.columns.missing import missing_column_notices
from monster.sources.accounting.columns.time_parser import TimeParser
from monster.sources.accounting.rows.delimited import DelimitedLayout
from monster.sources.accounting.rows.parser import ParsedRow, RowParser
from monster.sources.accounting.rows.table import UNDERLINE, TableLayout, column_spans

Layout = DelimitedLayout | TableLayout
_MAX_HEADER_BYTES = 2**14
_USUAL_DELIMITERS = ("|", "\t", ";", ",")
_HEADER_WORD = re.compile(rb"(?i)job|state|submit|start|elapsed")
_BETWEEN_WORDS = re.compile(r"(?<=[A-Za-z])[^A-Za-z0-9]+(?=[A-Za-z])")
_AFTER_A_VALUE = re.compile(r"(?:\d\d:\d\d:\d\d|[A-Z]{6,})([^A-Za-z0-9 .:+_/-]+)")


@dataclass(frozen=True)
class LayoutFinder:
    """Makes the layouts of one file, from its headers and from what the user has said about it."""

    times: TimeParser
    delimiter: str | None
    need_identity: bool
    notify: Notify

    def from_header(self, line: bytes, following: bytes) -> Layout | None:
        """Gives the layout of the rows below `line`, or None if that is no header."""
        if len(line) > _MAX_HEADER_BYTES or not _HEADER_WORD.search(line):
            return None
        layout = self._table(line, following) or self._delimited(line)
        return self._announce(layout) if layout else None

    def from_column_names(self, spellings: Sequence[str], lines: Sequence[bytes]) -> Layout:
        """Gives the layout of a file without a header. `spellings` are as given to sacct --format."""
        texts = [line.decode(errors="replace") for line in lines if line.strip()]
        layouts, refusals = [], []
        for fields in possible_columns(spellings):
            try:
                layouts.append(self._fit_to_lines(fields, texts))
            except SettingsError as refusal:
                refusals.append(refusal)
        if not layouts:
            raise refusals[0]

        # Releases differ in what ALL and a few abbreviations mean, and the rows show which one this is.
        def fit(layout: Layout) -> tuple[int, int]:
            return sum(1 for line in lines if try_read(layout, line)), len(layout.parser.columns)

        best = max(layouts, key=fit)
        if not fit(best)[0] and (advice := self.delimiter_advice(lines)):
            raise SettingsError(f"no line fits the columns. {advice}")
        return self._announce(best)

    def delimiter_advice(self, lines: Sequence[bytes]) -> str:
        """Gives a sentence if these lines seem to have a delimiter that is neither given nor usual."""
        first = next(filter(bytes.strip, lines), b"").decode(errors="replace")
        if self.delimiter and self.delimiter in first:
            return ""
        # What follows a time or a state is the delimiter, more than once if empty values follow.
        mark = min(_AFTER_A_VALUE.findall(first), key=len, default=None)
        if self.delimiter:
            remedy = f"Give --delimiter {mark!r}." if mark else "Give the one that sacct was given, or none."
            return f"Its first line does not hold the delimiter {self.delimiter!r}. {remedy}"
        if mark and mark not in _USUAL_DELIMITERS:
            return f"Its values seem to be separated by {mark!r}: give that with --delimiter."
        return ""

    def _table(self, header: bytes, underline: bytes) -> TableLayout | None:
        if not UNDERLINE.fullmatch(underline):
            return None
        spans = column_spans([len(dashes) for dashes in underline.split()], underline.index(b"-"))
        names = [_whole_heading(header[span].decode(errors="replace"), span) for span in spans]
        if not _are_column_names(names):
            return None
        return TableLayout(self._parser(names), spans, padded=underline.endswith(b" "))

    def _delimited(self, header: bytes) -> DelimitedLayout | None:
        text = header.decode(errors="replace").lstrip("\N{BYTE ORDER MARK}")
        unquoted = text.replace('"', "")
        if self.delimiter:
            delimiter, spaced = self.delimiter, False
        elif separators := Counter(_BETWEEN_WORDS.findall(unquoted)):
            commonest, _ = separators.most_common(1)[0]
            delimiter = commonest.strip(" ") or commonest
            spaced = delimiter != commonest
        else:
            return None
        names = [re.sub("[ _]", "", name) for name in unquoted.removesuffix(delimiter).split(delimiter)]
        if not _are_column_names(names):
            return None
        trailing, quoted = unquoted.endswith(delimiter), unquoted != text
        return DelimitedLayout(
            self._parser(names), delimiter, trailing=trailing, quoted=quoted, spaced=spaced
        )

    def _fit_to_lines(self, fields: Sequence[FormatField], texts: Sequence[str]) -> Layout:
        """Gives the layout that most of these lines seem to have, if they hold these columns."""
        parser, count = self._parser([field.name for field in fields]), len(fields)
        for delimiter in [self.delimiter] if self.delimiter else _USUAL_DELIMITERS:
            rows = [text for text in texts if text.count(delimiter) >= count - 1]
            if self.delimiter or 2 * len(rows) >= len(texts):
                ended = [text for text in rows if text.endswith(delimiter) and text.count(delimiter) >= count]
                return DelimitedLayout(parser, delimiter, trailing=2 * len(ended) > len(rows))
        if most := max(text.count("|") for text in texts):
            raise SettingsError(f"{count} columns are named, but the file's rows have at most {most + 1}")
        widths = [field.width or column.width for field, column in zip(fields, parser.columns, strict=True)]
        # The last line may have been cut.
        padded = all(text.endswith(" ") for text in texts[:-1] or texts)
        return TableLayout(parser, column_spans(widths), padded=padded)

    def _parser(self, names: Sequence[str]) -> RowParser:
        return RowParser(names, self.times, need_identity=self.need_identity)

    def _announce(self, layout: Layout) -> Layout:
        """Tells the user which columns the chosen layout lacks, and gives it back."""
        if self.need_identity:
            for notice in missing_column_notices(layout.parser.index_of):
                self.notify(notice)
        return layout


def try_read(layout: Layout, text: bytes) -> ParsedRow | None:
    try:
        return layout.read(text)
    except ValueError:
        return None


def _are_column_names(names: Sequence[str]) -> bool:
    known = sum(1 for name in names if name.lower() in COLUMNS)
    # A pasted command names columns too.
    return 2 * known > len(names) > 1 and all(name.isprintable() and "sacct" not in name for name in names)


def _whole_heading(heading: str, span: slice) -> str:
    """Completes the heading of a narrow column, which sacct cuts without a mark."""
    name = heading.strip()
    if name.lower() in COLUMNS or len(name) < span.stop - span.start:
        return name
    longer = [each for each in COLUMNS if each.startswith(name.lower())]
    return longer[0] if len(longer) == 1 else name
