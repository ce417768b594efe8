"""Views follow their text, and what users built on them outlives that."""

import psycopg
import pytest

from monster.store.statements import scripts
from tests.labs import on_both_servers
from tests.released.contents import kept
from tests.released.test_released import DEFINITIONS
from tests.store.test_rights import OLD_GRANTS, Role, as_owner, owner  # noqa: F401

pytestmark = pytest.mark.empty_db

# ruff: noqa: F811

STAND_INS = "SELECT stands_in_for FROM monster_data.view_objects WHERE stands_in_for IS NOT NULL ORDER BY 1"
USERS_OBJECTS = """
    SELECT c.oid, relname, relowner, relacl::text, reloptions, obj_description(c.oid), attname, attacl::text
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE relnamespace = 'mine'::regnamespace ORDER BY 1, attnum"""
USAGE = "SELECT user_name, cpu_hours FROM monster.usage_hours('2000-01-01', '2100-01-01')"


def view(columns, name="extra"):
    return f"CREATE OR REPLACE VIEW monster.{name} AS SELECT {columns};"


def function(arguments, columns, values):
    return f"""CREATE OR REPLACE FUNCTION monster.more({arguments}) RETURNS TABLE ({columns})
        LANGUAGE sql STABLE AS $$ SELECT {values} $$;"""


@pytest.fixture
def program(monkeypatch):
    """Turns this program into one with a further file of views, and perhaps a further migration."""

    def become(*texts, release="0.2.0", migration=None):
        added = {"views": {"99.sql": "\n".join(texts).encode()}}
        added["migrations"] = {"999.sql": migration.encode()} if migration else {}
        for module in ("schema", "views", "view_versions"):
            monkeypatch.setattr(f"monster.store.{module}.scripts", lambda name: scripts(name) | added[name])
        monkeypatch.setattr("monster.store.view_versions.version", lambda _: release)

    return become


@pytest.fixture
def analyst(db):
    role = Role(db, "analyst")
    db.rows(f"CREATE SCHEMA mine AUTHORIZATION {role.name}")
    return role


@on_both_servers
def test_users_objects_and_rights_outlive_the_upgrade_of_a_release(db, owner, analyst, as_owner):
    owner.run(kept("0.1", "database.sql"))
    guest = Role(db, "guest")
    owner.run(OLD_GRANTS.format(analyst.name))
    analyst.run(f"""
        CREATE VIEW mine.jobs WITH (security_barrier) AS TABLE monster.jobs;
        CREATE VIEW mine.legacy AS SELECT job_id, command FROM slurm.jobs;
        CREATE VIEW mine.usage AS {USAGE};
        CREATE VIEW mine.total AS SELECT sum(cpu_hours) FROM mine.usage;
        CREATE MATERIALIZED VIEW mine.saved AS {USAGE};
        CREATE INDEX ON mine.saved (user_name);
        CREATE VIEW mine.held AS SELECT * FROM monster.allocations_during('2000-01-01', '2100-01-01');
        CREATE FUNCTION mine.runs() RETURNS numeric
            RETURN (SELECT sum(runs) FROM monster.outcomes('2000-01-01', '2100-01-01'));
        CREATE FUNCTION mine.listed() RETURNS SETOF monster.jobs LANGUAGE sql AS 'TABLE monster.jobs';
        COMMENT ON VIEW mine.usage IS 'For invoices';
        GRANT USAGE ON SCHEMA mine TO {guest.name};
        GRANT SELECT (cpu_hours) ON mine.usage TO {guest.name}""")
    objects, saved = db.rows(USERS_OBJECTS), analyst.run("TABLE mine.saved")
    as_owner("migrate")
    assert (db.rows(USERS_OBJECTS), analyst.run("TABLE mine.saved")) == (objects, saved)
    assert "monster.usage_hours" in db.column(STAND_INS)
    assert "monster.jobs" not in db.column(STAND_INS)
    analyst.run("REFRESH MATERIALIZED VIEW mine.saved")
    for mine, ours in {
        "TABLE mine.usage": USAGE,
        "TABLE mine.saved": USAGE,
        "SELECT count(*) FROM mine.jobs": "SELECT count(*) FROM monster.jobs",
        "SELECT count(*) FROM mine.listed()": "SELECT count(*) FROM monster.jobs",
        "TABLE mine.legacy": "SELECT job_id, NULL FROM slurm.jobs",
        "SELECT job_id FROM mine.held": "SELECT job_id FROM allocations_during('2000-01-01', '2100-01-01')",
        "SELECT mine.runs()": "SELECT sum(runs) FROM monster.outcomes('2000-01-01', '2100-01-01')",
    }.items():
        assert sorted(analyst.run(mine), key=str) == sorted(map(tuple, db.rows(ours)), key=str) != []
    total = db.value(f"SELECT sum(cpu_hours) FROM ({USAGE}) u")
    assert guest.run("SELECT sum(cpu_hours) FROM mine.usage") == analyst.run("TABLE mine.total") == [(total,)]
    assert owner.readable() - analyst.readable() == {"monster.job_commands"}


