"""What one read of an event log has seen."""

from dataclasses import dataclass, field
from math import inf
from struct import Struct

from monster.sources.bmc.errors import BadReply, Get
from monster.sources.bmc.fields import seconds
from monster.sources.bmc.log_entries import KEY_SIZE, direction, entry_key, has_content, key_of, raw_time
from monster.sources.bmc.payloads import LogEntry, LogPage
from monster.sources.bmc.resources import fetch_if_there

# The most entries that one read fetches one by one. The rest follow in later reads.
MAX_SINGLE_ENTRIES = 50
# The keys of a link and of its entry, and the time of that.
_LINK = Struct(f"<{KEY_SIZE}s{KEY_SIZE}sd")


@dataclass
class Walk:
    entries: dict[bytes, LogEntry] = field(default_factory=dict)
    # The members that are only links, by the keys of those.
    links: dict[bytes, str] = field(default_factory=dict)
    # The keys of the entries behind them, as far as they are known.
    linked_keys: list[bytes] = field(default_factory=list)
    last_page: str | None = None
    direction: int = 0
    count: float | None = None
    # Whether no page was left out, and whether some were for a limit.
    is_whole: bool = True
    is_cut: bool = False

    def add(self, page: LogPage) -> bool:
        """Takes a page's members, and says whether the page is more than a repeat."""
        before = len(self.entries) + len(self.links)
        for each in page.members:
            if has_content(each):
                self.entries[entry_key(each)] = each
            elif each.path:
                self.links[key_of(each.path)] = each.path
        return len(self.entries) + len(self.links) > before

    async def fetch_links(self, get: Get, packed: bytes, given: dict[bytes, None], *, again: bool) -> bytes:
        """Adds the entries behind the links that may be new, or `again` behind all.

        It gives what is known of the links, packed. `packed` is that of the read before.
        """
        before = {link: (key, time) for link, key, time in _LINK.iter_unpack(packed)}
        old = [link for link in self.links if link in before]
        # Links recur when a log wraps or is cleared. That shows at an end, or at the oldest entry.
        probes = [old[0], old[-1], min(old, key=lambda link: before[link][1])] if old else []
        fetched = await self._fetch(get, list(dict.fromkeys(probes)))
        is_reused = any(entry_key(each) not in given for each in fetched.values() if has_content(each))
        known = {} if again or is_reused else {link: before[link] for link in old}
        wanted = [link for link in self.links if link not in fetched and link not in known]
        # The newest may be at either end.
        if len(wanted) > MAX_SINGLE_ENTRIES:
            wanted = wanted[: MAX_SINGLE_ENTRIES // 2] + wanted[-MAX_SINGLE_ENTRIES // 2 :]
        fetched |= await self._fetch(get, wanted)
        entries = {link: fetched[link] for link in self.links if link in fetched}
        self.entries |= {entry_key(each): each for each in entries.values() if has_content(each)}
        if entries:
            self.direction = direction(list(self.entries.values()))
        known |= {link: (entry_key(each), seconds(raw_time(each)) or inf) for link, each in entries.items()}
        self.linked_keys = [key for key, _ in known.values()]
        return b"".join(_LINK.pack(link, *rest) for link, rest in known.items())

    async def _fetch(self, get: Get, links: list[bytes]) -> dict[bytes, LogEntry]:
        """Leaves an entry that fails for the next read, unless all fail."""
        fetched = {}
        for link in links:
            try:
                fetched[link] = await fetch_if_there(get, LogEntry, self.links[link]) or LogEntry()
            except BadReply:
                if link == links[-1] and not fetched:
                    raise
        return fetched
