"""How the makers' BMCs differ."""

from typing import NamedTuple


class Style(NamedTuple):
    vendor: str
    firmware: str
    manager: str
    # The ids of the first machine's system and chassis. Those of further machines end in their number.
    system: str
    chassis: str
    log: str
    log_page_size: int
    # Minutes east of UTC in which its clock is shown.
    zone_minutes: int = 0


DELL = Style(
    "Dell", "7.10.50.00", "iDRAC.Embedded.1", "System.Embedded.1", "System.Embedded.1", "Sel", 50, -300
)
HPE = Style("HPE", "iLO 5 v2.98", "1", "1", "1", "IML", 1000)
OPENBMC = Style("OpenBMC", "2.14.0", "bmc", "system", "chassis", "EventLog", 1000)
STYLES = {"dell": DELL, "hpe": HPE, "openbmc": OPENBMC}
