import pytest

from tests.faults.conftest import breakable, server, start_collector
from tests.metrics.scraping import Metrics, kept

__all__ = ["breakable", "server", "start_collector"]


@pytest.fixture
def printed(command, slurm):
    """What `monster metrics` prints of the replayed Slurm."""

    def call():
        done = command("metrics", "--slurm-url", slurm.url)
        assert done.status == 0, done.err
        return Metrics(done.out)

    return call


@pytest.fixture
def whole_slurm(slurm):
    """The lab's workload, with every endpoint."""
    slurm.play("24.11.5", "a", 42)
    slurm["diag"], slurm["shares"] = kept("diag/diag-42.json"), kept("fair_tree/shares-42.json")
    return slurm
