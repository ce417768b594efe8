"""Each entry of an event log is given once."""

import asyncio
import random

import pytest

from monster.sources.bmc.errors import BadReply, BmcUnavailable
from tests.bmc.replies import LOG, NOW, ROOT, Node, collection, entry, paged, ref, server, stamp

DAY = 86400


def show(node, entries, size=50, *, as_links=False, counted=True):
    """Makes these the log's entries."""
    replies = {f"{LOG}/{each['Id']}": each for each in entries} if as_links else {}
    members = [ref(path) for path in replies] if as_links else entries
    node.bmc.replies = server() | replies | paged(members, size, counted=counted)


def messages(node, now=NOW):
    return [each.message for each in node.events(now)]


@pytest.mark.parametrize("as_links", [False, True])
@pytest.mark.parametrize("order", ["oldest first", "newest first", "in place"])
@pytest.mark.parametrize("seed", range(12))
def test_a_wrapping_log_gives_each_entry_once(seed, order, as_links):
    rng = random.Random(seed)
    capacity, size = rng.choice([5, 40] if as_links else [5, 40, 300]), rng.choice([1, 4, 7, 50])
    size = max(size, capacity // 50)
    ids = capacity if order == "in place" else rng.choice([capacity, capacity + 9, 10**6])
    # The times of a log that overwrites in place are all that shows it to be one.
    has_wrong_clock = order != "in place" and seed % 2
    node, log, written, number, shown, given = Node(server()), [], 0, 0, set(), []
    for step in range(60):
        if rng.random() < 0.04:
            log, number = [], 0
        for _ in range(rng.choice([0, 0, 1, 2, 9, 31])):
            time = rng.choice([0, NOW * 2]) if has_wrong_clock and rng.random() < 0.1 else NOW - DAY + written
            log = [*log, entry(number % ids + 1, time, Message=f"event {written}")][-capacity:]
            written, number = written + 1, number + 1
        listed = sorted(log, key=lambda each: int(each["Id"])) if order == "in place" else log
        show(node, listed[:: -1 if order == "newest first" else 1], size, as_links=as_links, counted=seed % 3)
        if rng.random() < 0.2:
            node.bmc.replies[rng.choice(list(paged(log, size)))] = BmcUnavailable("unreachable", "gone")
        try:
            given += messages(node, NOW + step * 3000)
        except BmcUnavailable:
            continue
        shown |= {each["Message"] for each in log}
        assert sorted(given) == sorted(shown), step


@pytest.mark.parametrize(("step", "as_links", "requests"), [(-1, False, 1), (1, False, 2), (1, True, 21 + 2)])
def test_a_read_with_nothing_new_takes_few_requests(step, as_links, requests):
    node, given = Node(server()), []
    show(node, [entry(number) for number in range(1024)][::step], as_links=as_links)
    while new := messages(node):
        given += new
    assert sorted(given) == sorted(f"event {number}" for number in range(1024))
    assert node.requests_of(node.events) == requests


def test_an_entry_that_appears_in_the_middle_is_found_within_a_day():
    node, entries = Node(server()), [entry(number) for number in range(200)]
    show(node, entries[:99] + entries[100:])
    node.events()
    show(node, entries)
    assert messages(node, NOW + 60) + messages(node, NOW + DAY) == ["event 99"]


@pytest.mark.parametrize("failure", [BadReply("500"), asyncio.CancelledError(), b"{"])
def test_a_read_that_fails_marks_nothing_as_given(failure):
    node, entries = Node(server()), [entry(number) for number in range(120)]
    show(node, entries)
    node.bmc.replies[f"{LOG}?$skip=100"] = failure
    with pytest.raises((BadReply, asyncio.CancelledError)):
        node.events()
    show(node, entries)
    assert len(node.events()) == 120


def test_a_log_that_is_empty_for_a_moment_is_not_given_again():
    node = Node(server())
    assert len(node.events()) == 2
    show(node, [])
    assert node.events() == []
    node.bmc.replies = server()
    assert node.events() == []


@pytest.mark.parametrize("body", [{}, {"Members": "busy", "Members@odata.count": 5}])
def test_a_reply_without_its_entries_is_no_empty_log(body):
    with pytest.raises(BadReply, match="lists no entries"):
        Node(server() | {LOG: body}).events()


def test_one_broken_entry_does_not_hold_up_the_others():
    node, entries = Node(server()), [entry(number) for number in range(3)]
    show(node, entries, as_links=True)
    node.bmc.replies[f"{LOG}/1"] = BadReply("500")
    assert messages(node) == ["event 0", "event 2"]
    show(node, entries, as_links=True)
    assert messages(node) == ["event 1"]


@pytest.mark.parametrize("target", [LOG, f"{LOG}?again", f"{LOG}?nowhere"])
def test_paging_stops_at_a_repeat_or_past_the_end(target):
    page = {"Members": [entry(1)], "Members@odata.nextLink": f"{ROOT}/{target}"}
    assert messages(Node(server() | {LOG: page, f"{LOG}?again": page})) == ["event 1"]


def test_a_log_of_too_many_pages_is_read_in_turns():
    node = Node(server())
    show(node, [entry(number) for number in range(1250)], size=5)
    given = [messages(node) for _ in range(4)]
    assert max(map(len, given)) <= 505
    assert [each for turn in given for each in turn] == [f"event {number}" for number in range(1250)]


@pytest.mark.parametrize(
    ("clock", "created", "expected"),
    [
        (NOW, stamp(NOW - 50), NOW - 50),
        (NOW - 1, stamp(NOW - 50), NOW - 50),
        (NOW, "2027-01-15T02:00:00-05:00", NOW - 3600),
        (NOW + 3600, stamp(NOW + 3550), NOW - 50),
        (NOW - 1000 * DAY, stamp(NOW - 1001 * DAY), NOW - DAY),
        (NOW, "1970-01-01T00:01:38Z", None),
        (NOW, "2000-01-01T00:00:20Z", None),
        (NOW, "9999-12-31T23:59:59+00:00", None),
        (NOW, stamp(NOW + DAY), None),
        (5000, stamp(4000), None),
        (5000, stamp(NOW - 50), None),
    ],
)
def test_a_time_is_corrected_or_unknown(clock, created, expected):
    node = Node(
        server() | {"Managers/1": {"DateTime": stamp(clock)}, LOG: {"Members": [entry(1, Created=created)]}}
    )
    node.read_manager()
    assert [(each.raw_time, each.time) for each in node.events()] == [(created, expected)]


def test_an_unset_clock_dates_what_appeared_since_the_last_read():
    node = Node(server() | {"Managers/1": {"DateTime": stamp(5000)}})
    node.read_manager()
    node.events()
    show(node, [entry(1, 20), entry(2, 5100)])
    assert [each.time for each in node.events(NOW + 300)] == [None, NOW + 100]


def with_logs(*names):
    paths = [f"Systems/1/LogServices/{name}" for name in names]
    replies = server() | {"Systems/1/LogServices": collection(*paths)}
    return replies | {path: {"Entries": ref(LOG)} for path in paths}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Lclog", "FaultList", "Sel"], {"Sel"}),
        (["Dump", "Lclog"], {"Lclog"}),
        (["Dump", "PostCodes"], set()),
    ],
)
def test_a_huge_log_is_read_only_if_there_is_no_other(names, expected):
    assert {each.log for each in Node(with_logs(*names)).events()} == expected


def test_a_failure_does_not_choose_the_wrong_log():
    node = Node(with_logs("Sel", "Lclog") | {"Systems/1/LogServices/Sel": BadReply("500")})
    with pytest.raises(BadReply):
        node.events()
    node.bmc.replies = with_logs("Sel", "Lclog")
    assert {each.log for each in node.events()} == {"Sel"}
