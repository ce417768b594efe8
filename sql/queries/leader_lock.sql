-- A lock's name is that of a cluster and a source. The first key spells "mons".

-- name: try_lock
-- Each collector that wants the lock also shares one on the next key, by which the holder knows of it.
SELECT pg_try_advisory_lock(1836019315, key), pg_try_advisory_lock_shared(1836019316, key) FROM hashtext(%(name)s) key

-- name: unlock_if_awaited
SELECT CASE WHEN EXISTS (
    SELECT FROM pg_locks
    WHERE locktype = 'advisory' AND classid = 1836019316 AND objid = hashtext(%(name)s)::oid AND pid <> pg_backend_pid()
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
THEN pg_advisory_unlock(1836019315, hashtext(%(name)s)) END
