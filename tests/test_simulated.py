"""The whole collector on simulated clusters in which every rare event is frequent."""

import pytest

from tests.demo.scenarios import START, eventful
from tests.harness import new_database
from tests.labs import on_both_servers
from tests.simulated import assert_history_is_true, collecting, stored_history

TIMES = range(START, START + 40 * 60, 60)


@on_both_servers
@pytest.mark.parametrize(("seed", "version"), [(1, 42), (2, 40), (3, 38)])
def test_history_is_what_happened(db, seed, version):
    cluster = eventful(seed)
    with collecting(db, cluster, {"api_versions": [version]}) as rig:
        for time in TIMES:
            rig.poll(time)
    assert_history_is_true(db, cluster)
    sizes = "SELECT sum(cpus), sum(memory_mib), sum(gpus) FROM nodes"
    last = (
        "SELECT sum(total) FROM cluster_capacity WHERE time = (SELECT max(time) FROM polls) AND resource = %s"
    )
    assert tuple(db.value(last, resource) for resource in ("cpu", "memory", "gpu")) == db.row(sizes)
    assert (
        db.value(
            "SELECT count(*) FROM cluster_capacity WHERE least(allocated, idle, unallocatable, down) < 0"
        )
        == 0
    )


def test_restarts_and_batches_change_nothing(db, postgresql_url):
    with collecting(db, eventful(4)) as rig:
        for time in TIMES:
            rig.poll(time)
    with new_database(postgresql_url) as other, collecting(other, eventful(4)) as rig:
        for time in TIMES:
            rig.restart()
            rig.poll(time)
        assert stored_history(other) == stored_history(db)
    with new_database(postgresql_url) as other, collecting(other, eventful(4)) as rig:
        snapshots = [rig.poller.poll() for rig.now in TIMES]
        rig.writer.write(*snapshots[:7])
        # Some are written twice.
        rig.writer.write(*snapshots[4:])
        assert stored_history(other) == stored_history(db)
        assert other.value("SELECT count(*) FROM polls") == len(TIMES)
