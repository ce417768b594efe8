"""Certificates, logins, links, limits and streams."""

import asyncio
import gzip
import itertools
import json
import ssl
import threading
import traceback

import pytest

from monster.errors import SettingsError
from monster.sources.bmc import stream, trust
from monster.sources.bmc.addresses import parse_address
from monster.sources.bmc.errors import BadReply, BmcError, Missing
from tests.bmc.small_bmc import CA, CHASSIS, PASSWORD, ROOT, SYSTEM, link, outcome, reply, site  # noqa: F401

# ruff: noqa: F811


def on(path, answer):
    return lambda request: answer if request.path == path else None


def pin(site, bmc):
    file = site.folder / "data" / "bmc" / "pins"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{bmc.address} {bmc.sha256}\n")
    return file


def test_requests_share_one_connection_and_one_login(site, monkeypatch):
    bmc, proxy = site.add(), site.add()
    monkeypatch.setenv("HTTPS_PROXY", f"https://{proxy.address}")
    bmc.intercept = on(CHASSIS, reply(200, {}, Set_Cookie="a=b"))

    async def work(client_of):
        return await asyncio.gather(*(outcome(client_of(bmc), path) for path in [CHASSIS, SYSTEM] * 4))

    assert site.run(work) == [{}, bmc.tree[SYSTEM]] * 4
    assert (len(bmc.connections), bmc.logins, bmc.sessions, proxy.connections) == (1, 1, {}, [])
    assert [each.method for each in bmc.requests] == ["GET", "POST", *["GET"] * 8, "DELETE"]
    assert not {name for each in bmc.requests for name in each.headers} & {"Cookie", "OData-Version"}


@pytest.mark.parametrize("authentication", ["session", "basic"])
@pytest.mark.parametrize(("name", "settings"), [("127.0.0.1", {"ca_file": None}), ("other.test", {})])
def test_an_unverified_certificate_gets_no_request(site, authentication, name, settings):
    bmc = site.add(name=name)
    error = site.read(bmc, authentication=authentication, **settings)
    assert (error.problem, "--trust" in str(error), bmc.requests) == ("certificate", True, [])
    assert site.read(bmc, verify=False) == bmc.tree[SYSTEM]


def test_a_certificate_may_be_for_the_bmcs_name(site):
    bmc = site.add(name="idrac-1.test")
    assert site.run(lambda client_of: outcome(client_of(bmc, "idrac-1.test"))) == bmc.tree[SYSTEM]


def test_the_pin_is_checked_on_every_connection_and_can_be_renewed(site):
    bmc = site.add()
    pin(site, bmc)

    async def work(client_of):
        for _ in range(5):
            assert await outcome(client_of(bmc)) == bmc.tree[SYSTEM]
            bmc.drop_connections()
        bmc.change_certificate()
        bmc.requests.clear()
        assert ((await outcome(client_of(bmc))).problem, bmc.requests) == ("changed certificate", [])
        file = pin(site, bmc)
        site.connections.refresh()
        assert await outcome(client_of(bmc)) == bmc.tree[SYSTEM]
        file.unlink()
        site.connections.refresh()
        assert (await outcome(client_of(bmc))).problem == "certificate"

    site.run(work, ca_file=None)


def test_a_pinned_bmc_may_get_a_certificate_from_the_sites_ca(site):
    bmc = site.add()
    pin(site, bmc)
    bmc.change_certificate()
    assert site.read(bmc) == bmc.tree[SYSTEM]


def test_a_damaged_pins_file_is_named_with_its_line(site):
    bmc = site.add()
    pin(site, bmc).write_text("# pins\nnonsense\n")
    with pytest.raises(SettingsError, match="line 2 of"):
        site.read(bmc)


def test_old_ciphers_need_old_tls(site):
    bmc = site.add()
    bmc.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    CA.issue_cert("127.0.0.1").configure_cert(bmc.context)
    bmc.context.maximum_version = ssl.TLSVersion.TLSv1_2
    bmc.context.set_ciphers("ECDHE-ECDSA-AES128-SHA")
    assert "old_tls" in str(site.read(bmc))
    assert site.read(bmc, old_tls=True) == bmc.tree[SYSTEM]


def test_dropped_connections_cost_no_reading_and_few_handshakes(site):
    bmc = site.add()

    async def work(client_of):
        for _ in range(trust.MAX_RESUMPTIONS + 2):
            assert await outcome(client_of(bmc)) == bmc.tree[SYSTEM]
            bmc.drop_connections()

    site.run(work)
    assert (bmc.logins, bmc.sessions, len(bmc.connections), bmc.resumed) == (1, {}, 13, 9)


@pytest.mark.parametrize("status", [204, 404, 405, 501])
def test_a_server_without_logins_gets_basic(site, status):
    bmc = site.add()
    bmc.intercept = lambda request: reply(status) if request.method == "POST" else None
    assert site.read(bmc) == bmc.tree[SYSTEM]
    assert bmc.requests[-1].headers["Authorization"].startswith("Basic ")


