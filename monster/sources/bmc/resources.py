"""Fetches resources and the members of collections."""

from monster.sources.bmc.errors import BadReply, Get, Missing
from monster.sources.bmc.fields import MAX_NAME, R, parse
from monster.sources.bmc.payloads import Page, Reference

MAX_PAGES = 100
MAX_MEMBERS = 5000
# Asks for a collection's members in full.
EXPAND = "?$expand=."


async def fetch(get: Get, model: type[R], path: str) -> R:
    return parse(model, await get(path), path)


async def fetch_if_there(get: Get, model: type[R], path: str | None) -> R | None:
    """Gives None if there is no link, or it leads nowhere."""
    try:
        return await fetch(get, model, path) if path else None
    except Missing:
        return None


async def members(get: Get, path: str | None) -> list[str]:
    """Lists the links of a collection, each once. A collection that is not there has none."""
    found: dict[str, str] = {}
    for _ in range(MAX_PAGES):
        page = await fetch_if_there(get, Page, path)
        if page is None:
            return list(found.values())
        before = len(found)
        found |= {canonical(each): each for each in paths(page.members)}
        if len(found) > MAX_MEMBERS:
            break
        # Some BMCs give every member and still a next link.
        if len(found) in (before, page.count) or not page.next_page:
            return list(found.values())
        path = page.next_page
    raise BadReply(f"a collection has more than {MAX_MEMBERS} members or {MAX_PAGES} pages: update the BMC")


def paths(references: list[Reference]) -> tuple[str, ...]:
    return tuple(each.path for each in references if each.path)


def canonical(path: str) -> str:
    """Gives the form in which links are compared, as a BMC may write one with and without a last slash."""
    return path.rstrip("/")


def leaf(path: str) -> str:
    """Gives the last part of a link, which is the resource's id."""
    return canonical(path).rpartition("/")[2][:MAX_NAME]
