"""Lists sacct's columns: which field each one fills, and what it can hold."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from monster.sources.accounting.columns import cells

RECOMMENDED_COMMAND = (
    "SLURM_TIME_FORMAT=%s sacct --allusers --duplicates --parsable2 --starttime 2020-01-01 --format "
    "JobID,JobIDRaw,Cluster,User,Account,Partition,QOS,State,ExitCode,Submit,Eligible,Start,End,Elapsed,"
    "Suspended,Timelimit,NodeList,AllocTRES,ReqTRES,NTasks,TotalCPU,MaxRSS,TRESUsageInTot,JobName"
)
_DEFAULT_WIDTH = 10
# These hold whatever a user typed, so the delimiter and line breaks too.
_FREE_TEXT = frozenset(
    {"JobName", "Constraints", "SubmitLine", "WorkDir", "WCKey", "Licenses", "Comment", "AdminComment"}
    | {"SystemComment", "Extra", "Container", "StdIn", "StdOut", "StdErr"}
)
# A column with one of these in its name holds a list with commas.
_LISTS = ("JobID", "TRES", "GRES", "NodeList", "Partition", "Flags")

CellParser = Callable[[str], Any]


class SacctColumn(NamedTuple):
    name: str
    # The field of JobRow or StepRow that it fills, if any.
    field: str | None
    # None for a time, whose parser depends on the zone.
    parse: CellParser | None
    # In sacct's table.
    width: int = _DEFAULT_WIDTH

    @property
    def is_time(self) -> bool:
        return self.parse is None

    @property
    def is_free_text(self) -> bool:
        """Says whether a value can be any text at all, as that of an unknown column can."""
        return self.name in _FREE_TEXT or self.name.lower() not in COLUMNS

    def may_hold(self, delimiter: str) -> bool:
        return self.is_free_text or (delimiter == "," and any(part in self.name for part in _LISTS))


def column_named(name: str) -> SacctColumn:
    """Gives sacct's column of this name, or else one that holds any text and is not stored."""
    return COLUMNS.get(name.lower(), SacctColumn(name, None, str))


def _unstored(spellings: str, parse: CellParser = str) -> Iterator[SacctColumn]:
    """Gives columns that fill no field, spelled Name%width as for sacct. They help to align rows."""
    for spelling in spellings.split():
        name, _, width = spelling.partition("%")
        yield SacctColumn(name, None, parse, int(width or _DEFAULT_WIDTH))


