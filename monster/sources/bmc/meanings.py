"""What a sensor measures, judged by its name. PhysicalContext is often wrong, so it only helps."""

import re
from functools import lru_cache
from typing import NamedTuple

from monster.records.bmcs import Component, SensorKind


class Meaning(NamedTuple):
    component: Component
    # Of sensors that cover the same thing, only those of the lowest rank are given the component.
    rank: int = 0
    # Whether it covers the whole component, so that no other sensor may have that too.
    is_total: bool = False


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_TEMPERATURE = _set("temp tmp temperature")
_POWER = _set("power pwr")
_FILLER = _TEMPERATURE | _POWER | _set("energy sensor reading consumption consumed watts control for the")
_PLACES = _set("system sys board chassis hgx sub subsystem")
_PARTS: dict[Component, frozenset[str]] = {
    "gpu": _set("gpu sxm accelerator accel"),
    "cpu": _set("cpu processor proc"),
    "memory": _set("memory mem dimm"),
}
_CONTEXTS: dict[str | None, Component] = {
    "CPU": "cpu",
    "CPUSubsystem": "cpu",
    "GPU": "gpu",
    "Accelerator": "gpu",
    "Memory": "memory",
    "MemorySubsystem": "memory",
}
_TOTAL = _set("total tot aggregate")
_NODE = _TOTAL | _set("system sys node server platform chassis")
_CRAY_NODE = _set("chassis voltage regulator input")
_INLET = _set("inlet intake")
_EXHAUST = _set("exhaust outlet exit")
# Air that is measured here has already passed some of the machine.
_INSIDE = _set("board bb mb pdb hgx")
# Margins below a limit, and things beside a part. NVIDIA's second temperature of a GPU is a margin.
_NOT_THE_PART = re.compile(
    r"dts|margin|mr?gn|limit|thrm|vr|vdd|vcore|regulator|inlet|outlet|zone|hsc|dram|hbm|gpu.*_temp_[1-9]$",
    re.IGNORECASE,
)


def words(name: str) -> frozenset[str]:
    """Splits a name such as CPU1PkgTmp or PWR_SYSTEM into its words, without the numbers."""
    return frozenset(word.lower() for word in _WORD.findall(name))


def kind_of(name: str) -> SensorKind | None:
    """Tells from a sensor's id what it measures, so that it need not be fetched to find out."""
    found = words(name)
    if found & _TEMPERATURE:
        return "temperature"
    if found & _POWER or "energy" in found:
        return "energy" if "energy" in found else "power"
    return "fan" if "fan" in found else None


def part_in(name: str) -> Component | None:
    found = words(name)
    return next((part for part, names in _PARTS.items() if found & names), None)


@lru_cache(maxsize=4096)
def meaning_of(kind: SensorKind, name: str, context: str | None = None) -> Meaning | None:
    if kind == "temperature":
        found = words(name) - _FILLER
        return _air(found) or _part_temperature(name, found, context)
    return _consumer(name, context) if kind in ("power", "energy") else None


def _air(found: frozenset[str]) -> Meaning | None:
    rest = found - _PLACES - _INSIDE - {"air"}
    if rest and rest <= _EXHAUST:
        return Meaning("exhaust")
    outside = _INLET | _set("ambient amb front")
    if rest & outside and rest <= outside | _set("panel io fp"):
        is_inside = bool(found & _INSIDE) and "system" not in found
        return Meaning("inlet", 2 * is_inside + (not rest & _INLET), is_total=True)
    return None


def _part_temperature(name: str, found: frozenset[str], context: str | None) -> Meaning | None:
    if _NOT_THE_PART.search(name):
        return None
    if any(word.startswith("dimm") for word in found):
        return Meaning("memory")
    package = _set("pkg package")
    part = _only_part(found - _PLACES - package - _set("avg core gb"))
    if part := part or ("cpu" if found == {"p"} else _CONTEXTS.get(context)):
        # Beside the package's temperature, HPE has one that only steers the fans.
        return Meaning(part, rank=part == "cpu" and not found & package)
    return None


def _consumer(name: str, context: str | None) -> Meaning | None:
    found = words(name) - _FILLER
    if part := _only_part(found - _PLACES - _TOTAL - _set("output gb")) or _CONTEXTS.get(context):
        is_total = bool(found & _TOTAL) or found >= {"chassis", "subsystem"} or not re.search(r"\d", name)
        return Meaning(part, rank=not is_total, is_total=is_total)
    if found in (_CRAY_NODE, _set("chassis total hsc")) or (
        found & _NODE and found <= _NODE | _set("board input")
    ):
        return Meaning("node", is_total=True)
    return None


def _only_part(found: frozenset[str]) -> Component | None:
    """Gives the part that the words name, if they name nothing else."""
    if "module" in found:
        found -= {"processor", "module"}
    return next((part for part, names in _PARTS.items() if found and found <= names), None)
