"""Remembers a cluster's nodes, so that its BMCs are polled while Slurm and the database are both away."""

import contextlib
from pathlib import Path
from urllib.parse import quote

import msgspec

from monster.collect.bmc.targets import Hostnames


class NodeList:
    """A copy of the nodes in the data directory. It is only a cache, so a failure to keep it is no error."""

    def __init__(self, data_dir: Path, cluster: str) -> None:
        self._path = data_dir / "bmc" / f"nodes-{quote(cluster, safe='')}.json"
        # Empty if the database has no poll of Slurm, and None if it has never answered.
        self.hostnames: Hostnames | None = None
        with contextlib.suppress(OSError, msgspec.DecodeError):
            self.hostnames = msgspec.json.decode(self._path.read_bytes(), type=dict[str, str | None])

    def update(self, hostnames: Hostnames) -> None:
        if hostnames != self.hostnames:
            self.hostnames = hostnames
            with contextlib.suppress(OSError):
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.write_bytes(msgspec.json.encode(hostnames))
