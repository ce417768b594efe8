"""Stores the history of values that change slowly, as intervals. Only a change is written."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from monster.records import Record
from monster.store.bulk import BULK, Bulk, table_name
from monster.store.statements import column_list

V = TypeVar("V", bound=Record)
Key = tuple[Any, ...]


class Boundary(NamedTuple):
    """The time at which one interval ends and the next begins."""

    time: int
    # Whether whatever ends now may have ended well before.
    estimated: bool = False


class OpenInterval(Struct, Generic[V], frozen=True, gc=False):
    start: int
    value: V


class Intervals(Generic[V]):
    """Remembers a cluster's open intervals of one kind, and collects the changes until `flush`."""

    def __init__(
        self,
        bulk: Bulk,
        cluster_id: int,
        table: str,
        keys: Sequence[str],
        kind: type[V],
        *,
        split: bool = False,
    ) -> None:
        """With `split`, the intervals are in TABLE_open and TABLE_closed."""
        self._bulk, self._cluster_id, self._keys = bulk, cluster_id, keys
        self._open_table, self._closed_table = (
            (f"{table}_open", f"{table}_closed") if split else (table, table)
        )
        self._columns = [*keys, *kind.__struct_fields__]
        query = BULK["open_intervals"].format(
            columns=column_list(self._columns), table=table_name(self._open_table)
        )
        rows = bulk.rows(query, cluster_id)
        # A row is the start, the key and then the value.
        values = bulk.records(kind, self._open_table, [row[len(keys) + 1 :] for row in rows])
        self.open: dict[Key, OpenInterval[V]] = {
            row[1 : len(keys) + 1]: OpenInterval(row[0], value)
            for row, value in zip(rows, values, strict=True)
        }
        # The earliest time of which the record has changed. Whoever uses it resets it.
        self.changed_since: int | None = None
        # The keys of the open intervals that are not stored yet, in order.
        self._unwritten: dict[Key, None] = {}
        self._to_delete: list[Key] = []
        self._closed: list[tuple[Any, ...]] = []

    def current(self, key: Key) -> V | None:
        interval = self.open.get(key)
        return interval.value if interval else None

    def set(self, key: Key, value: V | None, moment: Boundary, *, keep_empty: bool = False) -> None:
        """Says what holds from this moment on. None is nothing. An empty interval is usually dropped."""
        time = moment.time
        if current := self.open.get(key):
            start, held = current.start, current.value
            if held == value:
                return
            self._remove(key)
            time = max(time, start)
            if time > start or keep_empty:
                self._closed.append((self._cluster_id, start, time, moment.estimated, *key, *astuple(held)))
        if value is not None:
            self.open[key] = OpenInterval(time, value)
            self._unwritten[key] = None
        self.changed_since = min(time, self.changed_since or time)

    def set_all(self, values: Mapping[Key, V], moment: Boundary, unknown: Collection[Key] = ()) -> None:
        """Ends whatever is not in `values`, except for the keys of which nothing is known."""
        for key in self.open.keys() - values.keys():
            if key not in unknown:
                self.set(key, None, moment)
        for key, value in values.items():
            self.set(key, value, moment)

    def correct(self, key: Key, value: V) -> None:
        """Changes the value of an open interval, from its start on."""
        self.set(key, value, Boundary(self.open[key].start))

    def discard(self, key: Key) -> None:
        """Forgets an open interval, as if it had never begun."""
        self.set(key, None, Boundary(self.open[key].start))

    def _remove(self, key: Key) -> None:
        del self.open[key]
        if key in self._unwritten:
            del self._unwritten[key]
        else:
            self._to_delete.append(key)

    def flush(self) -> None:
        """Writes the changes. An interval that ends is deleted as open and added again as closed."""
        bulk = self._bulk
        if self._to_delete:
            stage = bulk.stage(self._open_table, self._keys, self._to_delete)
            delete = BULK["delete_open_intervals"].format(
                table=table_name(self._open_table),
                keys=column_list(self._keys),
                stage=stage,
                staged_keys=column_list(self._keys, "staged"),
            )
            bulk.connection.execute(delete, [self._cluster_id])
        columns = ["cluster_id", "start_time", "end_time", "end_estimated", *self._columns]
        opened = ((key, self.open[key]) for key in self._unwritten)
        bulk.copy(self._closed_table, columns, self._closed)
        bulk.copy(
            self._open_table,
            columns,
            [(self._cluster_id, each.start, None, False, *key, *astuple(each.value)) for key, each in opened],
        )
        self._unwritten, self._to_delete, self._closed = {}, [], []
