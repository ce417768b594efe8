"""What the upgrade makes of the rows that are stored."""

import contextlib

import pytest

from monster.store import schema
from monster.store.statements import scripts
from tests.harness import epoch
from tests.store.test_schema import migrate

pytestmark = pytest.mark.empty_db

DAY = 86_400


def test_the_tree_comes_from_the_fair_shares_and_a_wckey_loses_its_star(db):
    migrations = scripts("migrations")
    earlier = {name: migrations[name] for name in migrations if name < "015"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "scripts", lambda _: earlier)
        for later in ("views.recreating", "view_versions.record", "timescale.adapt", "_record_rollups"):
            patch.setattr(f"monster.store.schema.{later}", lambda _: contextlib.nullcontext())
        migrate(db)
    db.rows(
        f"""INSERT INTO monster_data.clusters (name) VALUES ('lab'), ('none');
        INSERT INTO monster_data.fair_shares (cluster_id, time, account, parent)
        SELECT 1, to_timestamp(time), account, parent FROM generate_series(0, {5 * DAY + 7200}, 3600) time,
            LATERAL (VALUES ('root', NULL), ('moved', CASE WHEN time / {DAY} = 2 THEN 'a' ELSE 'root' END),
                            ('newest', 'moved')) AS line (account, parent)
        WHERE time / {DAY} <> 4 AND (account <> 'newest' OR time > {5 * DAY});
        INSERT INTO monster_data.jobs (cluster_id, job_id, submit_time, state, wckey, seconds_before_suspend,
                                       estimated, polled)
        SELECT 1, id, now(), 'PENDING', key, 0, false, true
        FROM unnest(ARRAY['*own', '*', 'a*']) WITH ORDINALITY AS keys (key, id)"""
    )
    migrate(db)
    rows = db.rows("SELECT account, parent, start_time, end_time FROM accounts ORDER BY 1, 3")
    assert [(account, parent, epoch(start), epoch(end)) for account, parent, start, end in rows] == [
        ("moved", "root", 0, 2 * DAY),
        ("moved", "a", 2 * DAY, 3 * DAY),
        ("moved", "root", 3 * DAY, None),
        ("newest", "moved", 5 * DAY + 7200, None),
        ("root", None, 0, None),
    ]
    assert db.column("SELECT wckey FROM jobs ORDER BY job_id") == ["own", None, "a*"]
