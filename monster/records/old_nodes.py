"""What an old database, of MonSter or Omnia, says of its nodes."""

from monster.records.base import Record


class OldNode(Record, frozen=True):
    """A row of the table `nodes`. None stands for a value or a column that is missing."""

    nodeid: int
    hostname: str | None = None
    servicetag: str | None = None
    bmc_ip_addr: str | None = None
    os_ip_addr: str | None = None
    manufacturer: str | None = None
    model: str | None = None
    bmcfirmwareversion: str | None = None
    status: str | None = None


class KnownNode(Record, frozen=True):
    """A stored node or a row of the mapping file, with all by which an old node may be matched to it."""

    name: str
    hostname: str | None = None
    address: str | None = None
    bmc: str | None = None
    bmc_address: str | None = None
    service_tag: str | None = None
    # The tag that its BMC gave.
    reported_tag: str | None = None
    # Whether a poll of Slurm has listed it.
    polled: bool = False
    # What earlier imports of the same old database matched to it.
    nodeids: tuple[int, ...] = ()

    @property
    def vouches(self) -> bool:
        """A node that only this old database has given cannot vouch for itself."""
        return self.polled or not self.nodeids
