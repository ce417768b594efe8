"""A wrong password locks no account, and keeps no other BMC unread."""

import asyncio
import base64
import hashlib
import threading

import pytest

from monster.sources.bmc import gate
from tests.bmc.small_bmc import PASSWORD, ROOT, outcome, reply, site  # noqa: F401

# ruff: noqa: F811

both_kinds = pytest.mark.parametrize("authentication", ["session", "basic"])


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(gate, "STAGGER_SECONDS", 0.05)


async def poll(client_of, bmcs):
    """Says of each BMC whether it was read."""
    results = await asyncio.gather(*(outcome(client_of(bmc)) for bmc in bmcs))
    return [isinstance(each, dict) for each in results]


def poll_once(site, **settings):
    return site.run(lambda client_of: poll(client_of, site.bmcs), **settings)


def failures(site):
    return sum(bmc.failed_logins for bmc in site.bmcs)


@both_kinds
def test_a_wrong_password_is_tried_on_three_bmcs_also_across_restarts(site, authentication):
    for _ in range(12):
        site.add()
    for _ in range(4):
        assert not any(poll_once(site, password="wrong", authentication=authentication))
        site.now += 60
    assert (failures(site), max(bmc.failed_logins for bmc in site.bmcs)) == (3, 1)
    site.now += 120
    poll_once(site, password="wrong", authentication=authentication)
    assert (failures(site), max(bmc.failed_logins for bmc in site.bmcs)) == (4, 1)
    assert all(poll_once(site, authentication=authentication))


def test_the_pauses_grow(site, impatient):
    bmc, start, minutes = site.add(password="another"), site.now, []

    async def work(client_of):
        for minute in range(240):
            site.now, before = start + 60 * minute, bmc.failed_logins
            await outcome(client_of(bmc))
            minutes.extend([minute] * (bmc.failed_logins - before))

    site.run(work)
    assert minutes == [0, 15, 45, 105, 225]


def test_a_corrected_password_file_is_tried_at_once(site, tmp_path):
    bmc, file = site.add(), tmp_path / "password"
    file.write_text("wrong")

    async def work(client_of):
        before = await poll(client_of, [bmc])
        file.write_text(PASSWORD)
        return before + await poll(client_of, [bmc])

    assert site.run(work, password=None, password_file=file) == [False, True]


def test_the_data_directory_gives_no_password_away(site):
    site.read(site.add(password="another"))
    files = list((site.folder / "data" / "bmc").iterdir())
    stored = b"".join(each.read_bytes() for each in files)
    secret = PASSWORD.encode()
    for form in (secret, base64.b64encode(secret), hashlib.sha256(secret).hexdigest()[:8].encode()):
        assert form not in stored
    assert {each.stat().st_mode & 0o077 for each in files} == {0}


@both_kinds
def test_a_few_wrong_bmcs_that_come_first_delay_the_fleet_by_minutes(site, authentication):
    wrong = [site.add(password="another") for _ in range(3)]
    right = [site.add() for _ in range(8)]

    async def work(client_of):
        await poll(client_of, wrong)
        assert not any(await poll(client_of, right))
        site.now += 300
        return await poll(client_of, wrong + right)

    assert site.run(work, authentication=authentication) == [False] * 3 + [True] * 8
    # Their own pause ends, and a run from cron comes to them first again.
    site.now += 3600
    assert poll_once(site, authentication=authentication) == [False] * 3 + [True] * 8
    assert failures(site) == 6


@both_kinds
def test_a_rack_of_wrong_bmcs_does_not_stop_those_that_accept(site, authentication):
    right = [site.add() for _ in range(2)]
    wrong = [site.add(password="another") for _ in range(12)]

    async def work(client_of):
        await poll(client_of, right)
        site.now += 60
        await poll(client_of, wrong)
        return await poll(client_of, right)

    assert site.run(work, authentication=authentication) == [True, True]
    assert failures(site) == 3
    assert site.run(lambda client_of: poll(client_of, right), authentication=authentication) == [True, True]


@both_kinds
def test_a_password_that_is_changed_everywhere_is_tried_on_three_bmcs(site, authentication):
    bmcs = [site.add() for _ in range(10)]

    async def work(client_of):
        assert all(await poll(client_of, bmcs))
        for bmc in bmcs:
            bmc.password, bmc.sessions = "new", {}
        for _ in range(3):
            site.now += 60
            assert not any(await poll(client_of, bmcs))

    site.run(work, authentication=authentication)
    assert failures(site) == 3


def test_the_root_which_anyone_may_read_proves_no_password(site):
    bmcs = [site.add() for _ in range(10)]

    async def work(client_of):
        await asyncio.gather(*(outcome(client_of(bmc), ROOT) for bmc in bmcs))
        await poll(client_of, bmcs)

    site.run(work, password="wrong", authentication="basic")
    assert failures(site) == 3


def test_dead_and_hanging_bmcs_do_not_hold_up_the_first_logins(site, impatient, monkeypatch):
    monkeypatch.setattr(gate, "PATIENCE_SECONDS", 0.1)
    dead, hanging, right = ([site.add() for _ in range(4)] for _ in range(3))
    hung, release = [], threading.Event()

    def hang(request):
        if request.method == "POST":
            hung.append(request)
            release.wait(60)

    for each, other in zip(dead, hanging, strict=True):
        each.stop()
        other.intercept = hang

    async def work(client_of):
        first = asyncio.create_task(poll(client_of, dead + hanging))
        while len(hung) < 3:
            await asyncio.sleep(0.01)
        assert all(await poll(client_of, right))
        assert not first.done()
        release.set()
        return await first

    assert site.run(work) == [False] * 4 + [True] * 4


@pytest.mark.parametrize(
    "answer",
    [
        reply(503, {"error": {"code": "Base.1.8.SessionLimitExceeded"}}),
        reply(400, {"MessageId": "IDRAC.1.6.RAC0218"}),
        reply(401, {"Message": "The maximum number of user sessions is reached."}),
    ],
)
def test_a_full_session_table_is_not_a_refused_password(site, answer):
    bmc = site.add()
    bmc.intercept = lambda request: answer if request.method == "POST" else None
    assert "no room for another login" in str(site.read(bmc))
    bmc.intercept = lambda request: None
    assert poll_once(site) == [True]
