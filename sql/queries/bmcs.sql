-- name: known_sensor_sets
SELECT sensor_set FROM monster_data.bmc_sensors WHERE cluster_id = %s AND sensor_set = ANY(%s::bigint[]) AND place = 1

-- name: add_new
-- Two collectors may read one BMC for a while, and a BMC gives old events and pushed values again.
INSERT INTO {table} ({columns}) SELECT {columns} FROM {stage} ON CONFLICT DO NOTHING

-- name: mark
SELECT mark FROM monster_data.source_marks WHERE (cluster_id, source, part) = (%s, 'bmc', %s)

-- name: listed_nodes
SELECT n.name, f.hostname
FROM monster_data.node_configs f
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = f.cluster_id
WHERE c.name = %s AND f.end_time IS NULL
ORDER BY node_id

-- name: lock_unless_slurm_is_polled
SELECT cluster_id FROM monster_data.clusters WHERE cluster_id = %s AND mark IS NULL FOR UPDATE SKIP LOCKED

-- name: count_change
-- A collector of Slurm then reads the cluster's intervals again.
UPDATE monster_data.clusters SET revision = revision + 1 WHERE cluster_id = %s
