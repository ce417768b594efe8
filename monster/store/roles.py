"""The read-only roles, for Grafana and people, and their rights on each view."""

import re

import psycopg
from psycopg import sql

from monster.errors import DatabaseError
from monster.store import search_path
from monster.store.database import Connection, one_row
from monster.store.statements import scripts, statements

READER = statements("reader")
COMMANDS_VIEW = "monster.job_commands"

# For each view, the roles that may select from it, and whether each may pass that right on.
Rights = dict[str, dict[str, bool]]


def make_reader(connection: Connection, role: str, password: str, *, commands: bool) -> bool:
    """Lets a role read the views, and says whether the role is new. One that exists keeps its password."""
    names = {"role": sql.Identifier(role), "database": sql.Identifier(connection.info.dbname)}
    (powerful,) = one_row(connection, READER["role"], [role])
    if powerful:
        raise DatabaseError(
            f"{role} owns the history or is a superuser, so it cannot be a reader: name another"
        )
    if powerful is None:
        # Hashed here, so that the server's log cannot show it.
        verifier = connection.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256")
        try:
            connection.execute(READER["create_role"].format(verifier=verifier.decode(), **names))
        except psycopg.errors.InsufficientPrivilege:
            raise DatabaseError(
                f"{connection.info.user} may not create roles. An administrator must run this, and then you "
                f"run this command again: CREATE ROLE {names['role'].as_string()} LOGIN PASSWORD '...'"
            ) from None
    connection.execute(READER["admit"].format(name=role, **names))
    for view in current_rights(connection):
        if commands or view != COMMANDS_VIEW:
            _open_view(connection, view, role)
        else:
            _run(connection, "revoke_view", view, role)
    search_path.set_for_reader(connection, role)
    return powerful is None


def current_rights(connection: Connection) -> Rights:
    """The rights on monster's own views. A view that a user made in its schema is not among them."""
    created = re.findall(rb"\bVIEW (monster\.\w+)\s+(?:AS|WITH|\()", b"\n".join(scripts("views").values()))
    names = ["monster.schema_version", *map(bytes.decode, created), *statements("legacy_views")]
    return dict(connection.execute(READER["rights"], [names]).fetchall())


def carry_over_rights(connection: Connection, before: Rights) -> None:
    """After an upgrade, gives each view the rights that it had, and opens the new views to the readers."""
    readers = [role for (role,) in connection.execute(READER["readers"])]
    for view, present in current_rights(connection).items():
        if view not in before and view != COMMANDS_VIEW:
            for role in readers:
                _open_view(connection, view, role)
            continue
        # A view that was made anew has lost its rights, and has gained any default privileges.
        wanted = before.get(view, {})
        for role in wanted.keys() - present.keys():
            _run(connection, "grant_view_with_option" if wanted[role] else "grant_view", view, role)
        for role in present.keys() - wanted.keys():
            _run(connection, "revoke_view", view, role)
    for role in readers:
        search_path.set_for_reader(connection, role)


def _open_view(connection: Connection, view: str, role: str) -> None:
    _run(connection, "grant_schema", view, role)
    _run(connection, "grant_view", view, role)


def _run(connection: Connection, statement: str, view: str, role: str) -> None:
    schema, name = view.split(".")
    connection.execute(
        READER[statement].format(
            schema=sql.Identifier(schema), view=sql.Identifier(schema, name), role=sql.Identifier(role)
        )
    )
