"""Makes read-only roles for Grafana and people, and keeps their rights through upgrades."""

from typing import NamedTuple

import psycopg
from psycopg import sql

from monster.errors import DatabaseError
from monster.store import search_path
from monster.store.database import Connection, one_row
from monster.store.statements import statements
from monster.store.view_objects import ViewObject, own_objects

READER = statements("reader")
COMMANDS_VIEW = "monster.job_commands"


class RolePrivilege(NamedTuple):
    """What one role may do with a view, one of its columns, or a function."""

    privilege: str
    column: str | None
    role: str
    grantable: bool


class Access(NamedTuple):
    """Who owns a view or function, and who may use it."""

    owner: str
    grants: set[RolePrivilege]


# By the kind and the name of a view or function.
Rights = dict[tuple[str, str], Access]


def make_reader(
    connection: Connection, role: str, password: str, *, commands: bool, old_queries: bool = False
) -> bool:
    """Lets a role read the views, and says whether the role is new. One that exists keeps its password."""
    names = {"role": sql.Identifier(role), "database": sql.Identifier(connection.info.dbname)}
    (is_privileged,) = one_row(connection, READER["role"], [role])
    is_new = is_privileged is None
    if is_privileged:
        raise DatabaseError(
            f"{role} owns the history or is a superuser, so it cannot be a reader: name another"
        )
    if is_new:
        # Hashed here, so that the server's log cannot show it.
        verifier = connection.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256")
        try:
            connection.execute(READER["create_role"].format(verifier=verifier.decode(), **names))
        except psycopg.errors.InsufficientPrivilege:
            raise DatabaseError(
                f"{connection.info.user} may not create roles. An administrator must run this, and then you "
                f"run this command again: CREATE ROLE {names['role'].as_string()} LOGIN PASSWORD '...'"
            ) from None
    connection.execute(READER["admit"].format(name=role, old_queries=old_queries, **names))
    _let_read(connection, "monster.schema_version", role)
    for view in filter(_is_for_readers, own_objects(connection)):
        if not commands and COMMANDS_VIEW in (view.name, view.stands_in_for):
            _run_on_view(connection, "revoke_view", view.name, role)
        elif view.stands_in_for:
            # Without its schema, so that it serves only the users' objects that are built on it.
            _run_on_view(connection, "grant_view", view.name, role)
        else:
            _let_read(connection, view.name, role)
    search_path.set_for_reader(connection, role, old_queries=old_queries)
    return is_new


def current_rights(connection: Connection, objects: list[ViewObject]) -> Rights:
    """Gives the rights on some of monster's views and functions."""
    return {
        (each.kind, each.name): Access(each.owner, _grants(connection, each))
        for each in _with_rights(objects)
    }


def carry_over_rights(connection: Connection, before: Rights, objects: list[ViewObject]) -> None:
    """Gives each view and function the owner and rights that it had, and opens new views to the readers."""
    readers: dict[str, bool] = dict(connection.execute(READER["readers"]).fetchall())
    for each in _with_rights(objects):
        if access := before.get((each.kind, each.name)):
            _restore(connection, each, access)
        elif each.name == COMMANDS_VIEW:
            _restore(connection, each, Access(each.owner, set()))
        elif _is_for_readers(each):
            for role in readers:
                _let_read(connection, each.name, role)
    for role, old_queries in readers.items():
        search_path.set_for_reader(connection, role, old_queries=old_queries)


def _with_rights(objects: list[ViewObject]) -> list[ViewObject]:
    return [each for each in objects if each.kind != "trigger" and not each.stands_in_for]


def _is_for_readers(target: ViewObject) -> bool:
    return target.kind == "view" and not (target.stands_in_for or target.name).startswith("monster_data.")


def _grants(connection: Connection, target: ViewObject) -> set[RolePrivilege]:
    rows = connection.execute(READER["grants"], {"oid": target.oid, "is_view": target.kind == "view"})
    return set(map(RolePrivilege._make, rows))


def _restore(connection: Connection, target: ViewObject, access: Access) -> None:
    """Gives a recreated object its earlier owner and rights, and takes away any default privileges."""
    if target.owner != access.owner:
        target.run(connection, READER["set_owner"], role=access.owner)
    present = _grants(connection, target)
    kind = "TABLE" if target.kind == "view" else target.kind
    for grant in present - access.grants:
        target.run(connection, READER["revoke"], kind=kind, privilege=grant.privilege, role=grant.role)
    for grant in access.grants - present:
        if grant.column is None or grant.column in dict(target.columns):
            statement = READER["grant_with_option" if grant.grantable else "grant"]
            target.run(connection, statement, kind=kind, privilege=grant.privilege, role=grant.role)


def _let_read(connection: Connection, view: str, role: str) -> None:
    _run_on_view(connection, "grant_schema", view, role)
    _run_on_view(connection, "grant_view", view, role)


def _run_on_view(connection: Connection, statement: str, view: str, role: str) -> None:
    schema, name = view.split(".")
    connection.execute(
        READER[statement].format(
            schema=sql.Identifier(schema), view=sql.Identifier(schema, name), role=sql.Identifier(role)
        )
    )