def test_a_bmc_that_refuses_its_own_tokens_causes_no_login_loop(site):
    bmc = site.add()
    bmc.intercept = on(SYSTEM, reply(401))

    async def work(client_of):
        for _ in range(10):
            assert (await outcome(client_of(bmc))).problem == "login"
            site.now += 60

    site.run(work)
    assert (bmc.logins, bmc.sessions) == (1, {})


def test_one_barred_resource_costs_only_itself(site):
    bmc = site.add()
    bmc.intercept = on(CHASSIS, reply(401))

    async def work(client_of):
        for _ in range(4):
            assert await outcome(client_of(bmc)) == bmc.tree[SYSTEM]
            assert isinstance(await outcome(client_of(bmc), CHASSIS), BadReply)

    site.run(work)
    assert (bmc.logins, bmc.most_sessions) == (2, 1)


@pytest.mark.parametrize("goes_on", [True, False])
def test_a_login_that_is_cut_off_is_still_used_or_deleted(site, goes_on):
    bmc, posted, release = site.add(), threading.Event(), threading.Event()

    def delay(request):
        if request.method == "POST":
            posted.set()
            release.wait(60)

    bmc.intercept = delay

    async def work(client_of):
        reading = asyncio.create_task(outcome(client_of(bmc)))
        await asyncio.to_thread(posted.wait, 60)
        reading.cancel()
        await asyncio.wait([reading])
        release.set()
        if goes_on:
            assert await outcome(client_of(bmc)) == bmc.tree[SYSTEM]

    site.run(work)
    assert (bmc.logins, bmc.sessions) == (1, {})


def test_a_logout_that_is_cut_off_is_made_before_the_next_login(site):
    bmc = site.add()

    async def work(client_of):
        await outcome(client_of(bmc))
        bmc.intercept = lambda request: b""
        await client_of(bmc).close()
        assert len(bmc.sessions) == 1
        bmc.intercept = lambda request: None
        await outcome(client_of(bmc))

    site.run(work)
    assert (bmc.logins, bmc.most_sessions, bmc.sessions) == (2, 1, {})


def test_logins_whose_answers_are_lost_do_not_fill_the_table(site):
    bmc = site.add()
    bmc.intercept = lambda request: bmc.answer(request)[:0] if request.method == "POST" else None

    async def work(client_of):
        for _ in range(5):
            await outcome(client_of(bmc))
            site.now += 60

    site.run(work)
    assert bmc.logins == 2


def test_a_bmc_cannot_have_anything_else_posted_or_deleted(site):
    bmc = site.add()
    bmc.tree[ROOT]["Links"]["Sessions"] = link(f"{SYSTEM}/Actions/ComputerSystem.Reset")
    login = reply(201, link(f"{ROOT}/Sessions/../AccountService"), X_Auth_Token="t" * 9, Location=SYSTEM)
    bmc.intercept = lambda request: login if request.method == "POST" else None
    site.read(bmc)
    changes = [(each.method, each.path) for each in bmc.requests if each.method != "GET"]
    assert changes == [("POST", f"{ROOT}/SessionService/Sessions")]


@pytest.mark.parametrize(
    "where", ["https://{other}/x", "//{other}/x", "http://{own}/x", "https://{own}@{other}/x", "https://[/x"]
)
def test_nothing_leads_to_another_server(site, where):
    bmc, other = site.add(), site.add()
    where = where.format(own=bmc.address, other=other.address)
    assert isinstance(site.read(bmc, where), Missing)
    bmc.intercept = on(SYSTEM, reply(307, Location=where))
    assert isinstance(site.read(bmc), Missing)
    bmc.intercept = lambda request: reply(307, Location=where) if request.method == "POST" else None
    assert isinstance(site.read(bmc), Missing)
    bmc.intercept = lambda request: None
    bmc.tree[ROOT]["Links"]["Sessions"] = link(f"{where}/Sessions")
    assert site.read(bmc) == bmc.tree[SYSTEM]
    assert other.connections == []


def test_redirects_on_the_bmc_are_followed_a_few_times(site):
    bmc = site.add()
    for where in (SYSTEM, f"https://{bmc.address}{SYSTEM}", "1"):
        bmc.intercept = on(f"{ROOT}/Systems/old", reply(308, Location=where))
        assert site.read(bmc, f"{ROOT}/Systems/old") == bmc.tree[SYSTEM]
    bmc.intercept = on(SYSTEM, reply(302, Location=SYSTEM))
    assert "more than 3 times" in str(site.read(bmc))


def test_a_link_cannot_add_to_the_request(site):
    bmc = site.add()
    assert isinstance(site.read(bmc, f"/x HTTP/1.1\r\n\r\nPATCH {SYSTEM}\u00e9"), Missing)
    assert [each.method for each in bmc.requests] == ["GET", "POST", "GET", "DELETE"]


@pytest.mark.parametrize(
    ("text", "address"),
    [
        (" HTTPS://Idrac-1.Test/ ", ("idrac-1.test", 443)),
        ("127.0.0.1:8443", ("127.0.0.1", 8443)),
        ("0::1", ("::1", 443)),
        ("[::1]:8443", ("::1", 8443)),
    ],
)
def test_addresses_are_read(text, address):
    assert parse_address(text) == address


