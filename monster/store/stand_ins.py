"""Keeps earlier forms of views and functions, for the users' objects that are built on them.

PostgreSQL ties such an object to the very view or function that it was made on, and only its owner could make
it again. So the earlier form stays, under another name, and does nothing but read today's.
"""

import itertools
import re

import psycopg
from psycopg import sql

from monster.store.database import Connection
from monster.store.view_objects import VIEWS, Dependent, ViewObject, all_objects, dependents, upgrade_blocked

INTEGERS = {"smallint", "integer", "bigint"}
WIDE_TYPES = {"text", "numeric", "double precision"}


def make_empty(connection: Connection, old: ViewObject) -> None:
    """Keeps its columns and arguments, but makes it use nothing, so that it is in no migration's way."""
    old.run(connection, VIEWS[f"empty_{old.kind}"], columns=_select_list(old, set()))


def set_aside(connection: Connection, old: ViewObject) -> ViewObject:
    """Renames it and moves it to monster_data, where readers reach it only through what is built on it."""
    schema, name = old.name.split(".")
    taken = {each.name.rpartition(".")[2] for each in all_objects(connection)}
    candidates = (f"former_{name}_{number}" for number in itertools.count(1))
    new_name = next(each for each in candidates if each not in taken)
    old.run(connection, VIEWS["rename"], new_name=new_name)
    _, bracket, rest = old.identity.partition("(")
    argument_types = bracket + rest
    old.run(connection, VIEWS["move_to_own_schema"], identity=f"{schema}.{new_name}{argument_types}")
    name = f"monster_data.{new_name}"
    return old._replace(name=name, identity=name + argument_types, stands_in_for=old.name)


def forward(connection: Connection, old: ViewObject, new: ViewObject | None) -> None:
    """Makes a stand-in read `new`. Raises if that lacks something that a user's object needs."""
    users = dependents(connection, old)
    names = " and ".join(sorted({each.name for each in users}))
    if new is None:
        raise upgrade_blocked(f"{names} uses {old.stands_in_for}, which this monster no longer has")
    types = dict(new.columns)
    kept = {
        name
        for name, type_ in old.columns
        # In MonSter's layouts, another type has other values, such as {RUNNING} for RUNNING.
        if name in types and (type_ == types[name] if old.is_legacy else _can_hold(type_, types[name]))
    }
    for (column, _), user in itertools.product(old.columns, users):
        if column not in kept and _may_read(user, old, column):
            raise upgrade_blocked(
                f"{user.name} uses column {column} of {new.name}, which is gone or of a new type"
            )
    try:
        old.run(
            connection,
            VIEWS[f"forward_{old.kind}"],
            columns=_select_list(old, kept),
            target=new.name,
            arguments=_arguments(old, new),
            volatility=new.volatility,
        )
    except psycopg.ProgrammingError as error:
        raise upgrade_blocked(
            f"{names} uses {new.name}, which has changed ({error.diag.message_primary})"
        ) from None


def _can_hold(old_type: str, new_type: str) -> bool:
    """Says whether a cast to the old type leaves a value as it is, where it does not fail."""
    return old_type == new_type or old_type in WIDE_TYPES or {old_type, new_type} <= INTEGERS


def _may_read(user: Dependent, old: ViewObject, column: str) -> bool:
    """Says whether a user's object reads the column. In doubt, it does."""
    if user.text is None or ".*" in user.text or column == "result":
        return True
    if old.kind == "view":
        return user.column == column
    # PostgreSQL does not record which of a function's columns are read, and it prints them all after a call.
    alias = r"\) \w+\(" + ", ".join(f'"?{name}"?' for name, _ in old.columns) + r"\)"
    text, calls = re.subn(alias, "", user.text)
    return calls < user.text.count(f"{old.name}(") or re.search(rf"\b{column}\b", text) is not None


def _select_list(old: ViewObject, kept: set[str]) -> sql.Composed:
    """Lists the old columns with their old types, and NULL for those that are not kept."""
    return sql.SQL(", ").join(
        sql.SQL("{}::{} AS {}").format(
            sql.Identifier(name) if name in kept else sql.NULL, sql.SQL(type_), sql.Identifier(name)
        )
        for name, type_ in old.columns
    )


def _arguments(old: ViewObject, new: ViewObject) -> sql.Composed:
    """Passes the old arguments on by name, or by position if they were only renamed."""
    was_renamed = dict(old.arguments).keys() != dict(new.arguments).keys() and (
        [type_ for _, type_ in old.arguments] == [type_ for _, type_ in new.arguments]
    )
    return sql.SQL(", ").join(
        sql.SQL("${1}" if was_renamed or not name else "{0} => ${1}").format(sql.Identifier(name), position)
        for position, (name, _) in enumerate(old.arguments, 1)
    )
