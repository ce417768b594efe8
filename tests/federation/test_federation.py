"""slurmrestd gives no job of a federation by its id, and lists a job on each cluster that may run it."""

import contextlib
import json
import tarfile
import time

import pytest

from tests.federation.record import ARCHIVE, CONFIGURATIONS, advance, squeue
from tests.harness import Rig, epoch, monster
from tests.labs import SlurmLab

pytestmark = pytest.mark.usefixtures("always_by_id")


def assert_equals_squeue(db, cluster, text):
    listed = {int(job_id): state for job_id, state in map(str.split, text.splitlines())}
    stored = dict(db.rows("SELECT job_id, state FROM jobs WHERE cluster = %s", cluster))
    assert {job_id: stored.get(job_id) for job_id in listed} == listed
    waiting = db.value(
        "SELECT sum(jobs) FROM cluster_queue WHERE cluster = %s AND state = 'PENDING' "
        "AND time = (SELECT last_poll_time FROM clusters WHERE cluster = %s)",
        cluster,
        cluster,
    )
    assert (waiting or 0) == list(listed.values()).count("PENDING")


@pytest.mark.parametrize("cluster", CONFIGURATIONS)
def test_the_recorded_federation_equals_squeue(db, slurm, rig, cluster):
    with tarfile.open(ARCHIVE) as archive:
        files = {tuple(each.name.split("/")): archive.extractfile(each).read() for each in archive}
    for moment in "ab":
        own = {name[2:]: content for name, content in files.items() if name[:2] == (cluster, moment)}
        truth = own.pop(("truth", "squeue")).decode()
        for (status, path), content in own.items():
            slurm[path.replace("+", "/")] = int(status), content
        assert {status for status, path in own if path.startswith("job+")} == {"404"}
        now = json.loads(own["200", "diag"])["statistics"]["req_time"]["number"]
        assert rig.poll(now).error is None
        assert_equals_squeue(db, cluster, truth)


@pytest.mark.lab
def test_a_real_federation_equals_squeue_and_sacct(db, monkeypatch):
    with SlurmLab("24.11") as lab, contextlib.ExitStack() as stack:
        monkeypatch.setenv("SLURM_JWT", lab.token)
        urls = {"lab": lab.url, "east": lab.do("federate").strip()}
        rigs = {name: stack.enter_context(contextlib.closing(Rig(db, url))) for name, url in urls.items()}
        for moment in "ab":
            advance(lab, moment)
            for cluster, rig in rigs.items():
                assert rig.poll(int(time.time())).error is None
                assert_equals_squeue(db, cluster, squeue(lab, cluster))
        for url in urls.values():
            assert monster("collect", "--once", "--slurm-url", url, "--database-url", db.url).returncode == 0
        columns = "Cluster,JobIDRaw,State,End,CPUTimeRAW"
        ended = lab.run(f"SLURM_TIME_FORMAT=%s sacct -a -X -D -P -n --allclusters -o {columns}")
    expected = {
        (cluster, int(job_id), state.split()[0], int(end), int(seconds))
        for cluster, job_id, state, end, seconds in (line.split("|") for line in ended.splitlines())
        if end.isdigit()
    }
    assert {"REVOKED", "CANCELLED"} == {row[2] for row in expected}
    stored = db.rows(
        "SELECT cluster, job_id, state, j.end_time, "
        "sum(a.cpus * extract(epoch FROM a.end_time - a.start_time)) "
        "FROM jobs j LEFT JOIN allocations a USING (cluster, job_id) "
        "WHERE j.end_time IS NOT NULL GROUP BY 1, 2, 3, 4"
    )
    assert {(*row[:3], epoch(row[3]), row[4] or 0) for row in stored} == expected
