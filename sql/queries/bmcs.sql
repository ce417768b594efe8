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

-- name: drop_polled_twins
DELETE FROM monster_data.bmc_samples old
WHERE cluster_id = %(cluster_id)s AND old_database IS NOT NULL
  AND time BETWEEN to_timestamp(%(first)s - %(near)s) AND to_timestamp(%(last)s + %(near)s)
  AND EXISTS (
      SELECT FROM monster_data.bmc_samples own
      WHERE own.node_id = old.node_id AND own.old_database IS NULL AND own.time BETWEEN to_timestamp(%(first)s) AND to_timestamp(%(last)s)
        AND own.time BETWEEN old.time - make_interval(secs => %(near)s) AND old.time + make_interval(secs => %(near)s))

-- name: blank_pushed_twins
-- An imported sample has all of a node's reports of one second, and monster may have received only some of them.
WITH own AS MATERIALIZED (
    SELECT node_id, sensor_set, range_agg(tstzrange(time - near, time + near, '[]')) AS times
    FROM monster_data.bmc_pushed_samples, make_interval(secs => %(near)s) near
    WHERE cluster_id = %(cluster_id)s AND old_database IS NULL AND time BETWEEN to_timestamp(%(first)s) AND to_timestamp(%(last)s)
    GROUP BY 1, 2
), pairs AS MATERIALIZED (
    SELECT node_id, time, old.sensor_set, own.sensor_set AS own_set
    FROM monster_data.bmc_pushed_samples old JOIN own USING (node_id)
    WHERE cluster_id = %(cluster_id)s AND old_database IS NOT NULL AND times @> time
      AND time BETWEEN to_timestamp(%(first)s - %(near)s) AND to_timestamp(%(last)s + %(near)s)
), twins AS MATERIALIZED (
    SELECT node_id, time, sensor_set, array_agg(place) AS places
    FROM pairs JOIN (
        SELECT p.sensor_set, own_set, a.place
        FROM (SELECT DISTINCT sensor_set, own_set FROM pairs) p
        JOIN monster_data.bmc_sensors a ON (a.sensor_set, a.cluster_id) = (p.sensor_set, %(cluster_id)s)
        JOIN monster_data.bmc_sensors b ON (b.sensor_set, b.cluster_id, lower(b.metric)) = (own_set, %(cluster_id)s, lower(a.metric))
        WHERE a.name = b.name OR a.device = b.device) same USING (sensor_set, own_set)
    GROUP BY 1, 2, 3)
UPDATE monster_data.bmc_pushed_samples s
SET wholes = monster_data.without_places(wholes, places), thousandths = monster_data.without_places(thousandths, places),
    floats = monster_data.without_places(floats, places)
FROM twins t
WHERE (s.node_id, s.time, s.sensor_set) = (t.node_id, t.time, t.sensor_set) AND s.cluster_id = %(cluster_id)s
  AND s.time BETWEEN to_timestamp(%(first)s - %(near)s) AND to_timestamp(%(last)s + %(near)s)

-- name: drop_blank_samples
DELETE FROM monster_data.bmc_pushed_samples
WHERE cluster_id = %(cluster_id)s AND old_database IS NOT NULL AND monster_data.reading_count(wholes, thousandths, floats) = 0
  AND time BETWEEN to_timestamp(%(first)s - %(near)s) AND to_timestamp(%(last)s + %(near)s)
