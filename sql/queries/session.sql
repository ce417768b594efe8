-- name: limit
SELECT set_config(%s, ceil(%s * 1000)::text, false)

-- name: is_restoring
SELECT coalesce(current_setting('timescaledb.restoring', true)::boolean, false)

-- name: lock_holder
-- The session that most likely keeps a collector waiting, of those whose transaction is at least so many seconds old.
-- Only a privileged role sees the age of another role's transaction.
SELECT a.pid, a.usename::text, a.application_name, bool_or(l.mode <> 'AccessShareLock') AS writes
FROM pg_locks l JOIN pg_stat_activity a USING (pid) JOIN pg_class c ON c.oid = l.relation
     JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE l.granted AND n.nspname = 'monster_data' AND l.database = a.datid AND a.datname = current_database()
  AND a.pid <> pg_backend_pid() AND a.usename IS NOT NULL AND cardinality(pg_blocking_pids(a.pid)) = 0
  AND coalesce(a.xact_start <= clock_timestamp() - %s * interval '1 s', a.application_name <> 'monster')
GROUP BY a.pid, a.usename, a.application_name, a.xact_start
ORDER BY bool_or(l.mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')) DESC,
         writes DESC, a.xact_start
LIMIT 1

-- name: forbidden_tables
SELECT quote_ident(current_user), array_agg(c.relname::text ORDER BY c.relname)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = 'monster_data' AND c.relkind = 'r' AND EXISTS (
    SELECT FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege
    WHERE NOT has_table_privilege(c.oid, privilege))

-- name: activity
-- Whether a session whose client waits has long been idle, and so has not read the query; and who blocks it.
SELECT starts_with(state, 'idle') AND state_change < clock_timestamp() - interval '2 s',
       array_to_string(pg_blocking_pids(pid), ', ')
FROM pg_stat_activity WHERE pid = %s

-- name: migration_holder
-- The key is that of "lock" in schema.sql.
SELECT pid FROM pg_locks
WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND (classid::bigint << 32) + objid::bigint = 30803296913024370
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND pid <> pg_backend_pid()
