-- The spool is SQLite.

-- name: format
PRAGMA user_version

-- name: create
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS polls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The id of the chain's first poll, or NULL for that poll itself.
    follows INTEGER,
    source TEXT NOT NULL,
    cluster TEXT,
    time INTEGER NOT NULL,
    -- The database refused it, or its chain cannot be read. It is tried again when a collector starts.
    aside INTEGER NOT NULL,
    size INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS polls_without_data ON polls (follows, aside, size, time, source, cluster);
PRAGMA user_version = 1;
COMMIT;

-- name: begin
BEGIN IMMEDIATE

-- name: status
SELECT count(*) - coalesce(sum(aside), 0), coalesce(sum(aside), 0), coalesce(sum(size), 0) FROM polls

-- name: chain_length
SELECT count(*) FROM polls WHERE (id = ?1 OR follows = ?1) AND aside = ?2

-- name: append
INSERT INTO polls (follows, source, cluster, time, aside, size, data) VALUES (?, ?, ?, ?, ?, ?, ?)

-- name: holds
SELECT EXISTS (SELECT 1 FROM polls WHERE NOT aside AND (source = ?1 OR cluster = ?2))

-- name: oldest_chain
WITH oldest AS (SELECT min(coalesce(follows, id)) AS id FROM polls WHERE NOT aside AND (source = ?1 OR cluster = ?2))
SELECT id, data FROM polls WHERE id = (SELECT id FROM oldest) OR follows = (SELECT id FROM oldest) ORDER BY id

-- name: remove_chain
-- Not if it has grown since it was read: its later polls need the earlier ones.
DELETE FROM polls
WHERE (id = :first OR follows = :first) AND NOT EXISTS (SELECT 1 FROM polls WHERE follows = :first AND id > :last)

-- name: set_aside
UPDATE polls SET aside = 1 WHERE id = ?1 OR follows = ?1

-- name: retry_set_aside
UPDATE polls SET aside = 0 WHERE aside AND source = ?
