"""A simulated BMC: what it answers, and what a test may set or count."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING

from monster.demo.bmc import telemetry
from monster.demo.bmc.documents import ROOT, Document, resource
from monster.demo.bmc.logins import UNAUTHORIZED, Account
from monster.demo.bmc.machine import LogEntry, Machine
from monster.demo.bmc.styles import DELL, HPE, OPENBMC, STYLES
from monster.demo.bmc.tree import SESSIONS, Build, Page, Tree, shared_tree
from monster.demo.bmc.wire import NOT_FOUND, Reply, Request, refusal

if TYPE_CHECKING:
    from monster.demo.bmc.listener import Listener

USER, PASSWORD = "monitor", "simulated-password"
FAULTS = ("dead", "hang", "drop", "garbage", "error", "truncate", "huge", "redirect")
_MAX_REQUESTS = 2000


class SimulatedBmc(Account):
    """A BMC in front of some machines. Its attributes may be set at any time, also while it is served."""

    def __init__(
        self,
        machines: Sequence[Machine] | None = None,
        style: str = "dell",
        user: str = USER,
        password: str = PASSWORD,
        *,
        latency: float | tuple[float, float] = 0,
        keep_alive: bool = True,
        max_sessions: int = 8,
        clock_offset: float = 0,
        fault: str | None = None,
    ) -> None:
        super().__init__(user, password, max_sessions)
        self.machines, self.style = list(machines or [Machine()]), STYLES[style]
        for machine in self.machines:
            machine.fans_in_percent, machine.fractions = self.style is HPE, self.style is OPENBMC
            machine.energy_counter |= self.style is OPENBMC
        self.firmware = self.style.firmware
        # Real seconds before each answer, or their range.
        self.latency = latency
        # Without keep-alive, it drops a connection that has been idle for `idle_seconds`.
        self.keep_alive, self.idle_seconds = keep_alive, 0.25
        # Seconds by which its clock is ahead.
        self.clock_offset = clock_offset
        # Whether it has the licence for metric reports, and the real seconds between those that it pushes.
        self.telemetry, self.report_seconds = self.style is DELL, 1.0
        # If any are given, the fault strikes only paths that contain one of them.
        self.fault_paths: Sequence[str] = ()
        # The HOST:PORT to which the fault "redirect" sends a client.
        self.redirect_to = ""
        self.address = ""
        # The method and path of the latest requests.
        self.requests: list[tuple[str, str]] = []
        # How many connections it has ever accepted, and how many streams it has begun.
        self.connections = self.streams = 0
        self.listener: Listener | None = None
        self.reports_made = 0
        self.fault = fault

    @property
    def fault(self) -> str | None:
        """One of FAULTS, or None. A "dead" BMC refuses connections, and "drop" ends one at a request."""
        return self._fault

    @fault.setter
    def fault(self, fault: str | None) -> None:
        if fault is not None and fault not in FAULTS:
            raise ValueError(f"a fault is one of {', '.join(FAULTS)}, not {fault!r}")
        self._fault = fault
        if self.listener:
            self.listener.follow_fault()

    @property
    def system_ids(self) -> list[str]:
        """The id of each machine's system, as a mapping's `bmc_system` has it."""
        return [path.rpartition("/")[2] for path in self._tree.systems]

    @property
    def open_connections(self) -> int:
        return len(self.listener.writers) if self.listener else 0

    def reboot(self) -> None:
        """Forgets the logins, and ends all connections and streams."""
        self.forget_sessions()
        if self.listener:
            self.listener.drop_connections()

    def end_streams(self) -> None:
        if self.listener:
            self.listener.end_streams()

    def replace_certificate(self) -> None:
        """Ends all connections, and shows another certificate of the same CA from now on."""
        if self.listener:
            self.listener.replace_certificate()

    def note(self, request: Request) -> str | None:
        """Counts a request, and gives the fault that strikes it."""
        self.note_password(request)
        self.requests.append((request.method, request.path))
        del self.requests[:-_MAX_REQUESTS]
        spared = self.fault_paths and not any(part in request.path for part in self.fault_paths)
        return None if spared else self._fault

    def answer(self, request: Request) -> Reply | None:
        """Gives the reply, or None where a stream begins."""
        method, path = request.method, request.path
        if (method, path) == ("POST", SESSIONS):
            return self.log_in(request)
        if path == "/redfish":
            return Reply(200, json.dumps({"v1": f"{ROOT}/"}).encode())
        if path != ROOT and not self.admits(request):
            return UNAUTHORIZED
        if path.startswith(SESSIONS) and method in ("GET", "DELETE"):
            return self.answer_for_sessions(request)
        if method != "GET":
            return refusal(403, "InsufficientPrivilege", "This account may only read.")
        if path.startswith((telemetry.STREAM, telemetry.SERVICE)) and not self.telemetry:
            return refusal(403, "LicenseRequired", "A required license is missing or expired.")
        if path == telemetry.STREAM:
            return None
        body = self._read(path, request.query)
        return NOT_FOUND if body is None else Reply(200, body)

    def metric_report(self, report: str) -> bytes:
        self.reports_made += 1
        document = telemetry.metric_report(
            self.machines[0], self.clock(), self.clock_offset, report, self.reports_made
        )
        return json.dumps(document).encode()

    @property
    def _tree(self) -> Tree:
        return shared_tree(
            self.style, tuple(Build(each.parts, each.energy_counter) for each in self.machines)
        )

    def _read(self, path: str, query: dict[str, str]) -> bytes | None:
        tree, (parent, _, last) = self._tree, path.rpartition("/")
        if page := tree.pages.get(path):
            if "$expand" in query and "Members" in page.document and path != telemetry.REPORTS:
                return self._expanded(page)
            return page.template(query.get("$select")).fill(self._facts(page.machine))
        if path in tree.logs:
            return json.dumps(self._log_page(path, self.machines[tree.logs[path]], query)).encode()
        if parent in tree.logs:
            found = (each for each in self.machines[tree.logs[parent]].entries if str(each.entry_id) == last)
            return next((json.dumps(self._log_entry(parent, entry)).encode() for entry in found), None)
        if parent == telemetry.REPORTS and last in telemetry.REPORT_IDS:
            return self.metric_report(last)
        return None

    def _expanded(self, page: Page) -> bytes:
        pages = self._tree.pages
        members = [pages[member["@odata.id"]] for member in page.document["Members"]]
        facts = {number: self._facts(number) for number in {member.machine for member in members}}
        listed = b",".join(member.template(None).fill(facts[member.machine]) for member in members)
        rest = page.template("Name,Members@odata.count").fill({})
        return b'%b,"Members":[%b]}' % (rest[:-1], listed)

    def _facts(self, number: int) -> dict[str, object]:
        """Gives the values of the slots in a machine's resources."""
        machine, now = self.machines[number], self.clock()
        return {
            **machine.readings(now),
            "service_tag": machine.service_tag,
            "board_serial": f"CN{machine.seed:012}",
            "hostname": machine.hostname,
            "model": machine.model,
            "bios_version": machine.bios_version,
            "power_state": machine.power_state,
            "health": machine.health,
            "state": "StandbyOffline" if machine.power_state == "Off" else "Enabled",
            "log_size": machine.log_size,
            "firmware": self.firmware,
            "date_time": self.date_time(now),
        }

    def date_time(self, time: float) -> str:
        """Writes a time as this BMC's clock has it."""
        zone = timezone(timedelta(minutes=self.style.zone_minutes))
        return datetime.fromtimestamp(int(time + self.clock_offset), zone).isoformat()

    def _log_page(self, path: str, machine: Machine, query: dict[str, str]) -> Document:
        entries = machine.entries[::-1] if self.style is DELL else machine.entries
        first, size = int(query.get("$skip", 0)), self.style.log_page_size
        end = first + min(int(query.get("$top", size)), size)
        page = resource(path, "LogEntryCollection", "Log Entry Collection")
        page["Members"] = [self._log_entry(path, entry) for entry in entries[first:end]]
        page["Members@odata.count"] = len(entries)
        if end < len(entries):
            page["Members@odata.nextLink"] = f"{path}?$skip={end}"
        return page

    def _log_entry(self, log: str, entry: LogEntry) -> Document:
        entry.created = entry.created or self.date_time(entry.time)
        return resource(
            f"{log}/{entry.entry_id}",
            "LogEntry.v1_15_0",
            f"Log Entry {entry.entry_id}",
            Created=entry.created,
            EntryType="SEL" if self.style is DELL else "Event",
            Message=entry.message,
            MessageArgs=[],
            MessageId=entry.message_id,
            Severity=entry.severity,
        )
