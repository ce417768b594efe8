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