@pytest.mark.parametrize(
    "text",
    ["", "u:hunter2@a", "a/b", "http://a", "a:0", "a:70000", "a?x", "a\r\nb", "a b", "127.1", "0177.0.0.1"],
)
def test_other_addresses_are_refused(text):
    with pytest.raises(BmcError, match="HOST:PORT") as raised:
        parse_address(text)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (lambda: itertools.chain([b"HTTP/1.1 200 OK\r\n\r\n"], itertools.repeat(b" " * 2**16)), "8 MiB"),
        (lambda: reply(200, gzip.compress(b" " * 2**24), Content_Encoding="gzip"), "8 MiB"),
        (lambda: reply(200, b"{}", Content_Encoding="gzip"), "decompressed"),
        (lambda: itertools.chain([b"HTTP/1.1 200 OK\r\n"], itertools.repeat(b"A: b\r\n" * 99)), "not valid"),
        (lambda: f"{PASSWORD}\r\n\r\n".encode(), "not valid HTTP"),
        (lambda: [reply(200, b"{" * 99)[:-9]], "closed the connection"),
        (lambda: b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", "not valid HTTP"),
        (lambda: itertools.chain([b"HTTP/1.1 200 OK\r\nA: "], itertools.repeat(b"b" * 999)), "not valid"),
        (lambda: reply(500, {"echo": PASSWORD}), "HTTP 500"),
    ],
)
def test_a_bad_reply_costs_only_itself(site, answer, complaint):
    bmc = site.add()
    bmc.intercept = lambda request: answer() if request.path == CHASSIS else None

    async def work(client_of):
        return await outcome(client_of(bmc), CHASSIS), await outcome(client_of(bmc))

    error, after = site.run(work)
    assert (complaint in str(error), after) == (True, bmc.tree[SYSTEM]), error
    assert PASSWORD not in "".join(traceback.format_exception(error)) + repr(error)


def test_large_compressed_and_unframed_replies_are_read(site):
    bmc, large = site.add(), {"text": "x" * 3_000_000}
    body = json.dumps(large).encode()
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (
        len(body),
        body,
    )
    packed = reply(200, gzip.compress(body), Content_Encoding="gzip")
    for answer in (reply(200, large), chunked, packed, [b"HTTP/1.0 200 OK\r\n\r\n", body]):
        bmc.intercept = on(SYSTEM, answer)
        assert site.read(bmc) == large


def trickle(*parts):
    yield from parts
    threading.Event().wait(10)


def test_a_reply_that_stalls_times_out(site):
    bmc = site.add()

    async def work(client_of):
        await outcome(client_of(bmc))
        bmc.intercept = on(SYSTEM, trickle(reply(200, b"{}")[:-1]))
        return await outcome(client_of(bmc))

    assert "no reply within 1 s" in str(site.run(work, timeout=1))


@pytest.mark.parametrize("password", [PASSWORD, 'p\u00e4ss"w/ord', "Systems"])
def test_an_echoed_secret_is_taken_out(site, password):
    bmc = site.add(password=password)

    def echo(request):
        said = f"{password} {request.headers.get('X-Auth-Token')}"
        return reply(200, {"Systems": link(SYSTEM), "Model": said}) if request.path == CHASSIS else None

    bmc.intercept = echo
    assert site.read(bmc, CHASSIS, password=password) == {"Systems": link(SYSTEM), "Model": "*** ***"}
    assert password not in str(site.read(bmc, f"/{password}", password=password))


STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"


@pytest.mark.parametrize(
    ("answer", "events", "complaint"),
    [
        (
            lambda: [
                STREAM_HEAD,
                b": hi\n\nid: 1\r\ndata: a\r",
                b"\ndata:b\r\n\r\nda",
                b"ta: c\n\ndata: cut",
            ],
            [None, b"a\nb", b"c"],
            "ended",
        ),
        (lambda: trickle(STREAM_HEAD), [None], "silent"),
        (lambda: itertools.chain([STREAM_HEAD], itertools.repeat(b"x" * 2**16)), [None], "8 MiB"),
        (lambda: reply(403), [], "licence"),
    ],
)
def test_a_stream_has_its_own_connection_and_ends_with_its_reason(
    site, monkeypatch, answer, events, complaint
):
    monkeypatch.setattr(stream, "SILENCE_SECONDS", 0.2 if complaint == "silent" else 60)
    bmc, seen = site.add(), []
    bmc.intercept = on("/sse", answer())

    async def listen(client):
        async for event in client.stream("/sse"):
            seen.append(event)
            assert await outcome(client) == bmc.tree[SYSTEM]

    with pytest.raises(BmcError, match=complaint):
        site.run(lambda client_of: listen(client_of(bmc)))
    assert (seen, len(bmc.connections), bmc.logins, bmc.sessions) == (events, 2, 1, {})
