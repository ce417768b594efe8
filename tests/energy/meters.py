"""Stores readings of a node's power as its BMC's polls would, and asks for its energy."""

from collections import defaultdict
from typing import NamedTuple

from monster.records import BmcPoll, BmcSample, BmcState, Hardware, Sensor
from monster.records.bmcs import digest
from monster.store.bmc_writer import write_bmc_poll
from monster.store.poll_log import LoggedWriter
from tests.harness import moment
from tests.replay import T0

SENSORS = (Sensor("Power", "power", "W", "node"), Sensor("Energy", "energy", "J", "node"))


class Reading(NamedTuple):
    node: str
    time: int
    watts: float | None
    joules: float | None = None
    delay: int = 0
    power_state: str = "On"


def store_readings(session, readings, interval=60, cluster="lab", fresh=False):
    by_time = defaultdict(list)
    for each in readings:
        by_time[each.time].append(each)
    key = digest(SENSORS)
    polls = [
        BmcPoll(
            time=time,
            cluster=cluster,
            address="",
            interval_seconds=interval,
            duration_seconds=0.1,
            states={each.node: BmcState("127.0.0.1") for each in own},
            hardware={each.node: Hardware(power_state=each.power_state) for each in own},
            sensor_sets={key: SENSORS},
            samples=tuple(
                BmcSample(each.node, 0, key, (each.watts, each.joules), each.delay) for each in own
            ),
        )
        for time, own in sorted(by_time.items())
    ]
    LoggedWriter(session, "bmc", write_bmc_poll).write(*polls, fresh=fresh)


def steady(first, last, watts, node="n1", interval=60):
    """Readings from `first` to `last` seconds after T0."""
    return [Reading(node, T0 + time, watts) for time in range(first, last + 1, interval)]


def kwh(db, since, until, node="n1"):
    """A node's measured, job, idle and unknown kWh, and its uncovered seconds."""
    query = "SELECT * FROM energy(%s, %s, 'lab') WHERE node = %s"
    return db.row(query, moment(T0 + since), moment(T0 + until), node)[2:7]
