"""A cluster whose energy can be worked out by hand.

Its BMCs are polled for 12 hours. Slurm's polls have a gap from hour 10 to hour 12.
Rack A has n1 to n3, and rack B has n4 to n6.
n1 draws 500 W, n6's BMC never answers, and the others draw 300 W.
n5 rises to 900 W from hour 10 to 10.5, and falls back from 11.5 to 12, which is 0.9 kWh more.
Job 7 has n1 for 8 hours. Job 8, in partition "short", has n2 until that is down from hour 4 to 6.

So the jobs used 4 and 1.2 kWh, the last two hours' 4.3 are unknown, and 11.8 of all 21.3 were idle.
"""

import contextlib
import math

from msgspec.structs import replace

from monster.records import BmcState
from monster.store.rollups import roll_up
from tests.harness import Rig, moment, new_database
from tests.replay import T0, Replay, job, node, partition
from tests.report.site import NASTY
from tests.sql.test_hardware import R750, bmc_poll, event, write

HOUR, INTERVAL = 3600, 1800
PERIOD = moment(T0), moment(T0 + 12 * HOUR)
HOSTS = """hostname,bmc,rack,purchased,warranty_end
n1,b1,A,2019-03-01,2022-02-28
n2,b2,A,2019-05-01,2024-04-30
n3,b3,A,2024-01-01,2098-12-31
n4,b4,B,2024-01-01,2098-12-31
n5,b5,B,2024-01-01,2098-12-31
n6,b6,B,,
"""


@contextlib.contextmanager
def metered(server_url, folder):
    (hosts := folder / "hosts.csv").write_text(HOSTS)
    with new_database(server_url) as db, Replay() as slurm:
        with contextlib.closing(Rig(db, slurm.url, interval=INTERVAL, hosts=hosts)) as rig:
            for time in (*range(0, 10 * HOUR, INTERVAL), 12 * HOUR):
                slurm.show(**_slurm_state(time))
                rig.poll(T0 + time)
            write(rig, *map(_bmc_poll, range(0, 12 * HOUR + 1, INTERVAL)))
            roll_up(rig.writer.session, "lab", math.inf)
        yield db


def _slurm_state(time):
    def run(job_id, name, hours, state, **fields):
        ended = {"job_state": [state], "end_time": T0 + hours * HOUR} if time >= hours * HOUR else {}
        return job(job_id, {name: 8}, start_time=T0, **fields, **ended)

    fault = {"state": ["DOWN"], "reason": "Not responding"} if 4 * HOUR <= time < 6 * HOUR else {}
    return {
        "jobs": [
            run(7, "n1", 8, "COMPLETED", account=NASTY, partition="batch"),
            run(8, "n2", 4, "NODE_FAIL", account="beta", partition="short"),
        ],
        "nodes": [
            node("n2", cpu_load=0, partitions=["short"], **fault),
            *(node(f"n{number}", cpu_load=0) for number in (1, 3, 4, 5, 6)),
        ],
        "partitions": [partition("batch", "n1,n[3-6]"), partition("short", "n2")],
    }


def _bmc_poll(time):
    watts = {"n1": 500, "n2": 300, "n3": 300, "n4": 300, "n5": 900 if 10 * HOUR < time < 12 * HOUR else 300}
    readings = {name: (each, 20, 62 if name == "n3" else 50, None) for name, each in watts.items()}
    hardware = dict.fromkeys(watts, R750) | {"n4": replace(R750, bios_version="2.0")}
    events = {"n2": (event("DIMM A1 failed", 4 * HOUR - 60),)} if time == 4 * HOUR else None
    poll = bmc_poll(time, hardware, events, readings)
    states = poll.states | {"n6": BmcState("n6", problem="unreachable", error="no answer")}
    return replace(poll, interval_seconds=INTERVAL, states=states)
