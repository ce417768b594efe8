"""sacct's columns: which field each one fills, and what it can hold."""

from collections.abc import Callable, Sequence
from operator import call, itemgetter
from typing import Any, NamedTuple

from monster.errors import SettingsError
from monster.sources.accounting import cells
from monster.sources.accounting.clock import Clock
from monster.sources.accounting.rows import ALONE, JobRow, StepRow

GOOD_COMMAND = (
    "SLURM_TIME_FORMAT=%s sacct --allusers --duplicates --parsable2 --starttime 2020-01-01 --format "
    "JobID,JobIDRaw,Cluster,User,Account,Partition,QOS,State,ExitCode,Submit,Eligible,Start,End,Elapsed,"
    "Suspended,Timelimit,NodeList,AllocTRES,ReqTRES,NTasks,TotalCPU,MaxRSS,TRESUsageInTot,JobName"
)
# The id of a run that the file does not identify.
UNIDENTIFIED = 0
Reader = Callable[[str], Any]
# The job that a row belongs to as the file spells it, its step, and its values.
Row = tuple[str, str, JobRow | StepRow]


class Column(NamedTuple):
    name: str
    field: str | None
    # None for a time, whose reader depends on the zone.
    read: Reader | None
    # In sacct's table.
    width: int


def _columns(*groups: tuple[str, Reader | None]) -> dict[str, Column]:
    found = {}
    for entries, read in groups:
        for entry in entries.split():
            spelling, _, field = entry.partition(">")
            name, _, width = spelling.partition("%")
            found[name.lower()] = Column(name, field or None, read, int(width or 10))
    return found


# Name%width>field. Of two columns for one field, the first is used. Those without a field help to align rows.
COLUMNS = _columns(
    ("JobID%12 JobIDRaw%12", cells.any_id),
    ("State>state", cells.state),
    ("Submit%19>submit Eligible%19>eligible Start%19>start End%19>end", None),
    ("ElapsedRaw>elapsed AllocCPUS>cpus NCPUS>cpus AllocNodes>nodes NNodes%8>nodes", cells.count),
    ("ReqCPUS%8>requested_cpus ReqNodes%8>requested_nodes NTasks%8>tasks Priority>priority", cells.count),
    ("Restarts%8>restarts UID%6>user_id GID%6>group_id ConsumedEnergyRaw%17>energy_joules", cells.count),
    ("AssocID%7 DBIndex%21 PlannedCPURAW%13 ResvCPURAW QOSRAW%6 WCKeyID", cells.count),
    ("CPUTimeRAW>held_cpu_seconds", cells.count),
    ("ConsumedEnergy%14>energy_joules", cells.joules),
    ("Elapsed>elapsed Suspended>suspended", cells.seconds),
    ("Timelimit>limit_minutes", cells.minutes),
    ("TimelimitRaw>limit_minutes", cells.raw_minutes),
    ("TotalCPU>cpu_seconds UserCPU SystemCPU CPUTime>held_cpu_seconds AveCPU MinCPU", cells.cpu_seconds),
    ("Planned PlannedCPU Reserved ResvCPU", cells.cpu_seconds),
    ("ExitCode%8>exit DerivedExitCode%15>derived_exit", cells.exit_code),
    ("AllocTRES>allocated ReqTRES>requested", cells.resources),
    ("TRESUsageInTot%14>totals", cells.totals),
    ("ReqMem>requested_memory", cells.requested_memory),
    ("AllocGRES%12>gres ReqGRES%12>gres_per_node", cells.gres),
    ("MaxRSS>max_rss_mib AveRSS MaxVMSize AveVMSize MaxPages%8 AvePages", cells.mebibytes),
    ("MaxDiskRead%12 MaxDiskWrite%12 AveDiskRead%14 AveDiskWrite%14", cells.mebibytes),
    ("NodeList%15>node_list", cells.node_list),
    ("Licenses>licenses Constraints%19>features", cells.alternatives),
    ("User%9>user Account>account Partition>partition QOS>qos", str.strip),
    ("Cluster>cluster Reason%22>reason Reservation%20>reservation", str.strip),
    ("JobName>name WCKey>wckey", str),
    ("SubmitLine%20>command WorkDir%20>directory", str),
    ("OriginalSLUID%14>sluid SLUID%14>sluid Group%9 Flags%19 Layout%9 McsLabel%12 BlockID%16 QOSREQ", str),
    ("Comment%14 AdminComment%15 SystemComment%15 Extra%14 Container%19 StdIn%20 StdOut%20 StdErr%20", str),
    ("FailedNode%8 ReqReservation%20 ReservationId%8 SegmentSize%11 Exclusive%14 OverSubscribe%14", str),
    ("AveCPUFreq ReqCPUFreq ReqCPUFreqMin%13 ReqCPUFreqMax%13 ReqCPUFreqGov%13", str),
    ("MaxRSSNode MaxRSSTask MinCPUNode MinCPUTask MaxVMSizeNode%14 MaxVMSizeTask%14", str),
    ("MaxPagesNode%12 MaxPagesTask%14 MaxDiskReadNode%15 MaxDiskReadTask%15", str),
    ("MaxDiskWriteNode%16 MaxDiskWriteTask%16 TRESUsageOutTot%15", str),
    *(
        (f"TRESUsage{way}{figure}%{width + len(way)}", str)
        for way in ("In", "Out")
        for figure, width in [("Ave", 12), ("Max", 12), ("Min", 12)]
        + [(end + where, 16) for end in ("Max", "Min") for where in ("Node", "Task")]
    ),
)
# Whatever a user typed, so the delimiter and line breaks too.
_FREE_TEXT = frozenset(
    {"JobName", "Constraints", "SubmitLine", "WorkDir", "WCKey", "Licenses", "Comment", "AdminComment"}
    | {"SystemComment", "Extra", "Container", "StdIn", "StdOut", "StdErr"}
)
_LISTS = ("JobID", "TRES", "GRES", "NodeList", "Partition", "Flags")
# A run is counted rightly without these, so a doubt about one is no reason to leave its row out.
_DESCRIPTIONS = frozenset({"name", "features", "licenses", "command", "directory", "energy_joules"})
_NOT_IN_A_COLUMN = ("job_id", "place", "estimated", "start_estimated", "size_estimated", "cancelled_by_name")
_CPU_PARTS = ("UserCPU", "SystemCPU")


