-- Stores the readings of an old database's BMCs.

-- name: allow_idling
SET LOCAL idle_in_transaction_session_timeout = 0

-- name: frozen_until
SELECT max(pruned) FROM monster_data.source_marks WHERE (cluster_id, source) = (%s, 'bmc')

-- name: own_sensors
SELECT DISTINCT name, kind, unit, component, metric, device FROM monster_data.bmc_sensors
WHERE cluster_id = %s AND old_table IS NULL ORDER BY name

-- name: sensors_of_sets
SELECT sensor_set, name, kind, unit, component, metric, device FROM monster_data.bmc_sensors
WHERE cluster_id = %s AND sensor_set = ANY(%s::bigint[])

-- name: stored_samples
SELECT node_id, monster_data.epoch(time), sensor_set, coalesce(old_database, 0),
       CASE WHEN old_database = %(old_database)s THEN {content} ELSE 0 END
FROM {table}
WHERE cluster_id = %(cluster_id)s AND node_id = ANY(%(nodes)s::integer[])
  AND time >= to_timestamp(%(since)s) AND time < to_timestamp(%(until)s)

-- name: reading_count
monster_data.reading_count(wholes, thousandths, floats)

-- name: milliwatts
coalesce(round(watts * 1000)::integer, 0)

-- name: delete_samples
-- Gives the number of readings that they had, by their old table. An hour's energy is made again only if the
-- number of its samples changes, or if its digest is gone.
WITH gone AS (
    DELETE FROM {table} s USING unnest(%(nodes)s::integer[], %(times)s::bigint[]) d (node_id, time)
    WHERE (s.node_id, s.time) = (d.node_id, to_timestamp(d.time)) AND s.cluster_id = %(cluster_id)s
      AND s.time >= to_timestamp(%(since)s) AND s.time < to_timestamp(%(until)s)
      AND (s.old_database = %(old_database)s OR s.sensor_set = %(no_sensors)s)
    RETURNING sensor_set, cluster_id, wholes, thousandths, floats
), digests AS (
    DELETE FROM monster_data.energy_inputs
    WHERE cluster_id = %(cluster_id)s AND hour >= to_timestamp(%(since)s - 7200) AND hour < to_timestamp(%(until)s + 3600))
SELECT old_schema || '.' || old_table, count(monster_data.reading(wholes, thousandths, floats, place))
FROM gone JOIN monster_data.bmc_sensors USING (sensor_set, cluster_id) GROUP BY 1

-- name: own_polls
SELECT count(*) FROM monster_data.source_polls
WHERE (cluster_id, source) = (%(cluster_id)s, 'bmc') AND part <> %(part)s
  AND time >= to_timestamp(%(since)s - 3600) AND time < to_timestamp(%(until)s + 3600)

-- name: log_polls
-- Energy and retention go by the log of polls, and by the mark.
WITH logged AS (
    INSERT INTO monster_data.source_polls (cluster_id, source, part, time, duration_seconds, interval_seconds)
    SELECT %(cluster_id)s, 'bmc', %(part)s, to_timestamp(time), 0, %(interval)s FROM unnest(%(times)s::bigint[]) time
    ON CONFLICT DO NOTHING)
INSERT INTO monster_data.source_marks AS m (cluster_id, source, part, mark)
VALUES (%(cluster_id)s, 'bmc', %(part)s, to_timestamp(%(last)s))
ON CONFLICT (cluster_id, source, part) DO UPDATE SET mark = greatest(m.mark, excluded.mark)
