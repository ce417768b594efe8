"""Every kind of fault of BMCs, the database and the collector, at random; and the real command's ends."""

import contextlib
import random
import signal
import time
from pathlib import Path

import pytest

from monster.demo.bmc import Machine, SimulatedBmc
from monster.demo.bmc.simulated import PASSWORD, USER
from tests.bmc.fleet import fleets
from tests.faults.conftest import LONG, eventually
from tests.harness import epoch
from tests.replay import T0

POLLS = 600 if LONG else 70
# The last poll comes this much later, when every pause after a refused password has ended.
QUIET_MINUTES = 300
STYLES = ("dell", "hpe", "openbmc")
REPLY_FAULTS = ("dead", "hang", "drop", "garbage", "error", "truncate", "huge")


@contextlib.contextmanager
def changed(thing, **values):
    before = {name: getattr(thing, name) for name in values}
    for name, value in values.items():
        setattr(thing, name, value)
    yield
    for name, value in before.items():
        setattr(thing, name, value)


@contextlib.contextmanager
def rebooted(bmc):
    bmc.reboot()
    yield


@contextlib.contextmanager
def database_down(database):
    database.crash()
    yield
    database.start()


def test_chaos_costs_only_recorded_gaps_and_locks_no_account(server, tmp_path):
    chance = random.Random(2027)
    bmcs = [SimulatedBmc([Machine(number, log_size=60)], style=STYLES[number % 3]) for number in range(9)]
    # The first is left alone.
    victims = bmcs[1:]
    faults = [
        *(lambda bmc, fault=fault: changed(bmc, fault=fault) for fault in REPLY_FAULTS),
        *(
            lambda bmc, fault=fault: changed(bmc, fault=fault, fault_paths=["Chassis"])
            for fault in REPLY_FAULTS
        ),
        lambda bmc: changed(bmc, keep_alive=False, idle_seconds=0.01),
        lambda bmc: changed(bmc, clock_offset=-(10**8)),
        lambda bmc: changed(bmc, password="another", session_seconds=1),
        rebooted,
    ]
    settings = {"timeout": 1.5, "log_interval": 60}
    logged = set()
    with fleets(server, tmp_path) as serve, contextlib.ExitStack() as outage:
        fleet, active = serve(*bmcs), {}
        fleet.start(bmc=settings)
        for minute in range(POLLS):
            fleet.now = T0 + 60 * minute
            for bmc in [bmc for bmc, (until, _) in active.items() if until == minute]:
                active.pop(bmc)[1].close()
            if minute % 3 == 1 and minute < POLLS - 4:
                bmc, fault = (
                    chance.choice([each for each in victims if each not in active]),
                    contextlib.ExitStack(),
                )
                fault.enter_context(faults[minute // 3 % len(faults)](bmc))
                active[bmc] = minute + chance.randint(1, 3), fault
            if minute % 30 == 10:
                outage.enter_context(database_down(server))
            if minute % 30 == 17:
                outage.close()
            if minute % 30 in (13, 25):
                fleet.collector.close()
                fleet.start(bmc=settings)
            for name, machine in fleet.machines.items():
                if chance.random() < 0.3:
                    machine.log(f"event {minute}", "Warning")
                    logged.add((name, f"event {minute}"))
            fleet.tick(60 * minute)
        last = POLLS + QUIET_MINUTES
        assert fleet.tick(60 * last) is None
        fleet.collector.close()

        stored = fleet.readings()
        fleet.assert_readings_are_true()
        assert fleet.sampled("n1") == [*range(0, 60 * POLLS, 60), 60 * last]
        errors = server.rows("SELECT * FROM bmc_states WHERE error IS NOT NULL")
        missing = [(name, T0 + 60 * minute) for name in fleet.machines for minute in range(POLLS)]
        missing = [key for key in missing if key not in stored]
        assert len(missing) >= 10
        for name, second in missing:
            assert any(
                row.node == name and epoch(row.start_time) <= second < epoch(row.end_time) for row in errors
            )
        assert sorted(server.rows("SELECT node, message FROM bmc_events")) == sorted(logged)
        assert [row.error for row in fleet.status().values()] == [None] * len(bmcs)
        assert [bmc.lockouts for bmc in bmcs] == [0] * len(bmcs)
        assert 0 < sum(bmc.failed_logins for bmc in bmcs) <= POLLS // 3 // len(faults) + 1
        assert [bmc.sessions for bmc in bmcs] == [0] * len(bmcs)
        assert PASSWORD not in str(errors)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_command_logs_out_however_it_ends_and_shows_no_secret(
    db, tmp_path, start_collector, monkeypatch, ending
):
    with fleets(db, tmp_path) as serve:
        fleet = serve(bmc := SimulatedBmc(), SimulatedBmc(fault="hang"))
        for name, value in {"USER": USER, "PASSWORD": PASSWORD, "CA_FILE": fleet.served.ca_file}.items():
            monkeypatch.setenv(f"MONSTER_BMC__{name}", str(value))
        process = start_collector(db.url, "--only=bmc", "--cluster=lab", f"--hosts={fleet.hosts}")
        eventually(lambda: len(fleet.sampled("n1")) >= 2)
        children = " ".join(path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/children"))
        (child,) = (Path("/proc", pid) for pid in children.split())
        assert PASSWORD not in (child / "cmdline").read_text()
        assert bmc.sessions == 1
        process.send_signal(ending)
        assert process.wait() == (0 if ending == signal.SIGTERM else -signal.SIGKILL)
        eventually(lambda: bmc.sessions == 0)
        assert PASSWORD not in process.log()
        assert "Traceback" not in process.log()


def test_three_commands_lead_from_a_mapping_to_the_first_reading(db, tmp_path, command, monkeypatch):
    with fleets(db, tmp_path) as serve:
        fleet = serve(quick := SimulatedBmc(), slow := SimulatedBmc(latency=0.1))
        fleet.now = time.time()
        for name, value in {"BMC__USER": USER, "BMC__PASSWORD": PASSWORD, "HOSTS": fleet.hosts}.items():
            monkeypatch.setenv(f"MONSTER_{name}", str(value))
        once = (
            "collect",
            "--only",
            "bmc",
            "--cluster",
            "lab",
            "--once",
            "--interval",
            1,
            "--database-url",
            db.url,
        )
        untrusted = command(*once)
        assert (untrusted.status, "bmc check --trust" in untrusted.err) == (1, True)
        assert not quick.saw_password
        assert command("bmc", "check", "--trust").status == 0
        assert command(*once).status == 0
        assert len(fleet.sampled("n1")) == len(fleet.sampled("n2")) == 1
        assert quick.sessions == slow.sessions == 0
