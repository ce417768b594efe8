-- Brings the spool's table from format 1 to format 2. The statements named alter_ run in this order.

-- name: alter_address
ALTER TABLE polls RENAME source TO address

-- name: alter_source
ALTER TABLE polls ADD source TEXT NOT NULL DEFAULT 'slurm'

-- name: alter_old_index
DROP INDEX polls_without_data

-- name: alter_new_index
CREATE INDEX polls_without_data ON polls (follows, aside, size, time, address, cluster, source)

-- name: alter_format
PRAGMA user_version = 2

-- name: ids
SELECT id FROM polls ORDER BY id

-- name: entry
SELECT data FROM polls WHERE id = :id

-- name: replace_entry
UPDATE polls SET data = :data, size = length(:data) WHERE id = :id

-- name: add_shares
INSERT INTO polls (source, address, cluster, time, aside, size, data)
SELECT 'shares', address, cluster, time, aside, length(:data), :data FROM polls WHERE id = :id AND cluster IS NOT NULL
