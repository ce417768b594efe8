"""The sensors of a simulated machine."""

import functools
from typing import NamedTuple

INLET = "System Board Inlet Temp"
NODE_POWER = "System Power Control"
CPU_POWER = "CPU Power"
MEMORY_POWER = "Memory Power"
ENERGY = "System Energy"
ABSENT = "NIC2 Temp"


class Probe(NamedTuple):
    """A sensor. Its kind and context are Redfish's ReadingType and PhysicalContext."""

    name: str
    kind: str
    context: str
    # Of a temperature: its degrees above the inlet's when idle, how many full load adds, and how it wanders.
    idle: float = 0
    rise: float = 0
    wander: float = 0

    @property
    def id(self) -> str:
        return self.name.replace(" ", "_")


ENERGY_PROBE = Probe(ENERGY, "EnergyJoules", "Chassis")


class Parts(NamedTuple):
    """How many of each part have a sensor. The defaults make 50 sensors."""

    cpus: int = 2
    gpus: int = 4
    dimms: int = 16
    fans: int = 16
    # Those of the chipset and two network cards, of which the second is absent.
    board: bool = True


@functools.cache
def probes(parts: Parts) -> tuple[Probe, ...]:
    """Lists all sensors but the energy counter."""
    heat = "Temperature"
    board = (
        Probe("PCH Temp", heat, "SystemBoard", 21, 5, 0.5),
        Probe("NIC1 Temp", heat, "NetworkingDevice", 26, 7, 0.6),
        Probe(ABSENT, heat, "NetworkingDevice"),
    )
    return (
        Probe(NODE_POWER, "Power", "Chassis"),
        Probe(CPU_POWER, "Power", "CPUSubsystem"),
        Probe(MEMORY_POWER, "Power", "MemorySubsystem"),
        *(Probe(f"GPU{n + 1} Power", "Power", "GPU") for n in range(parts.gpus)),
        Probe(INLET, heat, "Intake"),
        Probe("System Board Exhaust Temp", heat, "Exhaust", 7, 16, 0.5),
        *(Probe(f"CPU{n + 1} Temp", heat, "CPU", 16 + n % 2 * 2, 34, 1.3) for n in range(parts.cpus)),
        *(Probe(f"GPU{n + 1} Temp", heat, "GPU", 10 + n % 4, 38, 1.1) for n in range(parts.gpus)),
        *(Probe(f"DIMM{n + 1} Temp", heat, "Memory", 9 + n * 7 % 5, 12, 0.5) for n in range(parts.dimms)),
        *(board if parts.board else ()),
        *(
            Probe(f"System Board Fan{n // 2 + 1}{'AB'[n % 2]}", "Rotational", "Fan")
            for n in range(parts.fans)
        ),
    )