def test_a_change_of_text_alone_is_applied(db, owner, as_owner, program, command):
    reader = Role(db, "reader")
    program(view("1 AS a, 2 AS b"), view("1", "dropped"), function("x int", "a int", "x"))
    as_owner("reader", reader.name)
    owner.run(f"""CREATE VIEW monster.own AS SELECT 5; REVOKE EXECUTE ON FUNCTION monster.more FROM PUBLIC;
        REVOKE SELECT ON monster.extra FROM {reader.name};
        GRANT SELECT (b) ON monster.extra TO {reader.name}""")
    program(view("3 AS b, 4 AS c"), view("6", "added"), function("x text", "b text", "x"))
    assert "monster db migrate" in command("sql", "SELECT 1", "--database-url", reader.url).err
    as_owner("migrate")
    assert command("sql", "TABLE added", "--database-url", reader.url).status == 0
    assert owner.run("SELECT * FROM monster.extra, monster.more('x'), monster.own") == [(3, 4, "x", 5)]
    assert owner.run("SELECT to_regclass('monster.dropped')") == [(None,)]
    assert reader.run("SELECT b FROM monster.extra") == [(3,)]
    for closed in ("SELECT c FROM monster.extra", "SELECT monster.more('x')", "TABLE monster.job_commands"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.run(closed)


def test_a_users_view_follows_each_change_and_leaves_nothing_behind(db, analyst, as_owner, program):
    program(view("1 AS a, 2 AS unread"), function("x int", "b int, unread int", "x, 0"))
    as_owner("reader", analyst.name)
    analyst.run("CREATE VIEW mine.both AS SELECT a, b FROM monster.extra, monster.more(10)")
    for n in (2, 3):
        arguments = f"y int DEFAULT {n}, x int DEFAULT 0"
        program(view(f"'' AS c, {n}::bigint AS a"), function(arguments, "c int, b int", "0, x * y"))
        as_owner("migrate")
        assert analyst.run("TABLE mine.both") == [(n, 10 * n)]
        assert db.column(STAND_INS) == ["monster.extra", "monster.more"]
    analyst.run("DROP VIEW mine.both")
    program()
    as_owner("migrate")
    assert [each for each in db.column(DEFINITIONS) if "former_" in each] == []


@pytest.mark.parametrize(
    ("made", "texts"),
    [
        ("VIEW mine.it AS TABLE monster.extra", []),
        ("VIEW mine.it AS TABLE monster.extra", [view("1 AS b")]),
        ("VIEW mine.it AS TABLE monster.extra", [view("1.5 AS a")]),
        ("VIEW mine.it AS SELECT to_json(e) FROM monster.extra e", [view("1 AS b")]),
        ("VIEW mine.it AS SELECT a FROM monster.more(1)", [function("x int", "b int", "x")]),
        ("VIEW mine.it AS SELECT monster.more(1)", [function("x int", "b int", "x")]),
        ("VIEW mine.it AS SELECT a FROM monster.more(1)", [function("", "a int", "1")]),
        ("FUNCTION mine.it() RETURNS int LANGUAGE sql AS 'SELECT a FROM monster.extra'", [view("1 AS b")]),
        ("VIEW monster.it AS SELECT 1 AS a", [view("2 AS a", "it")]),
    ],
)
def test_an_upgrade_that_would_break_a_users_object_changes_nothing(db, program, command, made, texts):
    program(view("1 AS a"), function("x int", "a int", "x"))
    assert command("db", "migrate", "--database-url", db.url).status == 0
    db.rows(f"CREATE SCHEMA mine; CREATE {made}")
    before = set(db.column(DEFINITIONS))
    program(*texts)
    done = command("db", "migrate", "--database-url", db.url)
    assert (done.status, ".it" in done.err, "drop it" in done.err) == (1, True, True), done.err
    assert set(db.column(DEFINITIONS)) == before


def test_a_migration_may_change_a_table_under_views_that_are_in_use(db, analyst, as_owner, program):
    as_owner("reader", analyst.name)
    analyst.run("CREATE VIEW mine.jobs AS SELECT job_id, name FROM monster.jobs")
    program(migration="ALTER TABLE monster_data.jobs ALTER restarts TYPE bigint")
    as_owner("migrate")
    assert analyst.run("TABLE mine.jobs") == []
    assert db.value("SELECT pg_typeof(max(restarts))::text FROM monster_data.runs") == "bigint"


def test_a_users_view_on_a_table_that_changes_is_named(owner, as_owner, program, command):
    as_owner("migrate")
    owner.run("CREATE VIEW public.raw AS SELECT restarts FROM monster_data.jobs")
    program(migration="ALTER TABLE monster_data.jobs ALTER restarts TYPE bigint")
    assert "view raw" in command("db", "migrate", "--database-url", owner.url).err


@pytest.mark.parametrize(("older", "came_first"), [("0.2.0", True), ("0.1.9", True), ("0.1.9", False)])
def test_an_older_program_leaves_newer_views_alone(owner, as_owner, program, command, older, came_first):
    if came_first:
        program(view("1 AS a"), release=older)
        as_owner("migrate")
    program(view("2 AS a"))
    as_owner("migrate")
    program(view("1 AS a"), release=older)
    assert "newer monster" in as_owner("migrate").err
    assert command("sql", "TABLE extra", "--database-url", owner.url).out.split()[-1] == "2"
    owner.run("COMMENT ON TABLE monster_data.view_objects IS NULL")
    as_owner("migrate")
    assert owner.run("TABLE monster.extra") == [(1,)]


def test_unchanged_views_are_neither_locked_nor_written(db, as_owner):
    as_owner("migrate")
    views = db.column(
        "SELECT identity FROM monster_data.view_objects, pg_views "
        "WHERE identity = schemaname || '.' || viewname"
    )
    rows = "SELECT xmin::text FROM monster_data.view_objects"
    before = db.column(rows)
    with psycopg.connect(db.url) as holder:
        holder.execute(f"LOCK {', '.join(views)} IN ACCESS SHARE MODE")
        as_owner("migrate")
    assert db.column(rows) == before != []


def test_commands_can_be_closed_to_a_view_on_their_earlier_form(db, analyst, as_owner, monkeypatch):
    as_owner("reader", analyst.name, "--commands")
    analyst.run("CREATE VIEW mine.commands AS SELECT command FROM monster.job_commands")
    start = b"VIEW monster.job_commands AS\nSELECT "
    changed = {name: text.replace(start, start + b"1 AS first, ") for name, text in scripts("views").items()}
    for module in ("views", "view_versions"):
        monkeypatch.setattr(f"monster.store.{module}.scripts", lambda _: changed)
    as_owner("migrate")
    assert (db.column(STAND_INS), analyst.run("TABLE mine.commands")) == (["monster.job_commands"], [])
    as_owner("reader", analyst.name)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        analyst.run("TABLE mine.commands")
