"""Makes monster's views and functions anew, and keeps what users have built on them."""

import contextlib
import re
from collections.abc import Iterator

import psycopg
import structlog

from monster.store import roles, stand_ins
from monster.store.database import Connection
from monster.store.legacy_views import choose_legacy_views, create_legacy_view
from monster.store.statements import scripts
from monster.store.view_objects import (
    VIEWS,
    ViewObject,
    all_objects,
    dependents,
    own_objects,
    record_own_objects,
    upgrade_blocked,
)

log = structlog.get_logger()


@contextlib.contextmanager
def recreating(connection: Connection) -> Iterator[None]:
    """Takes the views away for the block, which may change any table, and then applies today's."""
    errors = _function_errors(connection)
    legacy = choose_legacy_views(connection)
    rights = roles.current_rights(connection)
    in_use = _drop_unused(connection, own_objects(connection))
    for each in in_use:
        stand_ins.make_empty(connection, each)
    in_use = _drop_unused(connection, in_use)
    yield
    _apply(connection, in_use, legacy)
    roles.carry_over_rights(connection, rights)
    own = {each.identity for each in own_objects(connection)}
    for function, error in _function_errors(connection).items():
        if error and function not in own and not errors.get(function):
            raise upgrade_blocked(f"function {function} would no longer work ({error})")
    log.info("applied the views")


def _drop_unused(connection: Connection, objects: list[ViewObject]) -> list[ViewObject]:
    """Drops the objects on which nothing else is built, and gives the rest."""
    while unused := [each for each in objects if not dependents(connection, each)]:
        for each in unused:
            each.run(connection, VIEWS["drop"])
        objects = [each for each in objects if each not in unused]
    return objects


def _apply(connection: Connection, in_use: list[ViewObject], legacy: list[str]) -> None:
    """Creates today's views. One in use that cannot be replaced in place becomes a stand-in."""
    own = {each.identity for each in in_use}
    others = [each for each in all_objects(connection) if each.identity not in own]
    _refuse_taken_names(others)
    aside = [each for each in in_use if each.stands_in_for]
    named = [each for each in in_use if not each.stands_in_for]
    aside += [stand_ins.set_aside(connection, each) for each in _not_replaceable(connection, named, legacy)]
    made = _create(connection, legacy)
    for each in aside:
        stand_ins.forward(connection, each, made.get((each.kind, each.stands_in_for or "")))
    known = {each.identity for each in others + aside}
    created = [each for each in all_objects(connection) if each.identity not in known]
    record_own_objects(connection, aside + created)


def _create(connection: Connection, legacy: list[str]) -> dict[tuple[str, str], ViewObject]:
    for script in scripts("views").values():
        connection.execute(script)
    for name in legacy:
        create_legacy_view(connection, name)
    return {(each.kind, each.name): each for each in all_objects(connection)}


def _not_replaceable(connection: Connection, named: list[ViewObject], legacy: list[str]) -> list[ViewObject]:
    """Gives those that CREATE OR REPLACE could not replace. It finds out by a trial, which is rolled back."""
    if not named:
        return []
    with connection.transaction(force_rollback=True):
        for each in named:
            stand_ins.set_aside(connection, each)
        made = _create(connection, legacy)
    return [old for old in named if not _can_replace(old, made.get((old.kind, old.name)))]


def _can_replace(old: ViewObject, new: ViewObject | None) -> bool:
    return (
        new is not None
        and new.columns[: len(old.columns)] == old.columns
        and (new.arguments, new.result) == (old.arguments, old.result)
        and new.defaults >= old.defaults
    )


def _refuse_taken_names(others: list[ViewObject]) -> None:
    """Raises if a user's object has a name that we need, since CREATE OR REPLACE would overwrite it."""
    text = b"\n".join(scripts("views").values()).decode()
    defined = re.findall(r"^CREATE OR REPLACE (\w+) ([\w.]+)", text, flags=re.MULTILINE)
    for each in others:
        if (each.kind.upper(), each.name) in defined:
            raise upgrade_blocked(f"{each.kind} {each.identity} is not monster's, and monster needs its name")


def _function_errors(connection: Connection) -> dict[str, str | None]:
    """Gives, for each SQL function that finds views by name when it runs, why it would fail, or None."""
    errors: dict[str, str | None] = {}
    for oid, identity, path in connection.execute(VIEWS["functions_in_text"]).fetchall():
        try:
            with connection.transaction(force_rollback=True):
                connection.execute(VIEWS["prepare_check"], [path])
                connection.execute(VIEWS["check_function"], [oid])
            errors[identity] = None
        except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError) as error:
            errors[identity] = error.diag.message_primary
    return errors
