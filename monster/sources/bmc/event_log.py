"""Reads each entry of an event log once, with few requests."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from monster.records.bmcs import BmcEvent
from monster.sources.bmc.errors import BadReply, Get, Missing
from monster.sources.bmc.fields import one_of
from monster.sources.bmc.log_entries import (
    HEALTHS,
    direction,
    entry_id,
    entry_key,
    has_content,
    key_of,
    raw_time,
    split_keys,
    true_time,
)
from monster.sources.bmc.payloads import LogEntry, LogPage
from monster.sources.bmc.resources import MAX_PAGES, fetch, fetch_if_there

MAX_ENTRIES = 20_000
# The most entries that one read fetches one by one. The rest follow in later reads.
MAX_SINGLE_ENTRIES = 50
# So often the whole log is read, in case an entry has appeared where none should.
FULL_READ_SECONDS = 86400
# Entries remembered beyond the size of the log.
_SPARE = 64
_OWNER = re.compile(r"/(?:Systems|Chassis)/([^/#]+)")


@dataclass
class _Walk:
    """What one read has seen."""

    entries: dict[bytes, LogEntry] = field(default_factory=dict)
    # Of the members that are only links.
    links: dict[str, None] = field(default_factory=dict)
    last_page: str | None = None
    direction: int = 0
    count: float | None = None
    is_whole: bool = True
    is_cut: bool = False

    def add(self, page: LogPage) -> bool:
        """Takes a page's members, and says whether the page is more than a repeat."""
        before = len(self.entries) + len(self.links)
        for each in page.members:
            if has_content(each):
                self.entries[entry_key(each)] = each
            elif each.path:
                self.links[each.path] = None
        return len(self.entries) + len(self.links) > before


