"""Makes monster's views and functions anew, and keeps what users have built on them."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Mapping

import psycopg
import structlog
from psycopg import sql

from monster.store import roles, stand_ins
from monster.store.database import Connection
from monster.store.legacy_layout import CORE_VIEWS, OldColumns, merged
from monster.store.legacy_views import (
    SCHEMA,
    choose_legacy_views,
    create_legacy_view,
    make_way_for_old_tables,
    store_layout,
    stored_layout,
)
from monster.store.statements import scripts
from monster.store.view_objects import (
    VIEWS,
    UpgradeBlocked,
    ViewObject,
    all_objects,
    dependents,
    own_objects,
    record_own_objects,
    upgrade_blocked,
)

log = structlog.get_logger()
# Views and functions, by their kind and name.
Made = dict[tuple[str, str], ViewObject]


@contextlib.contextmanager
def recreating(connection: Connection, *, only_legacy: bool = False) -> Iterator[None]:
    """Takes the views away for the block, which may change any table, and then applies today's."""
    still_wanted = make_way_for_old_tables(connection)
    own = own_objects(connection)
    errors = _function_errors(connection, own)
    untouched = [each for each in own if only_legacy and not each.is_legacy]
    replaced = [each for each in own if each not in untouched]
    rights = roles.current_rights(connection, replaced)
    in_use = _drop_unused(connection, replaced)
    for each in in_use:
        stand_ins.make_empty(connection, each)
    in_use = _drop_unused(connection, in_use)
    yield
    legacy = choose_legacy_views(connection, still_wanted, in_use)
    create = functools.partial(_create, connection, {} if only_legacy else scripts("views"), legacy)
    if not only_legacy:
        _refuse_taken_names(_others(connection, in_use))
    made = _apply(connection, in_use, create)
    record_own_objects(connection, untouched + made)
    roles.carry_over_rights(connection, rights, made)
    for function, error in _function_errors(connection, untouched + made).items():
        if error and not errors.get(function):
            raise upgrade_blocked(f"function {function} would no longer work ({error})")
    log.info("applied the views")


def follow_layout(connection: Connection, imported: OldColumns) -> list[str]:
    """Gives the legacy views the columns of imported tables. Says so where a user's object is in the way."""
    connection.execute(SCHEMA["lock"])
    connection.execute(SCHEMA["neutral_search_path"])
    stored = stored_layout(connection)
    changed = {name: each for name, each in merged(stored, imported).items() if each != stored.get(name)}
    if not _try_layout(connection, changed):
        return []
    # What is in the way of one group of views need not hold up the other.
    return [
        f"The views of {subject} do not have the old tables' types yet, because {cause}. "
        "Save its definition and drop it, import again, and then make it again to fit."
        for subject, are_core in (("nodes and slurm.*", True), ("readings", False))
        if (
            cause := _try_layout(
                connection, {k: v for k, v in changed.items() if (k in CORE_VIEWS) == are_core}
            )
        )
    ]


def _try_layout(connection: Connection, tables: OldColumns) -> str | None:
    """Makes the views follow these tables too. If that fails, it changes nothing and gives the cause."""
    if tables:
        try:
            with connection.transaction(), recreating(connection, only_legacy=True):
                store_layout(connection, tables)
        except UpgradeBlocked as error:
            return error.cause
    return None


def _drop_unused(connection: Connection, objects: list[ViewObject]) -> list[ViewObject]:
    """Drops the objects on which nothing else is built, and gives the rest."""
    while unused := [each for each in objects if not dependents(connection, each)]:
        for each in unused:
            each.run(connection, VIEWS["drop"])
        objects = [each for each in objects if each not in unused]
    return objects


def _others(connection: Connection, in_use: list[ViewObject]) -> list[ViewObject]:
    own = {each.identity for each in in_use}
    return [each for each in all_objects(connection) if each.identity not in own]


def _apply(connection: Connection, in_use: list[ViewObject], create: Callable[[], Made]) -> list[ViewObject]:
    """Creates and gives today's views. One in use that cannot be replaced in place becomes a stand-in."""
    others = _others(connection, in_use)
    aside = [each for each in in_use if each.stands_in_for]
    named = [each for each in in_use if not each.stands_in_for]
    aside += [stand_ins.set_aside(connection, each) for each in _not_replaceable(connection, named, create)]
    made = create()
    for each in aside:
        stand_ins.forward(connection, each, made.get((each.kind, each.stands_in_for or "")))
    return aside + _others(connection, others + aside)


def _create(connection: Connection, files: Mapping[str, bytes], legacy: Mapping[str, sql.Composed]) -> Made:
    for script in files.values():
        connection.execute(script)
    for name, query in legacy.items():
        create_legacy_view(connection, name, query)
    return {(each.kind, each.name): each for each in all_objects(connection)}


def _not_replaceable(
    connection: Connection, named: list[ViewObject], create: Callable[[], Made]
) -> list[ViewObject]:
    """Gives those that CREATE OR REPLACE could not replace. It finds out by a trial, which is rolled back."""
    if not named:
        return []
    with connection.transaction(force_rollback=True):
        for each in named:
            stand_ins.set_aside(connection, each)
        made = create()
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


def _function_errors(connection: Connection, own: list[ViewObject]) -> dict[str, str | None]:
    """Gives, for each user's function that finds views by name when it runs, why it would fail, or None."""
    identities = {each.identity for each in own}
    errors: dict[str, str | None] = {}
    for oid, identity, path in connection.execute(VIEWS["functions_in_text"]).fetchall():
        if identity in identities:
            continue
        try:
            with connection.transaction(force_rollback=True):
                connection.execute(VIEWS["prepare_check"], [path])
                connection.execute(VIEWS["check_function"], [oid])
            errors[identity] = None
        except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError) as error:
            errors[identity] = error.diag.message_primary
    return errors