# Of two columns for one field, the first is used.
_ALL = (
    *_unstored("JobID%12 JobIDRaw%12", cells.any_id),
    SacctColumn("State", "state", cells.state),
    SacctColumn("Submit", "submit", None, width=19),
    SacctColumn("Eligible", "eligible", None, width=19),
    SacctColumn("Start", "start", None, width=19),
    SacctColumn("End", "end", None, width=19),
    SacctColumn("ElapsedRaw", "elapsed", cells.count),
    SacctColumn("AllocCPUS", "cpus", cells.count),
    SacctColumn("NCPUS", "cpus", cells.count),
    SacctColumn("AllocNodes", "nodes", cells.count),
    SacctColumn("NNodes", "nodes", cells.count, width=8),
    SacctColumn("ReqCPUS", "requested_cpus", cells.count, width=8),
    SacctColumn("ReqNodes", "requested_nodes", cells.count, width=8),
    SacctColumn("NTasks", "tasks", cells.count, width=8),
    SacctColumn("Priority", "priority", cells.count),
    SacctColumn("Restarts", "restarts", cells.count, width=8),
    SacctColumn("UID", "user_id", cells.count, width=6),
    SacctColumn("GID", "group_id", cells.count, width=6),
    SacctColumn("ConsumedEnergyRaw", "energy_joules", cells.count, width=17),
    *_unstored("AssocID%7 DBIndex%21 PlannedCPURAW%13 ResvCPURAW QOSRAW%6 WCKeyID", cells.count),
    SacctColumn("CPUTimeRAW", "held_cpu_seconds", cells.count),
    SacctColumn("ConsumedEnergy", "energy_joules", cells.joules, width=14),
    SacctColumn("Elapsed", "elapsed", cells.seconds),
    SacctColumn("Suspended", "suspended", cells.seconds),
    SacctColumn("Timelimit", "limit_minutes", cells.minutes),
    SacctColumn("TimelimitRaw", "limit_minutes", cells.raw_minutes),
    SacctColumn("TotalCPU", "cpu_seconds", cells.cpu_seconds),
    *_unstored("UserCPU SystemCPU", cells.cpu_seconds),
    SacctColumn("CPUTime", "held_cpu_seconds", cells.cpu_seconds),
    *_unstored("AveCPU MinCPU", cells.cpu_seconds),
    *_unstored("Planned PlannedCPU Reserved ResvCPU", cells.cpu_seconds),
    SacctColumn("ExitCode", "exit", cells.exit_code, width=8),
    SacctColumn("DerivedExitCode", "derived_exit", cells.exit_code, width=15),
    SacctColumn("AllocTRES", "allocated", cells.resources),
    SacctColumn("ReqTRES", "requested", cells.resources),
    SacctColumn("TRESUsageInTot", "totals", cells.totals, width=14),
    SacctColumn("ReqMem", "requested_memory", cells.requested_memory),
    SacctColumn("AllocGRES", "gres", cells.gres, width=12),
    SacctColumn("ReqGRES", "gres_per_node", cells.gres, width=12),
    SacctColumn("MaxRSS", "max_rss_mib", cells.mebibytes),
    *_unstored("AveRSS MaxVMSize AveVMSize MaxPages%8 AvePages", cells.mebibytes),
    *_unstored("MaxDiskRead%12 MaxDiskWrite%12 AveDiskRead%14 AveDiskWrite%14", cells.mebibytes),
    SacctColumn("NodeList", "node_list", cells.node_list, width=15),
    SacctColumn("Licenses", "licenses", cells.alternatives),
    SacctColumn("Constraints", "features", cells.alternatives, width=19),
    SacctColumn("User", "user", str.strip, width=9),
    SacctColumn("Account", "account", str.strip),
    SacctColumn("Partition", "partition", str.strip),
    SacctColumn("QOS", "qos", str.strip),
    SacctColumn("Cluster", "cluster", str.strip),
    SacctColumn("Reason", "reason", str.strip, width=22),
    SacctColumn("Reservation", "reservation", str.strip, width=20),
    SacctColumn("JobName", "name", str),
    SacctColumn("WCKey", "wckey", str),
    SacctColumn("Comment", "comment", str, width=14),
    SacctColumn("SubmitLine", "command", str, width=20),
    SacctColumn("WorkDir", "directory", str, width=20),
    SacctColumn("OriginalSLUID", "sluid", str, width=14),
    SacctColumn("SLUID", "sluid", str, width=14),
    *_unstored("Group%9 Flags%19 Layout%9 McsLabel%12 BlockID%16 QOSREQ"),
    *_unstored("AdminComment%15 SystemComment%15 Extra%14 Container%19 StdIn%20 StdOut%20 StdErr%20"),
    *_unstored("FailedNode%8 ReqReservation%20 ReservationId%8 SegmentSize%11 Exclusive%14 OverSubscribe%14"),
    *_unstored("AveCPUFreq ReqCPUFreq ReqCPUFreqMin%13 ReqCPUFreqMax%13 ReqCPUFreqGov%13"),
    *_unstored("MaxRSSNode MaxRSSTask MinCPUNode MinCPUTask MaxVMSizeNode%14 MaxVMSizeTask%14"),
    *_unstored("MaxPagesNode%12 MaxPagesTask%14 MaxDiskReadNode%15 MaxDiskReadTask%15"),
    *_unstored("MaxDiskWriteNode%16 MaxDiskWriteTask%16 TRESUsageOutTot%15"),
    *_unstored("TRESUsageInAve%14 TRESUsageInMax%14 TRESUsageInMin%14"),
    *_unstored("TRESUsageInMaxNode%18 TRESUsageInMaxTask%18 TRESUsageInMinNode%18 TRESUsageInMinTask%18"),
    *_unstored("TRESUsageOutAve%15 TRESUsageOutMax%15 TRESUsageOutMin%15"),
    *_unstored("TRESUsageOutMaxNode%19 TRESUsageOutMaxTask%19 TRESUsageOutMinNode%19 TRESUsageOutMinTask%19"),
)
COLUMNS = {column.name.lower(): column for column in _ALL}
