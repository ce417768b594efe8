"""One cluster's stored history: its polls, its gaps and its nodes' names."""

from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from psycopg import sql
from psycopg.rows import dict_row

from monster.answers.moment import Moment
from monster.answers.rows import Row, Rows, natural, near_matches
from monster.errors import MonsterError, SettingsError
from monster.records import NodeState, is_gap
from monster.settings import CapacitySettings
from monster.store.database import Connection, Database, one_row
from monster.store.readback import STATUS, LoggedPoll, polls_around, read_snapshot
from monster.store.statements import statements

STORIES = statements("stories")
INSTANT = timedelta(microseconds=1)
_FRAGMENTS = {"label": STORIES["job_label"], "on_nodes": STORIES["on_nodes"]}


class Period(NamedTuple):
    """It includes `since` and not `until`."""

    since: datetime
    until: datetime

    @classmethod
    def at(cls, moment: datetime) -> "Period":
        return cls(moment, moment + INSTANT)

    @property
    def is_moment(self) -> bool:
        return self.until - self.since == INSTANT

    def overlaps(self, start: datetime | None, end: datetime | None) -> bool:
        """None is no limit. What starts and ends within one second still counts."""
        after_start = end is None or end > self.since or start == end == self.since
        return after_start and (start is None or start < self.until)


ALWAYS = Period(datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC))


class History:
    def __init__(
        self, database: Database, connection: Connection, cluster: str, show: Callable[[datetime], str]
    ) -> None:
        """`show` spells the times in messages."""
        self.database, self.connection, self.cluster, self.show = database, connection, cluster, show
        connection.execute(STATUS["in_utc"])
        extent = one_row(connection, STATUS["extent"], {"cluster": cluster})
        self.last_poll: datetime | None = extent[0]
        self.pruned_until: datetime | None = extent[1]
        # A collector's clock may be ahead of this one.
        self.now = max(datetime.now(UTC), (self.last_poll or ALWAYS.since) + INSTANT)

    def fetch(self, name: str, period: Period = ALWAYS, **parameters: Any) -> tuple[list[str], list[Row]]:
        return self.run(STORIES[name].format(**_FRAGMENTS), period, parameters)

    def rows(self, name: str, period: Period = ALWAYS, **parameters: Any) -> list[Row]:
        return self.fetch(name, period, **parameters)[1]

    def run(self, query: sql.Composed, period: Period, parameters: Row) -> tuple[list[str], list[Row]]:
        cursor = self.connection.cursor(row_factory=dict_row).execute(query, self._bound(period, parameters))
        return [column.name for column in cursor.description or ()], cursor.fetchall()

    def stream(self, query: sql.Composed, period: Period, parameters: Row) -> Generator[Row]:
        yield from self.connection.cursor(row_factory=dict_row).stream(
            query, self._bound(period, parameters), size=1000
        )

    def _bound(self, period: Period, parameters: Row) -> Row:
        return {"cluster": self.cluster, "last_seen": self.last_poll, **period._asdict(), **parameters}

    def moment(self, at: datetime | None, settings: CapacitySettings) -> Moment:
        """The poll that stands for `at`. None is the last one."""
        if self.last_poll is None:
            raise MonsterError(
                f"no poll of {self.cluster} is stored: run 'monster collect', or give --slurm-url"
            )
        at = at or self.last_poll
        self.require_kept(at)
        before, after = polls_around(self.connection, self.cluster, at)
        following = after.time if after else None
        if before is None or not _stands_for(before, at, following or at):
            raise MonsterError(self._unobserved(at, before, after))
        snapshot = read_snapshot(self.connection, self.cluster, before)
        return Moment(snapshot, settings, before.saw_jobs, before.rejected)

    def require_kept(self, time: datetime) -> None:
        if self.pruned_until and time < self.pruned_until:
            raise MonsterError(
                f"retention has deleted the detail before {self.show(self.pruned_until)}: "
                "only the hourly views reach further back"
            )

    def last_failure(self, period: Period) -> str | None:
        row = self.connection.execute(STATUS["last_failure"], self._bound(period, {})).fetchone()
        return row[0] if row else None

    def _unobserved(self, at: datetime, before: LoggedPoll | None, after: LoggedPoll | None) -> str:
        asked = self.show(at)
        if before is None:
            return f"{asked} is before the first poll" + (f", of {self.show(after.time)}" if after else "")
        if after is None and at > self.now:
            return f"{asked} is in the future: the last poll is of {self.show(before.time)}"
        error = self.last_failure(Period(before.time, at + timedelta(seconds=before.interval_seconds)))
        end = f"and {self.show(after.time)}: give one of these" if after else "and now: give --at last"
        why = f"The collector said: {error}" if error else "No failed poll is recorded for that time."
        return f"{asked} is in a gap. Nothing was observed between {self.show(before.time)} {end}. {why}"

    def gaps(self, period: Period) -> Rows:
        """The parts of a period in which jobs were not observed, those before and after all polls too."""
        return Rows(*self.fetch("gaps", period))

    def time_in_states(
        self, nodes: list[str] | None, period: Period
    ) -> list[tuple[NodeState, list[str], float]]:
        return [
            (
                NodeState(r["state"], tuple(r["flags"]), r["reason"], None, None, None),
                r["nodes"],
                r["seconds"],
            )
            for r in self.rows("time_in_states", period, nodes=nodes)
        ]

    def find_nodes(self, names: Sequence[str], period: Period) -> list[str]:
        """The node that each name stood for in that period."""
        found: defaultdict[str, list[Row]] = defaultdict(list)
        for row in self.rows("nodes_named", names=[name.lower() for name in names]):
            found[row["name"].lower()].append(row)
        return [self._only_node(name, found[name.lower()], period) for name in names]

    def _only_node(self, name: str, spans: list[Row], period: Period) -> str:
        if not spans:
            known = [row["name"] for row in self.rows("all_node_names")]
            raise SettingsError(f"there is no node {name!r}{near_matches(name, known)}")
        if any(span["node"] == name for span in spans):
            return name
        then: set[str] = {
            span["node"] for span in spans if period.overlaps(span["start_time"], span["end_time"])
        }
        if len(then) == 1:
            return then.pop()
        by_node: defaultdict[str, list[Row]] = defaultdict(list)
        for span in spans:
            by_node[span["node"]].append(span)
        uses = "; ".join(self._use(by_node[node]) for node in sorted(then or by_node, key=natural)[:8])
        raise SettingsError(
            f"{name!r} named {'several nodes' if then else 'no node'} at that time. It is {uses}. "
            "Give Slurm's name for the node, or another time."
        )

    def _use(self, spans: list[Row]) -> str:
        start, end = spans[0]["start_time"], spans[-1]["end_time"]
        dates = (f" from {self.show(start)}" if start else "") + (f" until {self.show(end)}" if end else "")
        return f"the {spans[0]['kind']} of {spans[0]['node']}{dates}"


def _stands_for(poll: LoggedPoll, time: datetime, following: datetime) -> bool:
    """A poll stands for the time until the next one or, before a gap, for its interval."""
    if is_gap((following - poll.time).total_seconds(), poll.interval_seconds):
        return time < poll.time + timedelta(seconds=poll.interval_seconds)
    return True
