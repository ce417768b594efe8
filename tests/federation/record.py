"""Records a real federation of two clusters: python -m tests.federation.record"""

import io
import tarfile
from pathlib import Path

import requests

from tests.labs import SCRIPTS, SlurmLab
from tests.replay import ENDPOINTS

ARCHIVE = Path(__file__).parents[1] / "data" / "federation.tar.xz"
CONFIGURATIONS = {"lab": "/etc/slurm/slurm.conf", "east": "/lab/east/slurm.conf"}


def advance(lab, moment):
    lab.do("run", "bash", "-s", moment, stdin=(SCRIPTS / "federation.sh").read_bytes())


def squeue(lab, cluster):
    """The cluster's own view, with the jobs that were revoked on it."""
    return lab.run(f"SLURM_CONF={CONFIGURATIONS[cluster]} squeue --local -a -h -t all -o '%i %T'")


def replies(url, token):
    def get(endpoint):
        return requests.get(
            f"{url}/slurm/v0.0.42/{endpoint}", headers={"X-SLURM-USER-TOKEN": token}, timeout=60
        )

    found = {endpoint: get(endpoint) for endpoint in (*ENDPOINTS, "diag", "jobs/state/")}
    for job in found["jobs"].json()["jobs"]:
        found[f"job/{job['job_id']}"] = get(f"job/{job['job_id']}")
    return {f"{reply.status_code}/{path.replace('/', '+')}": reply.content for path, reply in found.items()}


def main():
    with SlurmLab("24.11") as lab, tarfile.open(ARCHIVE, "w:xz") as archive:
        urls = {"lab": lab.url, "east": lab.do("federate").strip()}
        for moment in "ab":
            advance(lab, moment)
            for cluster, url in urls.items():
                files = replies(url, lab.token) | {"truth/squeue": squeue(lab, cluster).encode()}
                for name, content in files.items():
                    member = tarfile.TarInfo(f"{cluster}/{moment}/{name}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    main()