class EventLog:
    def __init__(self, name: str, path: str, neighbours: Sequence[str] = ()) -> None:
        """`neighbours` are the ids of the other nodes of the BMC, whose entries are left out."""
        self._name, self._path, self._neighbours = name, path, neighbours
        self._last_read: int | None = None
        self.forget()

    def forget(self) -> None:
        # The keys of the entries given, oldest first.
        self._given = b""
        # For each member that is only a link, the key of the link and that of its entry.
        self._fetched = b""
        self._last_page: str | None = None
        self._next_full_read = 0
        self._size = 0
        self._is_ordered = True

    async def read(self, get: Get, now: int, clock_offset: float | None) -> list[BmcEvent]:
        remembered = self._given
        given = dict.fromkeys(split_keys(remembered))
        is_due = now >= self._next_full_read
        walk = await self._walk(get, given if self._is_ordered and not is_due else {})
        fetched = await self._fetch_singly(get, walk, given, again=is_due)
        # Nothing is awaited from here on, so a cancelled read changes nothing.
        keys = list(walk.entries)[:: walk.direction or 1]
        new = [walk.entries[key] for key in keys if key not in given]
        events = [self._event(each, now, clock_offset) for each in new if not self._is_a_neighbours(each)]
        if remembered and not self._given:
            return events  # It was told to forget meanwhile.
        if walk.direction and not walk.links:
            # A new entry before an old one shows a log that overwrites in place.
            is_new = [key not in given for key in keys]
            self._is_ordered &= is_new == sorted(is_new) or not walk.is_whole
        self._remember(walk, given, [*fetched.values(), *keys])
        self._fetched = b"".join(link + entry for link, entry in fetched.items())
        self._last_page, self._last_read = walk.last_page, now
        if is_due or walk.is_cut:
            self._next_full_read = now + FULL_READ_SECONDS
        return events

    async def _walk(self, get: Get, given: dict[bytes, None]) -> _Walk:
        """Reads the pages that may hold an entry which is not among those `given`."""
        page = await fetch(get, LogPage, self._path)
        if "members" not in page.model_fields_set and page.count != 0:
            raise BadReply(f"{self._path} lists no entries. Restart the BMC if this lasts.")
        walk = _Walk(direction=direction(page.members), count=page.count)
        walk.add(page)
        is_all_old = not walk.links and all(key in given for key in walk.entries)
        if walk.direction > 0 and is_all_old and page.next_page and (last := await self._resume(get, given)):
            page, walk.last_page, walk.is_whole = last, self._last_page, False
            walk.add(page)
        asked = {self._path, walk.last_page}
        while (path := page.next_page) and path not in asked and page.members:
            if walk.direction < 0 and not walk.links and entry_key(page.members[-1]) in given:
                walk.is_whole = False
                break
            if len(asked) > MAX_PAGES or len(walk.entries) + len(walk.links) >= MAX_ENTRIES:
                walk.is_whole, walk.is_cut = False, True
                break
            asked.add(path)
            try:
                page = await fetch(get, LogPage, path)
            except Missing:
                # A next link may lead past the end, but not into nothing before the end.
                if walk.is_whole and len(walk.entries) + len(walk.links) < (walk.count or 0):
                    raise
                break
            if not walk.add(page):
                break
            walk.last_page = path
        return walk

    async def _resume(self, get: Get, given: dict[bytes, None]) -> LogPage | None:
        """Gives the page that was last before, if it begins with an old entry: all before that are old."""
        try:
            page = await fetch_if_there(get, LogPage, self._last_page)
        except BadReply:
            return None
        return page if page and page.members and entry_key(page.members[0]) in given else None

    async def _fetch_singly(
        self, get: Get, walk: _Walk, given: dict[bytes, None], *, again: bool
    ) -> dict[bytes, bytes]:
        """Adds the entries behind bare links to the walk. Gives the key of each known link's entry."""
        packed = split_keys(self._fetched)
        before = dict(zip(packed[::2], packed[1::2], strict=True))
        links = {key_of(path): path for path in list(walk.links)[:: -walk.direction or -1]}
        known = [link for link in links if link in before]
        fetched: dict[bytes, bytes] = {}

        async def is_new(link: bytes) -> bool:
            entry = await fetch_if_there(get, LogEntry, links[link]) or LogEntry()
            fetched[link] = key = entry_key(entry)
            if has_content(entry):
                walk.entries[key] = entry
            return key not in given

        # Links recur when a log wraps or is cleared. If the entries at both ends are old, so are the rest.
        is_reused = False
        for link in dict.fromkeys(known[:1] + known[-1:]):
            is_reused |= await is_new(link)
        trusted = {} if again or is_reused else {link: before[link] for link in known}
        for link in [each for each in links if each not in fetched and each not in trusted][
            :MAX_SINGLE_ENTRIES
        ]:
            await is_new(link)
        if links:
            walk.direction = direction(list(walk.entries.values()))
        return trusted | fetched

    def _remember(self, walk: _Walk, given: dict[bytes, None], seen: list[bytes]) -> None:
        """Adds keys, and drops those of entries that must have left the log."""
        if walk.is_whole and walk.count is None:
            self._size = max(self._size, len(walk.entries) + len(walk.links))
        else:
            new = sum(key not in given for key in walk.entries)
            self._size = max(
                self._size + (new if walk.count is None else 0), int(walk.count or 0), len(walk.entries)
            )
        for key in seen:
            given.pop(key, None)
            given[key] = None
        # Among bare links, what has left the log is not known until all are fetched.
        keep = self._size * (2 if walk.links else 1) + _SPARE
        self._given = b"".join(list(given)[-min(keep, 2 * MAX_ENTRIES) :])

    def _is_a_neighbours(self, entry: LogEntry) -> bool:
        owner = _OWNER.search(entry.origin or "")
        return owner is not None and owner[1] in self._neighbours

    def _event(self, entry: LogEntry, now: int, clock_offset: float | None) -> BmcEvent:
        time = true_time(entry, clock_offset, now, self._last_read)
        severity = one_of(entry.severity, *HEALTHS)
        return BmcEvent(
            self._name, entry_id(entry), raw_time(entry), time, severity, entry.message, entry.message_id
        )
