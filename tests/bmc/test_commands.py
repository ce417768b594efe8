"""`monster bmc check` and `monster bmc discover`."""

import csv
import json
import signal
import subprocess
import sys
import threading

import pytest

from monster.bmc_tools.address_lists import expand_addresses
from monster.demo.bmc import Machine, SimulatedBmc, serve_bmcs
from monster.errors import SettingsError
from monster.parse.mapping_csv import read_mapping
from monster.records import Alias
from tests.bmc.small_bmc import PASSWORD, ROOT, SYSTEM, link, reply, site  # noqa: F401

# ruff: noqa: F811


@pytest.fixture(autouse=True)
def account(monkeypatch):
    monkeypatch.setenv("MONSTER_BMC__USER", "monster")
    monkeypatch.setenv("MONSTER_BMC__PASSWORD", PASSWORD)


@pytest.fixture
def write_mapping(tmp_path, monkeypatch):
    def write(*rows):
        (tmp_path / "hosts.csv").write_text("\n".join(["hostname,bmc,service_tag", *rows]))
        monkeypatch.setenv("MONSTER_HOSTS", str(tmp_path / "hosts.csv"))

    return write


@pytest.fixture
def fleet(site, write_mapping):
    bmcs = [site.add(tag=f"TAG{number}") for number in range(1, 7)]
    write_mapping(*(f"n{number},{bmc.address},TAG{number}" for number, bmc in enumerate(bmcs, 1)))
    return bmcs


def check(command, *arguments):
    done = command("bmc", "check", "--format", "json", *arguments)
    assert PASSWORD not in done.out + done.err
    return done, {row["node"]: row for row in json.loads(done.out)}


def test_an_untrusted_certificate_is_shown_and_gets_no_request(command, fleet):
    done, rows = check(command)
    assert (done.status, {row["result"] for row in rows.values()}) == (1, {"certificate"})
    assert rows["n1"]["fingerprint"].replace(":", "").lower() == fleet[0].sha256
    assert [bmc.requests for bmc in fleet] == [[]] * 6
    advice, _ = done.err.splitlines()
    assert advice.startswith("n[1-6]: ")
    assert "monster bmc check --trust" in advice
    assert rows["n1"]["fingerprint"] in command("bmc", "check").out


def test_trust_pins_reads_and_logs_out(command, fleet, tmp_path):
    assert check(command, "--trust")[0].status == 0
    done, rows = check(command)
    assert (done.status, done.err) == (0, "")
    shown = [rows["n2"][key] for key in ("result", "model", "service_tag", "watts", "inlet_celsius")]
    assert shown == ["ok", "R750", "TAG2", 252, 21.5]
    assert [(bmc.logins, bmc.sessions) for bmc in fleet] == [(2, {})] * 6
    assert [each.name for each in (tmp_path / "share" / "monster").iterdir()] == ["bmc"]


def test_each_style_of_the_simulator_is_checked(command, tmp_path):
    styles = ["dell", "hpe", "openbmc"]
    bmcs = [SimulatedBmc([Machine(service_tag=f"T{each}")], each, "monster", PASSWORD) for each in styles]
    with serve_bmcs(bmcs) as served:
        (tmp_path / "hosts.csv").write_text(served.hosts_csv(styles))
        done, rows = check(command, "--trust", "--hosts", tmp_path / "hosts.csv")
    assert done.status == 0
    assert [(row["service_tag"], row["watts"] > 0) for row in rows.values()] == [
        (f"T{s}", True) for s in styles
    ]


def test_a_changed_certificate_is_replaced_only_for_a_named_node(command, fleet):
    check(command, "--trust")
    for bmc in fleet[:2]:
        bmc.change_certificate()
        bmc.requests.clear()
    done, rows = check(command, "--trust")
    assert [row["result"] for row in rows.values()] == ["changed certificate"] * 2 + ["ok"] * 4
    assert "--trust NODE" in done.err
    assert fleet[0].requests == []
    done, rows = check(command, "--trust", "n1")
    assert (done.status, list(rows), "Replaced" in done.err) == (0, ["n1"], True)
    assert [row["result"] for row in check(command)[1].values()][:3] == ["ok", "changed certificate", "ok"]


