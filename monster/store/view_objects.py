"""Lists the views, functions and triggers in a database, and says which of them monster made."""

from typing import NamedTuple

from psycopg import sql

from monster.errors import DatabaseError
from monster.store.database import Connection, one_row
from monster.store.statements import statements

VIEWS = statements("views")


class ViewObject(NamedTuple):
    """A view, a function or a trigger, as the catalog describes it."""

    oid: int
    kind: str
    identity: str
    """As DROP takes it: for a function, with the types of its arguments."""
    name: str
    owner: str
    columns: list[tuple[str, str]]
    """Names and types. A function that returns one value has one column, `result`."""
    arguments: list[tuple[str, str]]
    defaults: int
    """How many of a function's last arguments have a default."""
    declaration: str
    """A function's arguments, as CREATE FUNCTION takes them."""
    result: str
    """What a function returns, as CREATE FUNCTION takes it."""
    volatility: str
    stands_in_for: str | None = None
    """The name that it had before an upgrade made it a stand-in: see stand_ins.py."""

    @property
    def is_legacy(self) -> bool:
        """Whether it has, or stands in for, the name of a table of MonSter's or Omnia's."""
        name = self.stands_in_for or self.name
        return self.kind == "view" and not name.startswith(("monster.", "monster_data."))

    def run(self, connection: Connection, statement: sql.SQL, **parts: str | sql.Composable) -> None:
        """Fills the statement with these fields and with `parts`, in which a string is SQL."""
        given = {
            name: sql.SQL(part) if isinstance(part, str) else part
            for name, part in (self._asdict() | parts).items()
        }
        connection.execute(statement.format(**given))


class Dependent(NamedTuple):
    """An object that is built on a view or function, with its definition and a column that it reads."""

    name: str
    text: str | None
    column: str | None


class UpgradeBlocked(DatabaseError):
    """A user's object is in the way of a change to the views."""

    cause: str


def all_objects(connection: Connection) -> list[ViewObject]:
    return [ViewObject(*row) for row in connection.execute(VIEWS["objects"])]


def own_objects(connection: Connection) -> list[ViewObject]:
    """Gives the objects that monster made."""
    has_list = one_row(connection, VIEWS["has_list"])[0]
    query = VIEWS["list"] if has_list else statements("unlisted_objects")["of_release_0.1"]
    listed: dict[str, str | None] = dict(connection.execute(query).fetchall())
    return [
        each._replace(stands_in_for=listed[each.identity])
        for each in all_objects(connection)
        if each.identity in listed and not _was_taken_over(connection, each)
    ]


def record_own_objects(connection: Connection, objects: list[ViewObject]) -> None:
    connection.execute(VIEWS["clear_list"])
    connection.execute(
        VIEWS["add_to_list"], [[each.identity for each in objects], [each.stands_in_for for each in objects]]
    )


def dependents(connection: Connection, target: ViewObject) -> list[Dependent]:
    rows = connection.execute(VIEWS["dependents"], {"kind": target.kind, "oid": target.oid})
    return list(map(Dependent._make, rows))


def upgrade_blocked(cause: str) -> UpgradeBlocked:
    error = UpgradeBlocked(
        f"the upgrade changed nothing, because {cause}. Save its definition and drop it, "
        "run 'monster db migrate', and then make it again to fit the new schema"
    )
    error.cause = cause
    return error


def _was_taken_over(connection: Connection, listed: ViewObject) -> bool:
    """Says whether a user has put a view of their own in the place of one that imitates MonSter."""
    return listed.is_legacy and not one_row(connection, VIEWS["reads_own_tables"], [listed.oid])[0]
