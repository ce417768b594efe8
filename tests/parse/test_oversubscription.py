"""Jobs that share cores on real Slurm. It has a lab of its own, since it fills nodes."""

import pytest

from tests.cli.commanding import as_json, keyed
from tests.faults.conftest import eventually
from tests.labs import SLURM_RELEASES, SlurmLab

pytestmark = pytest.mark.lab
SUBMIT = "runuser -u alice -- sbatch --parsable -D /tmp -o /dev/null --mem=100 --wrap 'sleep infinity'"


@pytest.mark.parametrize("release", SLURM_RELEASES)
def test_what_squeue_has_beyond_sinfo_is_overallocated(command, db, monkeypatch, release):
    with SlurmLab(release) as lab:
        lab.run("scontrol create PartitionName=over Nodes=cpu-8,smt1 OverSubscribe=FORCE:4")
        for options in ("-w cpu-8 -c6", "-w smt1 -c7") * 3:
            lab.run(f"{SUBMIT} -p over {options}")
        resumed = lab.run(f"{SUBMIT} -w cpu-9 -c4").strip()
        lab.run(f"{SUBMIT} -w cpu-9 -c1")
        eventually(lambda: lab.run("squeue -h -o %T").split() == ["RUNNING"] * 8)
        lab.run(f"scontrol suspend {resumed}; scontrol resume {resumed}")
        held = sum(map(int, lab.run("squeue -h -p over -o %C").split()))
        counted = int(lab.run("sinfo -h -p over -o %C").partition("/")[0])
        assert held > counted

        monkeypatch.setenv("SLURM_JWT", lab.token)
        live, stored = ("--slurm-url", lab.url), ("--database-url", db.url)
        assert command("collect", "--once", *live, *stored).status == 0
        assert db.value("SELECT overallocated FROM cluster_capacity WHERE resource = 'cpu'") == held - counted
        for source in (live, stored):
            cpus = keyed(as_json(command, "util", "-p", "over", *source), "resource")["cpus"]
            assert (cpus["allocated"], cpus["overallocated"]) == (counted, held - counted)
