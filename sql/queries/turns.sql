-- name: try_lock
-- The first key spells "mons". Each collector of the cluster also shares a lock on the next key.
SELECT pg_try_advisory_lock(1836019315, key), pg_try_advisory_lock_shared(1836019316, key) FROM hashtext(%s) key

-- name: unlock_if_awaited
SELECT CASE WHEN EXISTS (
    SELECT FROM pg_locks
    WHERE locktype = 'advisory' AND classid = 1836019316 AND objid = hashtext(%s)::oid AND pid <> pg_backend_pid()
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
THEN pg_advisory_unlock(1836019315, hashtext(%s)) END

-- name: jobs_seen
SELECT (SELECT jobs_seen FROM monster_data.clusters WHERE name = %s)
