"""Real jobs on real Slurm, beside simulated BMCs."""

import json
import os
import subprocess
import time

import pytest

from monster.demo.bmc import Machine, SimulatedBmc, serve_bmcs
from monster.demo.bmc.simulated import PASSWORD, USER
from tests.faults.conftest import eventually
from tests.harness import MONSTER, epoch, monster
from tests.labs import SLURM_RELEASES, SlurmLab

pytestmark = pytest.mark.lab
NODE, WATTS = "fat1", 720


@pytest.fixture(params=SLURM_RELEASES)
def lab(request):
    with SlurmLab(request.param) as running:
        yield running


def run_job(lab, options):
    """Gives the job's id, and its seconds and CPUs by sacct."""
    submit = f"runuser -u alice -- sbatch --parsable -D /tmp -o /dev/null -w {NODE} {options}"
    job_id = int(lab.run(f"{submit} --wrap 'sleep 5'"))
    sacct = f"sacct -nPX -j {job_id} -o State,ElapsedRaw,AllocCPUS"
    eventually(lambda: lab.run(sacct).startswith("COMPLETED"))
    _, seconds, cpus = lab.run(sacct).split("|")
    return job_id, int(seconds), int(cpus)


@pytest.mark.parametrize("db", ["timescaledb"], indirect=True)
def test_jobs_get_the_energy_that_is_worked_out_by_hand(db, lab, tmp_path):
    with serve_bmcs([SimulatedBmc([Machine(watts=lambda _: WATTS)])]) as served:
        (tmp_path / "hosts.csv").write_text(served.hosts_csv([NODE]))
        account = {"USER": USER, "PASSWORD": PASSWORD, "CA_FILE": str(served.ca_file), "INTERVAL": "2"}
        environment = os.environ | {f"MONSTER_BMC__{name}": value for name, value in account.items()}
        options = ["--slurm-url", lab.url, "--database-url", db.url, "--hosts", tmp_path / "hosts.csv"]
        command = [*MONSTER, "collect", "--interval=4", "--data-dir", tmp_path, *options]
        with subprocess.Popen(command, env=environment | {"SLURM_JWT": lab.token}) as collector:
            try:
                eventually(lambda: db.value("SELECT count(*) FROM node_power WHERE source = 'bmc'") >= 2)
                began = int(time.time())
                whole, whole_seconds, _ = run_job(lab, "--exclusive")
                part, part_seconds, part_cpus = run_job(lab, "-c 2 --mem 100")
                ended = int(time.time())
                last_polls = (
                    "SELECT max(time) FROM source_polls WHERE source IN ('slurm', 'bmc') GROUP BY source"
                )
                eventually(lambda: epoch(min(db.column(last_polls))) > ended)
            finally:
                collector.terminate()

    # The node draws the same when it is empty, so a job gets only its share of the CPUs.
    node_cpus = int(lab.run(f"sinfo -hN -n {NODE} -o %c").split()[0])
    joules = {whole: WATTS * whole_seconds, part: WATTS * part_seconds * part_cpus / node_cpus}
    for job_id, expected in joules.items():
        job = db.row("SELECT kwh, coverage, source FROM job_energy WHERE job_id = %s", job_id)
        assert tuple(job) == (pytest.approx(expected / 3.6e6), 1, "bmc")
    node = db.row(
        "SELECT * FROM energy(to_timestamp(%s), to_timestamp(%s)) WHERE node = %s", began, ended, NODE
    )
    assert node.measured_kwh == pytest.approx(WATTS * (ended - began) / 3.6e6)
    assert node.job_kwh == pytest.approx(sum(joules.values()) / 3.6e6)
    shown = json.loads(monster("job", whole, "--database-url", db.url, "--format", "json").stdout)
    assert shown["runs"][0]["kwh"] == pytest.approx(joules[whole] / 3.6e6, rel=0.01)
