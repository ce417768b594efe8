-- name: cluster_tables
SELECT c.relname::text, array_agg(a.attname::text ORDER BY a.attnum)
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
WHERE c.relnamespace = 'monster_data'::regnamespace AND c.relkind = 'r'
  AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
GROUP BY c.relname
HAVING bool_or(a.attname = 'cluster_id')

-- name: lock_cluster
SELECT cluster_id FROM monster_data.clusters WHERE name = %s FOR UPDATE

-- name: lock_sources
SELECT FROM monster_data.source_marks WHERE cluster_id = %s FOR UPDATE

-- name: delete_cluster_rows
DELETE FROM {table} WHERE cluster_id = %s

-- name: cluster_names
SELECT name FROM monster_data.clusters ORDER BY name

-- name: status
SELECT c.name AS cluster,
       (SELECT min(time) FROM monster_data.polls p WHERE p.cluster_id = c.cluster_id) AS first_poll,
       c.jobs_seen AS last_good_poll,
       (SELECT count(*) FROM monster_data.node_states_open s WHERE s.cluster_id = c.cluster_id) AS nodes,
       (SELECT count(*) FROM monster_data.jobs j WHERE j.cluster_id = c.cluster_id) AS jobs
FROM monster_data.clusters c
ORDER BY c.name

-- name: server
SELECT current_setting('server_version'), pg_database_size(current_database()) / 1048576, pg_is_in_recovery(),
       date_part('epoch', clock_timestamp())

-- name: use_one_snapshot
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ

-- name: is_collecting
-- Looks for a leader lock: see leader_lock.sql.
SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = 1836019316)

-- name: lock_ids
LOCK monster_data.clusters, monster_data.nodes IN SHARE ROW EXCLUSIVE MODE

-- name: offsets
-- What to add to copied ids. Nodes move by whole blocks, so they keep their places in the samples.
SELECT coalesce((SELECT max(cluster_id) FROM monster_data.clusters), 0),
       coalesce((SELECT max(greatest(node_id, legacy_id)) / 64 + 1 FROM monster_data.nodes), 0),
       EXISTS (SELECT FROM monster_data.polls WHERE cluster_id IS NULL)

-- name: copy_out
COPY (SELECT {columns} FROM {table} WHERE cluster_id IS NOT NULL OR {unnamed_too}) TO STDOUT (FORMAT binary)

-- name: shifted_id
{column} + {offset}

-- name: shifted_node_id
-- 0 is no node.
CASE WHEN {column} = 0 THEN 0 ELSE {column} + {offset} END

-- name: no_legacy_id
-- It is given after the copy, where it is free.
NULL::integer

-- name: advance_sequences
SELECT setval(pg_get_serial_sequence('monster_data.clusters', 'cluster_id'), max(cluster_id)) FROM monster_data.clusters;
SELECT setval(pg_get_serial_sequence('monster_data.nodes', 'node_id'), max(greatest(node_id, legacy_id))) FROM monster_data.nodes

-- name: analyze
ANALYZE {table}
