"""Tells whether a database has this program's views, older ones or newer ones."""

import hashlib
import json
import re
from importlib.metadata import version
from typing import NamedTuple

import structlog

from monster.store.database import Connection, one_row
from monster.store.legacy_layout import LEGACY_VIEWS, view_queries
from monster.store.statements import scripts
from monster.store.view_objects import VIEWS

log = structlog.get_logger()


class ViewsVersion(NamedTuple):
    """A set of views: the release that applied it, and a hash of its text."""

    release: list[int]
    digest: str


def are_outdated(connection: Connection) -> bool:
    """Says whether this program's views are newer than the database's.

    The later release has the newer views. Within a release, a text that was replaced is the older.
    """
    applied, own = _applied(connection), _own()
    if not applied:
        return True
    if own.digest == applied[-1].digest:
        return False
    return own.release >= applied[-1].release and own not in applied


def record(connection: Connection) -> None:
    """Adds this program's views to the list of those that were applied."""
    versions = [*_applied(connection), _own()]
    connection.execute(VIEWS["record_versions"].format(versions=json.dumps(versions)))


def warn_if_superseded(connection: Connection) -> None:
    if _applied(connection)[-1].digest != _own().digest:
        log.warning(
            "the database keeps the views of a newer monster. To go back to these, stop that one, run "
            "COMMENT ON TABLE monster_data.view_objects IS NULL, and then: monster db migrate"
        )


def _applied(connection: Connection) -> list[ViewsVersion]:
    return list(map(ViewsVersion._make, one_row(connection, VIEWS["versions"])[0]))


def _own() -> ViewsVersion:
    queries = [*LEGACY_VIEWS.items(), *view_queries({}).items()]
    legacy = [f"{name}\n{query.as_string()}".encode() for name, query in queries]
    digest = hashlib.sha256(b"\0".join([*scripts("views").values(), *legacy])).hexdigest()
    return ViewsVersion([int(part) for part in re.findall(r"\d+", version("monster-hpc"))[:3]], digest)
