"""What readers and the owner can see, in a new database and in one that release 0.1 left."""

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from monster.store.statements import scripts
from tests.harness import Db
from tests.released.contents import kept

pytestmark = pytest.mark.empty_db

# What `monster db reader` of release 0.1 ran.
OLD_GRANTS = """
    GRANT USAGE ON SCHEMA monster, slurm TO {0};
    GRANT SELECT ON ALL TABLES IN SCHEMA monster, slurm TO {0};
    GRANT SELECT ON public.nodes TO {0};
    ALTER DEFAULT PRIVILEGES IN SCHEMA monster GRANT SELECT ON TABLES TO {0};
    REVOKE SELECT ON monster.job_commands FROM {0}"""
LEGACY_VIEWS = """
    SELECT schemaname || '.' || viewname FROM pg_views
    WHERE schemaname IN ('public', 'slurm') AND definition LIKE '%%monster_data.%%' ORDER BY 1"""


class Role(Db):
    """A role that an administrator made, and that connects as psql would: with no options."""

    def __init__(self, db, suffix):
        self.name = f"{conninfo_to_dict(db.url)['dbname']}_{suffix}"
        db.rows(f"CREATE ROLE {self.name} LOGIN")
        super().__init__(make_conninfo(db.url, user=self.name))

    def run(self, query):
        with psycopg.connect(self.url) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None

    def readable(self):
        return set(
            self.column(
                "SELECT relnamespace::regnamespace || '.' || relname FROM pg_class "
                "WHERE relnamespace::regnamespace::text IN ('monster', 'slurm', 'public') "
                "AND has_table_privilege(oid, 'SELECT')"
            )
        )

    def finds_the_views(self):
        return self.run("SELECT to_regclass('nodes'), to_regclass('jobs')") == self.run(
            "SELECT 'monster.nodes'::regclass, 'monster.jobs'::regclass"
        )


@pytest.fixture
def owner(db):
    role = Role(db, "owner")
    db.rows(f"ALTER DATABASE {conninfo_to_dict(db.url)['dbname']} OWNER TO {role.name}")
    return role


@pytest.fixture
def as_owner(owner, command):
    def run(*words):
        done = command("db", *words, "--database-url", owner.url)
        assert done.status == 0, done.err
        return done

    return run


@pytest.fixture
def old(owner):
    owner.run(kept("0.1", "database.sql"))


def test_the_owners_queries_for_monsters_nodes_keep_working(db, owner, as_owner):
    as_owner("reader", Role(db, "reader").name)
    assert owner.run("SELECT nodeid FROM nodes") == []


def test_a_reader_that_an_administrator_made_finds_the_views(db, as_owner):
    reader = Role(db, "reader")
    as_owner("reader", reader.name)
    assert reader.run("SELECT node, bmc FROM nodes") == reader.run("SELECT job_id FROM jobs") == []


def test_a_reader_with_public_first_is_mended_or_named(db, as_owner, command):
    reader = Role(db, "reader")
    db.rows(f"ALTER ROLE {reader.name} SET search_path = public, monster")
    assert f'ALTER ROLE "{reader.name}"' in as_owner("reader", reader.name).err
    assert command("db", "reader", reader.name, "--database-url", db.url).status == 0
    assert reader.finds_the_views()


def test_another_programs_table_is_not_hidden_from_it(db, owner, as_owner):
    owner.run("CREATE TABLE public.nodes AS SELECT 7 AS nodeid")
    reader = Role(db, "reader")
    assert "ALTER ROLE" in as_owner("reader", reader.name).err
    assert owner.run("TABLE nodes") == [(7,)]


def test_a_view_that_is_made_later_is_not_opened(db, owner, as_owner):
    reader = Role(db, "reader")
    as_owner("reader", reader.name)
    owner.run("DROP VIEW monster.job_commands CASCADE")
    for script in scripts("views").values():
        owner.run(script)
    owner.run("CREATE VIEW monster.mine AS TABLE monster.job_commands")
    assert not reader.readable() & {"monster.job_commands", "monster.mine"}
    as_owner("reader", reader.name)
    assert owner.readable() - reader.readable() == {"monster.job_commands", "monster.mine"}


@pytest.mark.usefixtures("old")
def test_an_upgrade_keeps_each_roles_rights_and_ends_default_privileges(db, owner, as_owner):
    plain, trusted, limited, guest = (Role(db, name) for name in ("plain", "trusted", "limited", "guest"))
    # As if this release had added it.
    owner.run("DROP VIEW monster.imports")
    for reader in (plain, trusted, limited):
        owner.run(OLD_GRANTS.format(reader.name))
    owner.run(
        f"GRANT SELECT ON monster.job_commands TO {trusted.name};"
        f"REVOKE SELECT ON monster.jobs FROM {limited.name};"
        f"GRANT USAGE ON SCHEMA monster TO {guest.name};"
        f"GRANT SELECT ON monster.schema_version, monster.polls TO {guest.name}"
    )
    before = {role: role.readable() for role in (owner, plain, trusted, limited, guest)}
    as_owner("migrate")
    added = owner.readable() - before[owner]
    assert "monster.imports" in added
    for reader in (plain, trusted, limited):
        assert reader.readable() == before[reader] | added
        assert reader.finds_the_views()
    assert guest.readable() == before[guest]
    assert db.rows("TABLE pg_default_acl") == []


@pytest.mark.usefixtures("old")
def test_rights_outlive_an_upgrade_under_default_privileges(db, owner, as_owner):
    plain, trusted = Role(db, "plain"), Role(db, "trusted")
    owner.run(OLD_GRANTS.format(plain.name))
    owner.run(OLD_GRANTS.format(trusted.name) + f"; GRANT SELECT ON monster.job_commands TO {trusted.name}")
    owner.run(f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {plain.name}")
    as_owner("migrate")
    assert owner.readable() - plain.readable() == {"monster.job_commands"}
    assert owner.readable() == trusted.readable()


@pytest.mark.parametrize("table", ["public.nodes", "slurm.cpu_load", "idrac.fans"])
def test_no_view_has_monsters_names_beside_one_of_its_tables(db, owner, as_owner, table):
    owner.run(f"CREATE SCHEMA slurm; CREATE SCHEMA idrac; CREATE TABLE {table} AS SELECT 7 AS nodeid")
    as_owner("migrate")
    assert (db.column(LEGACY_VIEWS), owner.run(f"TABLE {table}")) == ([], [(7,)])


@pytest.mark.usefixtures("old")
def test_an_upgrade_removes_such_views_unless_a_users_view_needs_one(db, owner, as_owner):
    owner.run("DROP VIEW public.nodes; CREATE TABLE public.nodes AS SELECT 7 AS nodeid")
    owner.run("CREATE VIEW public.mine AS SELECT count(*) > 0 FROM slurm.jobs")
    assert "DROP VIEW slurm.jobs" in as_owner("migrate").err
    assert (db.column(LEGACY_VIEWS), owner.run("TABLE public.mine")) == (["slurm.jobs"], [(True,)])
