"""Simulated BMCs beside a real collector, both on a clock that the test drives."""

import contextlib
from collections import defaultdict

import pytest

from monster.collect.collector import Collector
from monster.demo.bmc import SimulatedBmc, serve_bmcs
from monster.demo.bmc.simulated import PASSWORD, USER
from monster.demo.bmc.wire import NOT_FOUND
from monster.errors import MonsterError
from monster.settings import Settings
from monster.store.database import Database
from tests.harness import epoch
from tests.replay import T0


class StartingBmc(SimulatedBmc):
    """Answers 404 for the paths that contain one of `lacking`, as a BMC does while its services start."""

    lacking = ()

    def answer(self, request):
        return NOT_FOUND if any(part in request.path for part in self.lacking) else super().answer(request)


class Fleet:
    """Names the machines n1, n2 and so on. Without a Slurm URL, its collectors are as with --only bmc."""

    def __init__(self, db, bmcs, folder, stack):
        self.db, self.bmcs, self.folder, self.now = db, bmcs, folder, T0
        self._stack = stack
        machines = [machine for bmc in bmcs for machine in bmc.machines]
        self.machines = {f"n{number}": machine for number, machine in enumerate(machines, 1)}
        self.served = stack.enter_context(serve_bmcs(bmcs, clock=lambda: self.now))
        self.hosts = folder / "hosts.csv"
        self.hosts.write_text(self.served.hosts_csv(self.machines))
        self.collector = None

    def start(self, name="one", slurm_url=None, bmc=None, **settings):
        """Starts a collector, which becomes the one that `tick` drives by default."""
        access = {"user": USER, "password": PASSWORD, "ca_file": self.served.ca_file, **(bmc or {})}
        settings = {"cluster": "lab", "hosts": self.hosts, "data_dir": self.folder / name, **settings}
        self.settings = Settings(bmc=access, slurm={"url": slurm_url}, **settings)
        self.collector = Collector(self.settings, lambda: self.now, only=None if slurm_url else "bmc")
        self._stack.callback(self.collector.close)
        self.collector.attach(Database(self.db.url))
        return self.collector

    def tick(self, seconds, collector=None, source="bmc"):
        """Takes one turn of the schedule, so many seconds after T0, and gives the error, if any."""
        self.now = T0 + seconds
        try:
            (collector or self.collector).tick(source)
        except MonsterError as error:
            return str(error)
        return None

    def status(self):
        return {row.node: row for row in self.db.rows("SELECT * FROM bmc_status")}

    def sampled(self, node):
        """Gives the seconds after T0 at which a node has polled readings."""
        times = "SELECT DISTINCT time FROM bmc_readings WHERE node = %s AND NOT pushed ORDER BY 1"
        return [epoch(time) - T0 for time in self.db.column(times, node)]

    def readings(self):
        """Gives the polled readings by node and time, and then by sensor."""
        found = defaultdict(dict)
        for row in self.db.rows("SELECT * FROM bmc_readings WHERE NOT pushed"):
            # A sensor that is a resource of its own goes by its id.
            sample, sensor = found[row.node, epoch(row.time)], row.sensor.replace("_", " ")
            assert sensor not in sample
            sample[sensor] = row.value
        return found

    def assert_readings_are_true(self):
        for (name, time), values in self.readings().items():
            truth = self.machines[name].readings(time)
            assert values == {sensor: truth[sensor] for sensor in values}


@contextlib.contextmanager
def fleets(db, folder):
    """Gives a function that serves some BMCs and returns their Fleet."""
    with contextlib.ExitStack() as stack:
        yield lambda *bmcs: Fleet(db, bmcs, folder, stack)


@pytest.fixture
def serve(db, tmp_path):
    with fleets(db, tmp_path) as serve:
        yield serve
