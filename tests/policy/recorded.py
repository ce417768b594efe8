"""What record.sh recorded, and a server that plays it back."""

import functools
import json
import tarfile
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

VERSIONS = {"22.05": (37, 38), "24.11": (40, 41, 42), "26.05": (42, 43, 44, 45)}
EVERY_VERSION = [(release, version) for release, versions in VERSIONS.items() for version in versions]
NEWEST = [(release, versions[-1]) for release, versions in VERSIONS.items()]


@functools.cache
def files():
    with tarfile.open(Path(__file__).parents[1] / "data" / "policy.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}


def text(release, name):
    return files()[f"{release}/{name}.txt"].decode()


class Site:
    """`replies` can be edited. Its associations are of two clusters, whichever is asked for."""

    failing_account = None

    def __init__(self, slurm, release="26.05", version=45):
        folder = f"{release}/v0.0.{version}/"
        self.slurm, self.path = slurm, f"/slurmdb/v0.0.{version}/"
        self.replies = {
            Path(name).stem: json.loads(body) for name, body in files().items() if name.startswith(folder)
        }
        slurm.replies, slurm.version = {}, version
        for name in self.replies.keys() & {"ping", "jobs", "nodes", "partitions", "licenses", "conf"}:
            slurm[name] = lambda _, name=name: self.replies[name]
        slurm.replies[f"{self.path}qos"] = lambda _: self.replies["qos"]
        slurm.replies[f"{self.path}jobs"] = lambda _: self.replies["slurmdb_jobs"]
        slurm.replies[f"{self.path}associations"] = self._associations

    def _associations(self, request):
        reply = self.replies["with_deleted" if "deleted" in request.path.lower() else "associations"]
        if wanted := parse_qs(urlsplit(request.path).query).get("account"):
            names = wanted[0].split(",")
            if self.failing_account in names:
                return 500, b"{}"
            return reply | {
                "associations": [each for each in reply["associations"] if each["account"] in names]
            }
        return reply

    def list_accounts(self):
        """Answers /accounts too, so that associations are asked for by account."""

        def accounts(request):
            records = self.replies["with_deleted" if "deleted" in request.path.lower() else "associations"]
            names = sorted({each["account"] for each in records["associations"]})
            return {"accounts": [{"name": name} for name in names]}

        self.slurm.replies[f"{self.path}accounts"] = accounts

    @property
    def associations(self):
        return self.replies["associations"]["associations"]

    def account(self, name):
        return next(
            each
            for each in self.associations
            if (each["cluster"], each["account"], each["user"]) == ("lab", name, "")
        )

    def job(self, name):
        return next(each for each in self.replies["jobs"]["jobs"] if each["name"] == name)

    def asked(self, endpoint):
        return [path for path, _ in self.slurm.requests if path.partition("?")[0].endswith(f"/{endpoint}")]