class Columns:
    """Turns the cells of one file's rows into values."""

    def __init__(self, names: Sequence[str], clock: Clock, *, need_identity: bool) -> None:
        self.all = [COLUMNS.get(name.lower(), Column(name, None, str, 10)) for name in names]
        self.readers: list[Reader] = [column.read or clock.read for column in self.all]
        self.free = [column.name in _FREE_TEXT or column.name.lower() not in COLUMNS for column in self.all]
        self._clock, self._need_identity = clock, need_identity
        self.at = {column.name: index for index, column in reversed(list(enumerate(self.all)))}
        adds_up = "TotalCPU" not in self.at and all(name in self.at for name in _CPU_PARTS)
        self._cpu_parts = [self.at[name] for name in _CPU_PARTS] if adds_up else []
        self.kept = [
            bool(column.field) or column.name.startswith("JobID") or index in self._cpu_parts
            for index, column in enumerate(self.all)
        ]
        self.essential = [
            kept and column.field not in _DESCRIPTIONS
            for column, kept in zip(self.all, self.kept, strict=True)
        ]
        self._require(need_identity)
        self._id = self.at.get("JobID", self.at.get("JobIDRaw", 0))
        self._raw_id = self.at.get("JobIDRaw")
        self._job_readers, self._job_cells = self._plan(JobRow)
        self._step_readers, self._step_cells = self._plan(StepRow)

    def may_hold(self, delimiter: str) -> list[bool]:
        """Which columns' values can have the delimiter in them."""
        return [
            free or (delimiter == "," and any(part in column.name for part in _LISTS))
            for column, free in zip(self.all, self.free, strict=True)
        ]

    def read(self, row: list[str]) -> Row:
        """Raises ValueError. `row` gains one cell, the blank that stands for every missing column."""
        row.append("")
        try:
            job, step = cells.split_step(row[self._id])
            if step:
                measured = StepRow(*map(call, self._step_readers, self._step_cells(row)))
                if self._cpu_parts:
                    measured.cpu_seconds = self._total_cpu(row)
                return job, step, measured
            values = JobRow(*map(call, self._job_readers, self._job_cells(row)))
            if self._cpu_parts:
                values.cpu_seconds = self._total_cpu(row)
            values.job_id, values.place = cells.job_id(job)
            raw = job if self._raw_id is None else row[self._raw_id]
            raw_id, place = (values.job_id, ALONE) if raw == job else cells.job_id(raw.strip(" "))
        except ValueError as error:
            raise ValueError(self.misfit(row) or str(error)) from None
        if self._raw_id is not None:
            if place is not ALONE:
                raise ValueError(f"JobIDRaw {raw[:40]!r} is not a number")
            values.job_id = raw_id
        elif self._need_identity and values.place is not ALONE and values.place.het_job_offset != 0:
            # Any id made up for it would count the run twice once a poll or a better file brings it.
            values.job_id = UNIDENTIFIED
        if self._need_identity:
            if not values.submit:
                raise ValueError("it has no Submit time, which identifies a run")
            if values.elapsed and not values.start and not values.end:
                raise ValueError("it ran, but has no Start time")
        return job, "", values

    def _total_cpu(self, row: Sequence[str]) -> float | None:
        user, system = (cells.cpu_seconds(row[index]) for index in self._cpu_parts)
        return None if user is None or system is None else user + system

    def misfit(self, row: Sequence[str]) -> str | None:
        """Names the first value that its column cannot hold, stored or not."""
        for column, read, cell in zip(self.all, self.readers, row, strict=False):
            try:
                read(cell)
            except ValueError as fault:
                return f"{column.name} {cell[:40]!r} {fault}"
        return None

    def _plan(self, row: type[JobRow | StepRow]) -> tuple[list[Reader], Callable[[list[str]], Any]]:
        readers: list[Reader] = []
        indexes, blank = [], row(("", None))
        # CPUTime is slow to read, and tells nothing new beside a count of CPUs.
        used = self.at.keys() - ({"CPUTime"} if self.at.keys() & {"AllocCPUS", "NCPUS"} else set())
        for field in row.__struct_fields__:
            if field not in _NOT_IN_A_COLUMN:
                choices = [column for column in COLUMNS.values() if column.field == field]
                column = next((each for each in choices if each.name in self.at), choices[0])
                read = column.read or self._clock.read
                readers.append(read if column.name in used else {"": getattr(blank, field)}.get)
                indexes.append(self.at[column.name] if column.name in used else -1)
        return readers, itemgetter(*indexes)

    def _require(self, identity: bool) -> None:
        fields = {column.field for column in self.all}
        needs = {"JobID": "JobID" in self.at or "JobIDRaw" in self.at, "State": "state" in fields}
        if identity:
            needs["Submit"] = "submit" in fields
            needs["Start"] = "start" in fields or {"end", "elapsed"} <= fields
            needs["End"] = "end" in fields or {"start", "elapsed"} <= fields
        if missing := [name for name, present in needs.items() if not present]:
            raise SettingsError(
                f"the file has no column {', '.join(missing)}, so it does not say which runs it holds. "
                f"Make one with: {GOOD_COMMAND}"
            )
