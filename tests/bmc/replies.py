"""A BMC that is only its replies, and a way to read it without an event loop of one's own."""

import asyncio
import json
from datetime import UTC, datetime

from monster.sources.bmc.errors import BadReply, Missing
from monster.sources.bmc.machine import discover
from monster.sources.bmc.service import choose_system, read_service

ROOT = "/redfish/v1"
NOW = 1_800_000_000
LOG = "Systems/1/LogServices/SEL/Entries"


def ref(path):
    return {"@odata.id": f"{ROOT}/{path}"}


def collection(*paths):
    return {"Members": [ref(path) for path in paths]}


def stamp(time):
    return datetime.fromtimestamp(time, UTC).isoformat()


def entry(number, time=None, **more):
    created = stamp(NOW - 100_000 + number if time is None else time)
    return {"Id": str(number), "Created": created, "Message": f"event {number}", "Severity": "OK"} | more


def chassis(name, kind="RackMount", resources=("Power", "Thermal"), **more):
    return {"ChassisType": kind} | {each: ref(f"Chassis/{name}/{each}") for each in resources} | more


def server(**system):
    """Gives the replies of an ordinary server, by their paths below the root."""
    return {
        "": {"Systems": ref("Systems"), "Chassis": ref("Chassis"), "Managers": ref("Managers")},
        "Systems": collection("Systems/1"),
        "Systems/1": {
            "Id": "1",
            "Manufacturer": "Contoso",
            "Model": "R1",
            "SerialNumber": "SN42",
            "BiosVersion": "2.1",
            "PowerState": "On",
            "Status": {"Health": "OK"},
            "LogServices": ref("Systems/1/LogServices"),
            "Links": {"Chassis": [ref("Chassis/1")], "ManagedBy": [ref("Managers/1")]},
        }
        | system,
        "Managers": collection("Managers/1"),
        "Managers/1": {"FirmwareVersion": "7.0", "DateTime": stamp(NOW)},
        "Chassis": collection("Chassis/1"),
        "Chassis/1": chassis("1"),
        "Chassis/1/Power": {"PowerControl": [{"Name": "System Power Control", "PowerConsumedWatts": 300}]},
        "Chassis/1/Thermal": {
            "Temperatures": [
                {"Name": "Inlet Temp", "ReadingCelsius": 21.5, "Status": {"State": "Enabled"}},
                {"Name": "CPU1 Temp", "ReadingCelsius": 55, "PhysicalContext": "CPU"},
            ],
            "Fans": [{"Name": "Fan A", "Reading": 4800, "ReadingUnits": "RPM"}],
        },
        "Systems/1/LogServices": collection("Systems/1/LogServices/SEL"),
        "Systems/1/LogServices/SEL": {"Entries": ref(LOG)},
        LOG: {"Members": [entry(1), entry(2)]},
    }


def paged(members, size=50, *, counted=True):
    """Gives the pages of a log."""
    pages = {}
    for start in range(0, max(len(members), 1), size):
        page = pages[f"{LOG}?$skip={start}" if start else LOG] = {"Members": members[start : start + size]}
        if counted:
            page["Members@odata.count"] = len(members)
        if start + size < len(members):
            page["Members@odata.nextLink"] = f"{ROOT}/{LOG}?$skip={start + size}"
    return pages


class Bmc:
    """Answers from `replies`: JSON, bytes, or an exception to raise."""

    def __init__(self, replies):
        self.replies = replies
        self.asked = []

    async def get(self, link):
        path = link.removeprefix(ROOT).strip("/")
        self.asked.append(path)
        reply = self.replies.get(path, Missing(path))
        if isinstance(reply, BaseException):
            raise reply
        return reply if isinstance(reply, bytes) else json.dumps(reply).encode()


def finish(coroutine):
    """Runs a coroutine that never has to wait."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise asyncio.InvalidStateError


class Node:
    """A discovered node. `run` runs a coroutine."""

    def __init__(self, bmc, system_id=None, run=finish):
        self.bmc = Bmc(bmc) if isinstance(bmc, dict) else bmc
        self._run, self._get = run, self.bmc.get
        self.service = run(read_service(self._get))
        self.system = choose_system(self.service, system_id=system_id, service_tag=None, names=[])
        self.machine = run(discover(self._get, self.service, self.system))

    def pieces(self):
        async def read():
            return [each async for each in self.machine.read_sensors(self._get)]

        return self._run(read())

    def readings(self):
        """Polls, and checks what must hold of any node's sensors."""
        good = [each for each in self.pieces() if not isinstance(each, BadReply)]
        pairs = [pair for each in good for pair in zip(*each, strict=True)]
        assert len({sensor.name for sensor, _ in pairs}) == len(pairs)
        roles = [(sensor.kind, sensor.component) for sensor, _ in pairs]
        for role in ("power", "node"), ("energy", "node"), ("temperature", "inlet"):
            assert roles.count(role) <= 1
        assert all(value is None or (type(value) is float and abs(value) <= 1e18) for _, value in pairs)
        return dict(pairs)

    def values(self):
        return {sensor.name: value for sensor, value in self.readings().items()}

    def of(self, kind, component=None):
        return [v for s, v in self.readings().items() if (s.kind, s.component) == (kind, component)]

    def hardware(self):
        return self._run(self.machine.read_hardware(self._get))

    def read_manager(self, now=NOW):
        self._run(self.machine.read_manager(self._get, lambda: now))

    def events(self, now=NOW):
        return self._run(self.machine.read_events(self._get, now))

    def requests_of(self, work):
        self.bmc.asked.clear()
        work()
        return len(self.bmc.asked)
