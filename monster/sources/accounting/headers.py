"""Tells from a header, or from the columns that the user names, how a file's rows are laid out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from monster.errors import SettingsError
from monster.sources.accounting.clock import Clock
from monster.sources.accounting.columns import COLUMNS, Columns, Row
from monster.sources.accounting.delimited import Delimited
from monster.sources.accounting.formats import Field, meanings
from monster.sources.accounting.gaps import gaps
from monster.sources.accounting.messages import Notify
from monster.sources.accounting.table import RULE, Table, spans

Layout = Delimited | Table
_MAX_HEADER_BYTES = 2**14
_USUAL_DELIMITERS = ("|", "\t", ";", ",")
_AFTER_A_VALUE = re.compile(r"(?:\d\d:\d\d:\d\d|[A-Z]{6,})([^A-Za-z0-9 .:+_/-]+)")


@dataclass(frozen=True)
class Headers:
    clock: Clock
    delimiter: str | None
    need_identity: bool
    notify: Notify

    def layout(self, line: bytes, following: bytes) -> Layout | None:
        """None unless `line` is a header."""
        if len(line) > _MAX_HEADER_BYTES or not re.search(rb"(?i)job|state|submit|start|elapsed", line):
            return None
        if RULE.fullmatch(following):
            widths = [len(dashes) for dashes in following.split()]
            places = spans(widths, following.index(b"-"))
            names = [_completed(line[place].decode(errors="replace"), place) for place in places]
            if _are_names(names):
                return self._chosen(Table(self._columns(names), places, padded=following.endswith(b" ")))
        text = line.decode(errors="replace").lstrip("\N{BYTE ORDER MARK}")
        bare = text.replace('"', "")
        between = Counter(re.findall(r"(?<=[A-Za-z])[^A-Za-z0-9]+(?=[A-Za-z])", bare))
        if not (delimiter := self.delimiter or next(iter(dict(between.most_common(1))), None)):
            return None
        mark = self.delimiter or delimiter.strip(" ") or delimiter
        spaced, delimiter = mark != delimiter, mark
        trailing = bare.endswith(delimiter)
        names = [re.sub("[ _]", "", name) for name in bare.removesuffix(delimiter).split(delimiter)]
        if not _are_names(names):
            return None
        columns = self._columns(names)
        return self._chosen(
            Delimited(columns, delimiter, trailing=trailing, quoted=bare != text, spaced=spaced)
        )

    def named(self, spellings: Sequence[str], lines: Sequence[bytes]) -> Layout:
        """For a file without a header. `spellings` are as given to sacct --format, widths and all."""
        texts = [line.decode(errors="replace") for line in lines if line.strip()]
        layouts, refusals = [], []
        for fields in meanings(spellings):
            try:
                layouts.append(self._fitted(fields, texts))
            except SettingsError as refusal:
                refusals.append(refusal)
        if not layouts:
            raise refusals[0]

        # Releases differ in what ALL and a few abbreviations mean, and the rows show which one this is.
        def fit(layout: Layout) -> tuple[int, int]:
            return sum(attempt(layout, line) is not None for line in lines), len(layout.columns.all)

        best = max(layouts, key=fit)
        if not fit(best)[0] and (advice := self.delimiter_advice(lines)):
            raise SettingsError(f"no line fits the columns. {advice}")
        return self._chosen(best)

    def delimiter_advice(self, lines: Sequence[bytes]) -> str:
        """A sentence, if these lines seem to have a delimiter that is neither given nor usual."""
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

    def _fitted(self, fields: Sequence[Field], texts: Sequence[str]) -> Layout:
        columns, count = self._columns([field.name for field in fields]), len(fields)
        for delimiter in [self.delimiter] if self.delimiter else _USUAL_DELIMITERS:
            rows = [text for text in texts if text.count(delimiter) >= count - 1]
            if self.delimiter or 2 * len(rows) >= len(texts):
                ended = [text.endswith(delimiter) and text.count(delimiter) >= count for text in rows]
                return Delimited(columns, delimiter, trailing=2 * sum(ended) > len(ended))
        if most := max(text.count("|") for text in texts):
            raise SettingsError(f"{count} columns are named, but the file's rows have at most {most + 1}")
        widths = [field.width or column.width for field, column in zip(fields, columns.all, strict=True)]
        # The last line may have been cut.
        padded = all(text.endswith(" ") for text in texts[:-1] or texts)
        return Table(columns, spans(widths), padded=padded)

    def _columns(self, names: Sequence[str]) -> Columns:
        return Columns(names, self.clock, need_identity=self.need_identity)

    def _chosen(self, layout: Layout) -> Layout:
        if self.need_identity:
            for gap in gaps(layout.columns.at):
                self.notify(gap)
        return layout


def attempt(layout: Layout, text: bytes) -> Row | None:
    try:
        return layout.read(text)
    except ValueError:
        return None


def _are_names(names: Sequence[str]) -> bool:
    known = sum(name.lower() in COLUMNS for name in names)
    # A pasted command names columns too.
    return 2 * known > len(names) > 1 and all(name.isprintable() and "sacct" not in name for name in names)


def _completed(heading: str, place: slice) -> str:
    """A narrow column has its heading cut, without a mark."""
    name = heading.strip()
    if name.lower() in COLUMNS or len(name) < place.stop - place.start:
        return name
    longer = [each for each in COLUMNS if each.startswith(name.lower())]
    return longer[0] if len(longer) == 1 else name
