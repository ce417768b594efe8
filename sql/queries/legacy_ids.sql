-- The ids and the layout that the views with MonSter's names keep from imported databases.

-- name: layout
SELECT name, columns, types FROM monster_data.legacy_tables ORDER BY name

-- name: set_table
INSERT INTO monster_data.legacy_tables VALUES (%s, %s, %s)
ON CONFLICT (name) DO UPDATE SET columns = excluded.columns, types = excluded.types

-- name: lock_nodes
LOCK monster_data.nodes IN SHARE ROW EXCLUSIVE MODE

-- name: nodeids
SELECT node_id, name, coalesce(n.legacy_id, node_id), coalesce(o.nodeid = coalesce(n.legacy_id, node_id), false)
FROM monster_data.nodes n LEFT JOIN monster_data.legacy_nodes o USING (node_id)
ORDER BY node_id

-- name: pass_ids
-- Later nodes are numbered beyond this id and all that are in use.
SELECT setval(sequence, greatest(%s::bigint, pg_sequence_last_value(sequence), 1))
FROM CAST(pg_get_serial_sequence('monster_data.nodes', 'node_id') AS regclass) sequence

-- name: free_id
SELECT nextval(pg_get_serial_sequence('monster_data.nodes', 'node_id'))

-- name: set_nodeids
UPDATE monster_data.nodes n SET legacy_id = nullif(given.nodeid, n.node_id)
FROM unnest(%s::integer[], %s::integer[]) AS given (node_id, nodeid)
WHERE n.node_id = given.node_id

-- name: forget_old_nodes
-- A node that is in two databases keeps the row whose id it has.
DELETE FROM monster_data.legacy_nodes o
USING monster_data.nodes n, jsonb_to_recordset(%s) AS given (node_id integer, nodeid integer)
WHERE n.node_id = o.node_id AND given.node_id = o.node_id AND given.nodeid IN (o.nodeid, coalesce(n.legacy_id, n.node_id))

-- name: add_old_nodes
INSERT INTO monster_data.legacy_nodes SELECT * FROM jsonb_populate_recordset(NULL::monster_data.legacy_nodes, %s)
ON CONFLICT DO NOTHING

-- name: names
SELECT list, name, id, old_row FROM monster_data.legacy_names ORDER BY list, name

-- name: add_name
INSERT INTO monster_data.legacy_names VALUES (%s, %s, %s, %s)

-- name: note_pushes
-- Only the first and last value of each five minutes are looked at.
INSERT INTO monster_data.pushed_spans AS known (node_id, cluster_id, imported, metric, spans)
SELECT node_id, cluster_id, %(imported)s, metric, range_agg(tstzrange(first, last + interval '10 minutes'))
FROM (SELECT node_id, cluster_id, sensor_set, min(time) AS first, max(time) AS last
      FROM {rows}
      WHERE cluster_id = %(cluster_id)s AND time >= to_timestamp(%(since)s) AND time < to_timestamp(%(until)s)
      GROUP BY node_id, cluster_id, sensor_set, date_bin('5 minutes', time, '2000-01-01 00:00Z')) s
JOIN (SELECT DISTINCT sensor_set, coalesce(lower(metric), old_table) AS metric FROM monster_data.bmc_sensors
      WHERE coalesce(lower(metric), old_table) IN (SELECT lower(metric) FROM monster_data.polled_metrics)) k
     USING (sensor_set)
GROUP BY node_id, cluster_id, metric
ORDER BY node_id, metric
ON CONFLICT (node_id, metric, imported) DO UPDATE SET spans = known.spans + excluded.spans

-- name: old_rows
-- This one is asked of the old database.
SELECT to_jsonb(t) FROM {table} t
