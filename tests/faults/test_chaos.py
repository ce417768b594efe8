"""Every kind of fault, at random, against one collector; and a long run without any."""

import contextlib
import os
import random
import time
from collections import Counter
from http import HTTPStatus
from pathlib import Path

from msgspec import structs

from monster.demo.cluster import Cluster
from monster.demo.replies import ErrorReply
from monster.demo.server import serve
from tests.demo.scenarios import START
from tests.faults.conftest import LONG, collector_backends, wait_until_gone
from tests.faults.driven import FULL_REPLIES, DrivenProcess, small_cluster
from tests.harness import epoch, new_database
from tests.replay import recorded_error
from tests.simulated import collecting, stored_history

POLLS, FAULTS = (1000, 110) if LONG else (72, 13)


class Chaos:
    """Each fault is a context that lasts some polls. `blind` are the polls that one may have cost."""

    def __init__(self, server, slurm, folder, chance):
        self.server, self.slurm, self.folder, self.chance = server, slurm, folder, chance
        self.hosts, self.blind, self.now = folder / "hosts.csv", set(), START
        self.hosts.write_text("hostname,bmc\ncpu01,bmc01\n")
        self.collector = self._start()

    def _start(self):
        settings = {"data_dir": self.folder, "hosts": self.hosts, "cluster": "demo"}
        return DrivenProcess(database_url=self.server.url, url=self.slurm.url, **settings)

    @contextlib.contextmanager
    def _slurm_answers(self, answer, suffix=""):
        honest = self.slurm.answer
        self.slurm.answer = lambda path: answer(honest(path)) if path.endswith(suffix) else honest(path)
        first = self.now
        yield
        self.slurm.answer = honest
        # Backing off may take three polls more.
        self.blind.update(range(first, self.now + 240, 60))

    def _error(self, status, body, suffix=""):
        def fail(_):
            raise ErrorReply(HTTPStatus(status), body)

        return self._slurm_answers(fail, suffix)

    def controller_down(self):
        return self._error(*recorded_error("24.11.5", "slurmctld_stopped_nodes"))

    def token_refused(self):
        return self._error(*recorded_error("24.11.5", "expired_token_jobs"))

    def nothing_changed(self):
        return self._error(*recorded_error("24.11.5", "no_change_jobs"), "/jobs")

    def proxy_page(self):
        return self._error(200, b"<html>Sign in</html>")

    def truncated(self):
        return self._slurm_answers(lambda body: body[: len(body) // 2], "/jobs")

    @contextlib.contextmanager
    def slow(self):
        self.collector.hurried = "jobs"
        with self._slurm_answers(lambda body: time.sleep(2) or body, "/jobs"):
            yield
        self.collector.hurried = None

    @contextlib.contextmanager
    def database_down(self):
        self.server.crash()
        yield
        self.server.start()

    @contextlib.contextmanager
    def connection_cut(self):
        for backend in collector_backends(self.server):
            self.server.rows("SELECT pg_terminate_backend(%s, 60000)", backend)
        yield

    def _kill(self):
        self.collector.begin(self.now)
        time.sleep(self.chance.uniform(0, 0.08))
        self.collector.kill()

    @contextlib.contextmanager
    def killed(self):
        self._kill()
        wait_until_gone(self.server)
        self.collector = self._start()
        yield

    @contextlib.contextmanager
    def killed_while_the_database_is_down(self):
        with self.database_down():
            self._kill()
            self.collector = self._start()
            yield

    @contextlib.contextmanager
    def upgraded(self):
        self.slurm.api_versions = [41] if 42 in self.slurm.api_versions else [42]
        yield

    @contextlib.contextmanager
    def broken_mapping(self):
        good = self.hosts.read_text()
        self.hosts.write_text(good + "cpu01,another\n")
        yield
        self.hosts.write_text(good)

    @contextlib.contextmanager
    def clock_stepped_back(self):
        if self.now > START:
            self.collector.tick(START + 1)
        yield


KINDS = [name for name in vars(Chaos) if not name.startswith("_")]


def collect_cleanly(db, hosts, polls):
    """`polls` says, by time, whether to keep the jobs."""
    with collecting(db, small_cluster(21), slurm=FULL_REPLIES, hosts=hosts) as rig:
        for rig.now, with_jobs in polls.items():
            snapshot = rig.poller.poll()
            rig.writer.write(snapshot if with_jobs else structs.replace(snapshot, jobs=None))


def test_chaos_costs_only_recorded_gaps(server, db, postgresql_url, tmp_path):
    chance, times = random.Random(2027), range(START, START + 60 * POLLS, 60)
    kinds = [KINDS[number % len(KINDS)] for number in range(FAULTS)]
    chance.shuffle(kinds)
    plan = dict(zip(chance.sample(times[4:-8:4], FAULTS), kinds, strict=True))
    with (
        serve(small_cluster(21), clock=lambda: chaos.now) as slurm,
        contextlib.ExitStack() as fault,
    ):
        chaos, until = Chaos(server, slurm, tmp_path, chance), 0
        for chaos.now in times:
            if chaos.now == until:
                fault.close()
            if kind := plan.get(chaos.now):
                fault.enter_context(getattr(chaos, kind)())
                until = chaos.now + 60 * chance.randint(1, 4)
            chaos.collector.tick(chaos.now)
        chaos.collector.kill()

    polls = {epoch(row.time): row for row in server.rows("SELECT * FROM polls ORDER BY time")}
    assert list(polls) == list(times)
    failed = {time for time, row in polls.items() if not row.ok}
    assert set() < failed <= chaos.blind
    gaps = [
        range(epoch(row.start_time), epoch(row.end_time), 60) for row in server.rows("SELECT * FROM gaps")
    ]
    assert {time for gap in gaps for time in gap} == failed

    # Exactly the history of a collector that had no fault, but did not look during the gaps.
    collect_cleanly(db, chaos.hosts, {time: row.saw_jobs for time, row in polls.items() if row.saw_nodes})
    ours, theirs = stored_history(server), stored_history(db)
    for view in ("jobs", "allocations", "node_states", "node_samples"):
        assert ours[view] == theirs[view], view

    # And against one that saw everything, whatever is not marked as an estimate is the same.
    with new_database(postgresql_url) as whole:
        collect_cleanly(whole, chaos.hosts, dict.fromkeys(times, True))
        query = "SELECT job_id, submit_time, state, start_time, end_time, cpus FROM jobs WHERE NOT estimated"
        exact, true = Counter(server.rows(query)), Counter(whole.rows(query))
        assert exact - true == Counter()
        for lost in true - exact:
            assert any(gap.start - 60 <= epoch(lost.end_time) <= gap.stop for gap in gaps)


def test_memory_and_open_files_stay_flat(server, tmp_path, record_property):
    polls, now = 10_000 if LONG else 240, START
    cluster = Cluster(3, start=START, nodes=12, jobs=40, record=False)
    with serve(cluster, clock=lambda: now) as slurm:
        collector = DrivenProcess(database_url=server.url, url=slurm.url, data_dir=tmp_path)
        process, readings = Path(f"/proc/{collector.process.pid}"), []
        for number, now in enumerate(range(START, START + 60 * polls, 60), 1):
            assert collector.tick(now) is None
            if number in (polls // 3, polls):
                pages = int((process / "statm").read_text().split()[1])
                readings.append(
                    (pages * os.sysconf("SC_PAGESIZE") / 2**20, len(list((process / "fd").iterdir())))
                )
        collector.kill()
    (early_mib, early_files), (late_mib, late_files) = readings
    record_property("MiB and open files", readings)
    # The parsers' caches are bounded, but take some days to fill.
    assert late_mib < early_mib + 4
    assert late_files <= early_files + 2
