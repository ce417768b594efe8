import json

import pytest

from monster.records import AccountingRow, Run
from tests import replay
from tests.harness import moment
from tests.report.site import MONDAY

T0, HOUR, DAY = MONDAY, 3600, 86_400


def store_tree(db, places):
    """Each place is an account, its parent, and the times between which that held."""
    insert = (
        "INSERT INTO monster_data.accounts (cluster_id, end_estimated, name, parent, start_time, end_time)"
    )
    for account, parent, since, until in places:
        db.rows(f"{insert} VALUES (1, false, %s, %s, %s, %s)", account, parent, moment(since), moment(until))


@pytest.fixture
def rates(tmp_path):
    def write(text):
        (tmp_path / "rates.toml").write_text(text)
        return "--config", tmp_path / "rates.toml"

    return write


@pytest.fixture
def usage(db, command):
    """Runs `monster usage`, and gives the rows of its JSON."""

    def run(since, until, *flags):
        done = command(
            "usage", "--from", since, "--to", until, *flags, "--format", "json", "--database-url", db.url
        )
        assert done.status == 0, done.err
        run.said = done.err
        return json.loads(done.out)

    return run


def row(job_id, start, end, state="COMPLETED", **fields):
    """Accounting's row for a run of 2 CPUs. Times are seconds after T0."""
    times = {"start_time": T0 + start, "end_time": T0 + end}
    sizes = {"node_list": "n1", "cpus": 2, "memory_mib": 1000}
    return AccountingRow(Run(job_id, T0 - 100, state, polled=False, **times, **sizes, **fields))


def job(job_id, end=None, state="COMPLETED", **fields):
    """The same as slurmctld lists it, from T0 on."""
    ended = {} if end is None else {"job_state": [state], "end_time": T0 + end}
    return replay.job(job_id, submit_time=T0 - 100, start_time=T0, **ended, **fields)


def reservation(since, until, **fields):
    times = {"start_time": T0 + since, "end_time": T0 + until}
    return {"name": "class", "node_list": "n1", "tres": "cpu=8", "accounts": "bio", **times, **fields}
