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
    address TEXT NOT NULL,
    cluster TEXT,
    time INTEGER NOT NULL,
    -- The database refused it, or its chain cannot be read. It is tried again when a collector starts.
    aside INTEGER NOT NULL,
    size INTEGER NOT NULL,
    data BLOB NOT NULL,
    -- The name of the source, which tells what type of poll `data` holds.
    source TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS polls_without_data ON polls (follows, aside, size, time, address, cluster, source);
PRAGMA user_version = 2;
COMMIT;

-- name: begin
BEGIN IMMEDIATE

-- name: status
SELECT count(*) - coalesce(sum(aside), 0), coalesce(sum(aside), 0), coalesce(sum(size), 0) FROM polls
WHERE source = :source

-- name: chain_length
SELECT count(*) FROM polls WHERE (id = :first OR follows = :first) AND aside = :aside

-- name: append
INSERT INTO polls (follows, source, address, cluster, time, aside, size, data)
VALUES (:follows, :source, :address, :cluster, :time, :aside, length(:data), :data)

-- name: any_waiting
SELECT 1 FROM polls WHERE source = :source AND NOT aside AND (address = :address OR cluster = :cluster) LIMIT 1

-- name: oldest_chain
WITH oldest AS (
    SELECT min(coalesce(follows, id)) AS id FROM polls
    WHERE source = :source AND NOT aside AND (address = :address OR cluster = :cluster))
SELECT id, data FROM polls WHERE id = (SELECT id FROM oldest) OR follows = (SELECT id FROM oldest) ORDER BY id

-- name: remove_chain
-- Not if it has grown since it was read: its later polls need the earlier ones.
DELETE FROM polls
WHERE (id = :first OR follows = :first) AND NOT EXISTS (SELECT 1 FROM polls WHERE follows = :first AND id > :last)

-- name: set_aside
UPDATE polls SET aside = 1 WHERE id = :first OR follows = :first

-- name: retry_set_aside
UPDATE polls SET aside = 0 WHERE aside AND source = :source AND address = :address
