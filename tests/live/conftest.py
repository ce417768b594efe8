"""One Slurm lab with its workload serves all these tests. test_polling.py changes it, and so comes last."""

import pytest

from tests.faults.conftest import eventually
from tests.labs import SLURM_RELEASES, SlurmLab


@pytest.fixture(scope="package", params=SLURM_RELEASES)
def lab(request):
    with SlurmLab(request.param) as running:
        running.do("workload")
        # Until a task of it starts, an array is "1-19:3", of which `squeue -r` leaves out the last.
        eventually(lambda: ":" not in running.run("squeue -a -h -o %K"))
        yield running
