"""The age of an outage in `monster nodes -R`."""

import re

import pytest

from monster.answers import live
from monster.collect.poller import Poller
from monster.store.embedded import embedded_server
from tests.cli.commanding import as_json
from tests.replay import T0, node

PAST = T0 - 10**8
HOUR = 3600


def drained(reason, since, state="IDLE"):
    return node("n1", state=[state, "DRAIN"], reason=reason, reason_changed_at=PAST + since)


@pytest.fixture
def polled(slurm, rig):
    """Stores a poll of each node record, at its seconds after PAST."""
    rig.restart(interval=HOUR)

    def store(records):
        for seconds, record in records.items():
            slurm.show(nodes=[record])
            rig.poll(PAST + seconds)

    return store


@pytest.fixture
def outage(command, db):
    def read(*arguments):
        (row,) = as_json(command, "nodes", "-R", "--database-url", db.url, *arguments)
        return row

    return read


def test_editing_the_reason_keeps_the_age(command, db, polled, outage):
    records = [node("n1"), drained("fan", 1800, "MIXED"), drained("fan", 1800), drained("ticket 7", 9000)]
    polled({HOUR * hour: record for hour, record in enumerate(records)})
    row = outage()
    assert (row["seconds"], row["reason"]) == (9000, "ticket 7")
    assert row["accuracy"] == "exact"
    assert outage("--at", PAST + HOUR)["seconds"] == 1800
    # It cost nothing while it was draining.
    assert re.search(r" 1\.0 +1 +ticket 7", command("nodes", "-R", "--database-url", db.url).out)


def test_a_repair_restarts_the_age(polled, outage):
    polled({0: drained("fan", -600), HOUR: node("n1"), 2 * HOUR: drained("fan", 7000)})
    assert (outage()["seconds"], outage()["accuracy"]) == (200, "exact")
    first = outage("--at", PAST)
    assert (first["seconds"], first["accuracy"]) == (600, "at_least")


def test_an_old_outage_is_followed_back_through_gaps(polled, outage):
    later = {days * 86_400: drained(f"day {days}", days * 86_400 - 5) for days in (10, 300, 400)}
    polled({0: node("n1"), HOUR: drained("fan", 1800), **later})
    assert (outage()["seconds"], outage()["accuracy"]) == (400 * 86_400 - 1800, "estimated")


def test_a_live_command_uses_the_history_at_hand(command, slurm, polled, outage, monkeypatch):
    polled({0: node("n1"), HOUR: drained("fan", 1800)})
    slurm.show(nodes=[drained("ticket 7", HOUR + 100)])
    monkeypatch.setattr(live, "Poller", lambda settings: Poller(settings, lambda: PAST + HOUR + 160))
    assert outage("--slurm-url", slurm.url)["seconds"] == 1960
    for database in ((), ("--database-url", f"host={__file__}.absent")):
        done = command("nodes", "-R", "--slurm-url", slurm.url, *database)
        assert done.status == 0
        assert ">=1m00s" in done.out
        assert ("could not be read" in done.err) == bool(database)


def test_a_live_command_joins_the_embedded_database_but_does_not_start_it(command, slurm, tmp_path):
    sources = ("--slurm-url", slurm.url, "--data-dir", tmp_path)
    with embedded_server(tmp_path, create=True):
        slurm.show(nodes=[drained("fan", 0)])
        assert command("collect", "--once", *sources).status == 0
        slurm.show(nodes=[drained("ticket 7", HOUR)])
        (joined,) = as_json(command, "nodes", "-R", *sources)
    (alone,) = as_json(command, "nodes", "-R", *sources)
    assert (joined["since"], alone["since"]) == ("2023-11-14T22:13:20+00:00", "2023-11-14T23:13:20+00:00")