def test_a_refused_password_is_tried_again_only_on_request(command, fleet):
    fleet[0].password = "another"
    for _ in range(2):
        done, rows = check(command, "--trust")
    assert (rows["n1"]["result"], rows["n2"]["result"], fleet[0].failed_logins) == ("login", "ok", 1)
    assert "--retry" in done.err
    fleet[0].password = PASSWORD
    assert check(command, "--retry")[0].status == 0


def test_a_moved_tag_a_dead_bmc_and_a_bad_address_are_each_named(command, site, write_mapping):
    moved, dead = site.add(tag="OTHER1"), site.add()
    dead.stop()
    write_mapping(f"n1,{moved.address},TAG1", f"n2,{dead.address},", f"n3,root:{PASSWORD}@127.0.0.1,")
    assert "OTHER1 (mapped: TAG1)" in command("bmc", "check", "--trust").out
    assert [row["result"] for row in check(command)[1].values()] == ["ok", "unreachable", "mapping"]


def test_only_this_collectors_part_is_checked(command, fleet, monkeypatch):
    monkeypatch.setenv("MONSTER_BMC__NODES", "n[2-3]")
    assert list(check(command, "--trust")[1]) == ["n2", "n3"]
    assert fleet[0].connections == []
    done = command("bmc", "check", "n1")
    assert (done.status, "no BMC is polled for n1" in done.err) == (2, True)


