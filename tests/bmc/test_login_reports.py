"""Other collectors' bug reports about logins."""

import pytest

from tests.bmc.small_bmc import ROOT, SESSIONS, SYSTEM, outcome, reply, site  # noqa: F401

# ruff: noqa: F811


def test_errors_do_not_pile_up_logins(site):
    """https://github.com/bb-Ricardo/check_redfish/pull/198"""
    bmc = site.add()
    faults = [reply(500), b"", b"", reply(401), reply(503), None, reply(401), None, reply(404)]
    bmc.intercept = lambda request: faults.pop(0) if faults and request.path == SYSTEM else None

    async def work(client_of):
        return [await outcome(client_of(bmc)) for _ in range(10)]

    assert site.run(work)[-1] == bmc.tree[SYSTEM]
    assert (bmc.logins, bmc.most_sessions, bmc.sessions) == (3, 1, {})


@pytest.mark.parametrize("body", [b"zz\r\nnot a chunk", b"40\r\ncut off", b""])
def test_a_forgotten_token_earns_one_login_although_the_401_is_broken(site, body):
    """https://github.com/bb-Ricardo/check_redfish/issues/90"""
    bmc = site.add()
    broken = [b"HTTP/1.1 401 Unauthorized\r\nTransfer-Encoding: chunked\r\n\r\n" + body]

    async def work(client_of):
        await outcome(client_of(bmc))
        (token,) = bmc.sessions
        bmc.sessions.clear()
        bmc.intercept = lambda request: broken if request.headers.get("X-Auth-Token") == token else None
        return await outcome(client_of(bmc))

    assert site.run(work) == bmc.tree[SYSTEM]
    assert bmc.logins == 2


def test_the_old_login_path_is_tried_after_the_roots_link(site):
    """https://github.com/mrlhansen/idrac_exporter/pull/137"""
    bmc = site.add()
    bmc.login_path = f"{ROOT}/Sessions"
    assert site.read(bmc) == bmc.tree[SYSTEM]
    assert [each.path for each in bmc.requests if each.method == "POST"] == [SESSIONS, f"{ROOT}/Sessions"]
    assert (bmc.logins, bmc.sessions) == (1, {})


@pytest.mark.parametrize("authentication", ["session", "basic"])
def test_a_bad_login_is_made_once_and_followed_by_a_long_pause(site, authentication):
    """https://github.com/DMTF/Redfish-Protocol-Validator/issues/12"""
    bmc = site.add(password="another")

    async def work(client_of):
        for _ in range(14):
            for _ in range(3):
                assert (await outcome(client_of(bmc))).problem == "login"
            site.now += 60

    site.run(work, authentication=authentication)
    assert bmc.failed_logins == 1
