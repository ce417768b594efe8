"""One Slurm lab with its workload serves all these tests. test_polling.py changes it, and so comes last."""

import pytest

from tests.labs import SLURM_RELEASES, SlurmLab


@pytest.fixture(scope="package", params=SLURM_RELEASES)
def lab(request):
    with SlurmLab(request.param) as running:
        running.do("workload")
        yield running