def test_check_says_what_it_lacks(command, monkeypatch):
    assert "--hosts" in command("bmc", "check").err
    monkeypatch.delenv("MONSTER_BMC__PASSWORD")
    assert "no password" in command("bmc", "check").err
    monkeypatch.delenv("MONSTER_BMC__USER")
    assert "MONSTER_BMC__USER" in command("bmc", "check").err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_check_logs_out(site, write_mapping, stop):
    bmc, asked = site.add(), threading.Event()
    write_mapping(f"n1,{bmc.address},")

    def hang():
        asked.set()
        threading.Event().wait(30)
        yield b""

    bmc.intercept = lambda request: hang() if request.path == SYSTEM else None
    with subprocess.Popen(
        [sys.executable, "-m", "monster", "bmc", "check", "--trust"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert asked.wait(60)
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, bmc.logins, bmc.sessions) == (128 + stop, 1, {})


def discover(command, bmcs, *arguments):
    done = command("bmc", "discover", *(bmc.address for bmc in bmcs), "--trust", *arguments)
    return done, read_mapping(done.out.encode(), "the output")


def test_discover_accepts_only_what_is_sure(command, site):
    names = ["CPU-1", "twin", "twin", None, "localhost.localdomain"]
    bmcs = [site.add(hostname=name, tag=f"TAG{number}") for number, name in enumerate(names)]
    spared = site.add()
    done, mapping = discover(command, bmcs)
    assert (done.status, mapping) == (0, {"cpu-1": Alias(bmcs[0].address, bmcs[0].address, "TAG0")})
    assert all(f",{bmc.address}," in done.out for bmc in bmcs)
    assert "2 systems seem to be twin" in done.err
    assert "no usable host name" in done.err
    assert (spared.connections, [bmc.sessions for bmc in bmcs]) == ([], [{}] * 5)


def test_discover_matches_slurms_nodes_where_they_are_known(command, site, monkeypatch):
    nodes = {"n1": "box-1.site.example", "n2": "b.one.example", "n3": "b.two.example", "n4": "c.one.example"}
    monkeypatch.setattr("monster.collect.bmc.targets.stored_hostnames", lambda settings: nodes)
    names = ["box-1", "b", "XCC-7X06", "c.two.example"]
    done, mapping = discover(command, [site.add(hostname=name, tag=f"T{name}") for name in names])
    assert list(mapping) == ["n1"]
    assert "fits 2 nodes" in done.err
    assert done.out.count("not that of a Slurm node") == 2


def test_the_existing_mapping_wins_over_a_host_name(command, site, write_mapping):
    by_address, by_tag = site.add(hostname="wrong", tag="T1"), site.add(hostname="wrong", tag="T2")
    pretender = site.add(hostname="n3", tag="T9")
    write_mapping(f"n1,{by_address.address},", "n2,idrac-2,T2", "n3,idrac-3,")
    _, mapping = discover(command, [by_address, by_tag, pretender])
    assert mapping == {
        "n1": Alias(by_address.address, by_address.address, "T1"),
        "n2": Alias("idrac-2", by_tag.address, "T2"),
    }


def test_discover_gives_each_system_of_a_bmc_its_row(command, site):
    bmc, second = site.add(hostname="n1"), f"{ROOT}/Systems/2"
    bmc.tree[second] = bmc.tree[SYSTEM] | link(second) | {"Id": "2", "HostName": "n2"}
    bmc.tree[f"{ROOT}/Systems"]["Members"].append(link(second))
    _, mapping = discover(command, [bmc])
    assert {node: alias.bmc_system for node, alias in mapping.items()} == {"n1": "1", "n2": "2"}


def test_what_a_bmc_says_stays_text_in_the_mapping(command, site):
    texts = ["=cmd|' /C calc'!A0", "a,b\nn9,127.0.0.9", "x;=1+1", "n[1-9]", "\x1b[2J", "1.2E+10", "#REF!"]
    bmcs = [site.add(hostname=text, tag=text) for text in texts]
    bmcs += [
        site.add(hostname=f"n{number}", tag=text) for number, text in enumerate([*texts, "SAME", "SAME"])
    ]
    done, mapping = discover(command, bmcs)
    assert sorted(mapping) == [f"n{number}" for number in range(9)]
    assert {alias.service_tag for alias in mapping.values()} == {None}
    assert not {cell[:1] for row in csv.reader(done.out.splitlines()) for cell in row} & set("=+-@")
    assert not set(done.out + done.err) & set("\x1b;")


def test_discover_sends_no_password_to_another_kind_of_server(command, site, tmp_path):
    printer = site.add()
    printer.intercept = lambda request: reply(200, b"<html>")
    done = command("bmc", "discover", printer.address, "--trust", "-o", tmp_path / "new.csv")
    assert (done.status, (tmp_path / "new.csv").exists()) == (1, False)
    assert "no Redfish service" in done.err
    assert {each.method for each in printer.requests} == {"GET"}
    assert not any("Authorization" in each.headers for each in printer.requests)


def test_discover_replaces_a_file_only_by_force(command, site, tmp_path):
    bmc, file = site.add(hostname="n1"), tmp_path / "found.csv"
    file.write_text("precious")
    arguments = ["bmc", "discover", bmc.address, "--trust", "-o", file]
    assert (command(*arguments).status, file.read_text(), bmc.connections) == (2, "precious", [])
    assert command(*arguments, "--force").status == 0
    assert command("bmc", "check", "--hosts", file).status == 0


@pytest.mark.parametrize(
    ("text", "addresses"),
    [
        ("127.0.0.[1-2,9]", ["127.0.0.1", "127.0.0.2", "127.0.0.9"]),
        ("127.0.0.0/30:8443", ["127.0.0.1:8443", "127.0.0.2:8443"]),
        ("127.0.0.1:[81-82], 127.0.0.1:81", ["127.0.0.1:81", "127.0.0.1:82"]),
        ("::1 [::1]:[81-82]", ["[::1]", "[::1]:81", "[::1]:82"]),
        ("::1/128,https://localhost/", ["[::1]", "localhost"]),
    ],
)
def test_addresses_are_expanded(text, addresses):
    assert list(map(str, expand_addresses([text]))) == addresses


@pytest.mark.parametrize(
    "text", ["", "127.0.0.0/8", "::/0", "127.0.0.5/24", "127.0.0.[01-02]", "127.0.0.[250-260]", "u:hunter2@x"]
)
def test_too_many_or_unclear_addresses_are_refused(text):
    with pytest.raises(SettingsError, match="addresses") as raised:
        expand_addresses([text])
    assert "hunter2" not in str(raised.value)
