"""The read-only role, for Grafana and people."""

import psycopg
from psycopg import sql

from monster.errors import DatabaseError
from monster.store.database import Connection, one_row
from monster.store.statements import statements

READER = statements("reader")


def make_reader(connection: Connection, role: str, password: str, *, commands: bool) -> bool:
    """Says whether the role is new. One that exists keeps its password."""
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
    connection.execute(READER["grant"].format(**names))
    if not commands:
        connection.execute(READER["hide_commands"].format(**names))
    for schema, view in connection.execute(
        READER["legacy_views"], [list(statements("legacy_views"))]
    ).fetchall():
        grant = READER["grant_view"].format(
            schema=sql.Identifier(schema), view=sql.Identifier(schema, view), **names
        )
        connection.execute(grant)
    return powerful is None
