"""Tells from a header, or from the columns that the user names, how a file's rows are laid out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from monster.errors import SettingsError
from monster.slurm.accounting.clock import Clock
from monster.slurm.accounting.columns import COLUMNS, Columns
from monster.slurm.accounting.delimited import Delimited
from monster.slurm.accounting.table import RULE, Table, spans

Layout = Delimited | Table
_MAX_HEADER_BYTES = 2**14
_USUAL_DELIMITERS = ("|", "\t", ";", ",")


@dataclass(frozen=True)
class Headers:
    clock: Clock
    delimiter: str | None
    need_identity: bool

    def layout(self, line: bytes, following: bytes) -> Layout | None:
        """None unless `line` is a header."""
        if len(line) > _MAX_HEADER_BYTES or not re.search(rb"(?i)job|state|submit|start|elapsed", line):
            return None
        if RULE.fullmatch(following):
            widths = [len(dashes) for dashes in following.split()]
            places = spans(widths, following.index(b"-"))
            names = [_completed(line[place].decode(errors="replace"), place) for place in places]
            if _are_names(names):
                return Table(self._columns(names), places, padded=following.endswith(b" "))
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
        return Delimited(
            self._columns(names), delimiter, trailing=trailing, quoted=bare != text, spaced=spaced
        )

    def named(self, spellings: Sequence[str], lines: Sequence[bytes]) -> Layout:
        """For a file without a header. `spellings` are as given to sacct --format, widths and all."""
        parts = [spelling.strip().partition("%") for spelling in spellings]
        if unknown := [name for name, _, _ in parts if name and name.lower() not in COLUMNS]:
            raise SettingsError(
                f"sacct has no column {unknown[0]!r}: see 'sacct --helpformat', or leave its name empty"
            )
        columns = self._columns([name for name, _, _ in parts])
        texts = [line.decode(errors="replace") for line in lines if line.strip()]
        count = len(parts)
        for delimiter in [self.delimiter] if self.delimiter else _USUAL_DELIMITERS:
            rows = [text for text in texts if text.count(delimiter) >= count - 1]
            if self.delimiter or 2 * len(rows) >= len(texts):
                ended = [text.endswith(delimiter) and text.count(delimiter) >= count for text in rows]
                return Delimited(columns, delimiter, trailing=2 * sum(ended) > len(ended))
        if most := max(text.count("|") for text in texts):
            raise SettingsError(f"{count} columns are named, but the file's rows have at most {most + 1}")
        widths = [
            int(width.lstrip("-")) if re.fullmatch("-?[1-9][0-9]{0,3}", width) else column.width
            for (_, _, width), column in zip(parts, columns.all, strict=True)
        ]
        return Table(columns, spans(widths), padded=all(text.endswith(" ") for text in texts))

    def _columns(self, names: Sequence[str]) -> Columns:
        return Columns(names, self.clock, need_identity=self.need_identity)


def _are_names(names: Sequence[str]) -> bool:
    known = sum(name.lower() in COLUMNS for name in names)
    # A pasted command names columns too.
    return 2 * known > len(names) > 1 and all(name.isprintable() and "sacct" not in name for name in names)


def _completed(heading: str, place: slice) -> str:
    """A narrow column has its heading cut, without a mark."""
    name = heading.strip().lower()
    if name in COLUMNS or len(name) < place.stop - place.start:
        return name
    longer = [each for each in COLUMNS if each.startswith(name)]
    return longer[0] if len(longer) == 1 else name
