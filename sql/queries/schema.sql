-- name: lock
-- Held until the transaction ends, so a killed process leaves nothing locked. The key spells "monster".
SELECT pg_advisory_xact_lock(30803296913024370)

-- name: has_migrations
SELECT EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = ('monster_data', 'migrations'))

-- name: create_migrations
CREATE SCHEMA monster_data;
CREATE SCHEMA monster;
CREATE TABLE monster_data.migrations (
    version integer PRIMARY KEY,
    applied_time timestamptz NOT NULL DEFAULT now()
);
CREATE VIEW monster.schema_version AS SELECT coalesce(max(version), 0) AS version FROM monster_data.migrations

-- name: version
-- Through a view, which a reader may use too.
SELECT version FROM monster.schema_version

-- name: record_migration
INSERT INTO monster_data.migrations (version) VALUES (%s)

-- name: record_rollup
INSERT INTO monster_data.rollups VALUES (%s, %s) ON CONFLICT (rollup) DO UPDATE SET follows = excluded.follows

-- name: database
SELECT current_database(), current_user, current_setting('server_encoding'),
       has_database_privilege(current_database(), 'CREATE')

-- name: tables_of_monster
-- What has one of the given names and is no view of monster's, and MonSter's other tables that hold its node ids.
SELECT n.nspname || '.' || c.relname
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE CASE WHEN n.nspname || '.' || c.relname = ANY(%s)
           THEN c.relkind <> 'v' OR pg_get_viewdef(c.oid) NOT LIKE '%%monster_data.%%'
           ELSE n.nspname ~ '^(idrac|slurm$)' AND c.relkind IN ('r', 'p')
                AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'nodeid') END
ORDER BY 1

-- name: taken_names
SELECT n.nspname || '.' || c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname || '.' || c.relname = ANY(%s)

-- name: drop_view
DROP VIEW {view}

-- name: create_view
CREATE SCHEMA IF NOT EXISTS {schema};
CREATE OR REPLACE VIEW {view} AS {query}

-- name: neutral_search_path
-- Whatever the role's own path is, an extension goes to schema public, where a restore expects it.
SET LOCAL search_path = public, monster

-- name: reading_session
SELECT set_config('search_path', 'monster, ' || current_setting('search_path'), false),
       set_config('default_transaction_read_only', 'on', false),
       set_config('jit', 'off', false),
       -- A forgotten LOCK would otherwise make every command hang without a word.
       set_config('lock_timeout', coalesce(nullif(current_setting('lock_timeout'), '0'), '30s'), false)

-- name: writing_session
-- Compiling a statement takes longer than any of the writer's takes to run.
SET jit = off;
-- So that a collector that hangs or vanishes does not keep its locks.
SET idle_in_transaction_session_timeout = '2min';
SET tcp_keepalives_idle = 10;
SET tcp_keepalives_interval = 5;
SET tcp_keepalives_count = 3
