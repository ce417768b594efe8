"""Reads each entry of an event log once, with few requests."""

import re
from collections.abc import Sequence

from monster.records.bmcs import BmcEvent
from monster.sources.bmc.errors import BadReply, Get, Missing
from monster.sources.bmc.fields import one_of
from monster.sources.bmc.log_entries import (
    HEALTHS,
    direction,
    ends_with_newest,
    entry_id,
    entry_key,
    raw_time,
    split_keys,
    true_time,
)
from monster.sources.bmc.log_walk import Walk
from monster.sources.bmc.payloads import LogEntry, LogPage
from monster.sources.bmc.resources import MAX_PAGES, fetch

MAX_ENTRIES = 20_000
# So often the whole log is read, in case an entry has appeared where none should.
FULL_READ_SECONDS = 86400
# Entries remembered beyond the size of the log.
_SPARE = 64
_OWNER = re.compile(r"/(?:Systems|Chassis)/([^/#]+)")


class EventLog:
    def __init__(self, name: str, path: str, neighbours: Sequence[str], last_read: int | None) -> None:
        """`neighbours` are the ids of the other nodes of the BMC, whose entries are left out."""
        self._name, self._path, self._neighbours = name, path, neighbours
        # When it was last read to its end. An entry that no read has given was not there then.
        self.last_read = last_read
        # The keys of the entries given, oldest first.
        self._given = b""
        # What is known of the members that are only links.
        self._fetched = b""
        self._last_page: str | None = None
        self._next_full_read = 0
        self._size = 0
        # Whether new entries can only be at one end, so that the pages between need not be read.
        self._is_ordered = False

    async def read(self, get: Get, now: int, clock_offset: float | None) -> list[BmcEvent]:
        given = dict.fromkeys(split_keys(self._given))
        is_due = now >= self._next_full_read
        walk = await self._walk(get, given if self._is_ordered and not is_due else {})
        fetched = await walk.fetch_links(get, self._fetched, given, again=is_due)
        # Nothing is awaited from here on, so a cancelled read changes nothing.
        entries = dict(list(walk.entries.items())[:: walk.direction or 1])
        new = [entry for key, entry in entries.items() if key not in given]
        events = [self._event(each, now, clock_offset) for each in new if not self._is_a_neighbours(each)]
        if walk.is_whole or walk.is_cut:
            self._is_ordered = bool(walk.direction) and ends_with_newest(list(entries.values()))
        self._remember(walk, given, [*walk.linked_keys, *entries])
        self._fetched = fetched
        self._last_page = walk.last_page
        # Bare links are fetched a few at a time, so more old entries may follow these.
        self.last_read = None if walk.is_cut or (walk.links and new) else now
        if is_due or walk.is_cut:
            self._next_full_read = now + FULL_READ_SECONDS
        return events

    async def _walk(self, get: Get, given: dict[bytes, None]) -> Walk:
        """Reads the pages that may hold an entry which is not among those `given`."""
        page = await fetch(get, LogPage, self._path)
        is_listed = "members" in page.model_fields_set
        if not page.members and (page.count or (page.count is None and not is_listed)):
            raise BadReply(f"{self._path} lists no entries: restart the BMC if this lasts")
        walk = Walk(direction=direction(page.members), count=page.count)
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
            page = await fetch(get, LogPage, self._last_page) if self._last_page else None
        except BadReply:
            return None
        return page if page and page.members and entry_key(page.members[0]) in given else None

    def _remember(self, walk: Walk, given: dict[bytes, None], seen: list[bytes]) -> None:
        """Adds keys, and drops those of entries that must have left the log."""
        if walk.count is None and not walk.is_whole:
            self._size += sum(key not in given for key in walk.entries)
        self._size = max(self._size, int(walk.count or 0), len(walk.entries), len(walk.links))
        if walk.is_whole:
            for key in seen:
                given.pop(key, None)
        given |= dict.fromkeys(seen)
        # Among bare links, what has left the log is not known until all are fetched.
        keep = self._size * (2 if walk.links else 1) + _SPARE
        self._given = b"".join(list(given)[-min(keep, 2 * MAX_ENTRIES) :])

    def _is_a_neighbours(self, entry: LogEntry) -> bool:
        owner = _OWNER.search(entry.origin or "")
        return owner is not None and owner[1] in self._neighbours

    def _event(self, entry: LogEntry, now: int, clock_offset: float | None) -> BmcEvent:
        time = true_time(entry, clock_offset, now, self.last_read)
        severity = one_of(entry.severity, *HEALTHS)
        return BmcEvent(
            self._name,
            entry_id(entry),
            raw_time(entry),
            time,
            severity,
            entry.message,
            entry.message_id,
            self.last_read,
        )
