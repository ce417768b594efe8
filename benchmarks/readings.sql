-- name: create
-- The tables of MonSter's pull mode, which are hypertables with the default index where the server can.
CREATE SCHEMA old_idrac;
CREATE TABLE old_idrac.temperatures (timestamp timestamptz NOT NULL, nodeid integer NOT NULL, source integer, fqdd integer, value integer);
CREATE TABLE old_idrac.fans (LIKE old_idrac.temperatures);
CREATE TABLE old_idrac.powercontrol (LIKE old_idrac.temperatures);
DO $$
DECLARE name text;
BEGIN
    FOREACH name IN ARRAY '{old_idrac.temperatures,old_idrac.fans,old_idrac.powercontrol}'::text[] LOOP
        IF to_regproc('hypertable_size') IS NULL THEN
            EXECUTE format('CREATE INDEX ON %s (timestamp DESC)', name);
        ELSE
            PERFORM create_hypertable(name::regclass, 'timestamp');
        END IF;
    END LOOP;
END
$$

-- name: fill
-- MonSter has no row for a sensor without a reading.
INSERT INTO old_idrac.{table}
SELECT time, node_id, 1, place, value
FROM monster_data.bmc_samples JOIN monster_data.bmc_sensors USING (sensor_set, cluster_id),
     monster_data.reading(wholes, thousandths, floats, place) value
WHERE kind = %s AND value IS NOT NULL
ORDER BY time, node_id, place

-- name: size
SELECT sum({size})::float8 FROM pg_class
WHERE relkind = 'r' AND (relnamespace::regnamespace || '.' || relname) ~ %s

-- name: fill_watts
-- The last day's watts of the whole nodes, and so many days like it before that.
INSERT INTO old_idrac.powercontrol
SELECT time - days * interval '24 hours', node_id, 1, 1, watts
FROM generate_series(%s, 0, -1) days, (
    SELECT * FROM monster_data.bmc_samples
    WHERE time > (SELECT max(time) FROM monster_data.bmc_samples) - interval '24 hours' ORDER BY time OFFSET 0) last_day

-- name: one_node
SELECT time, sensor, value FROM monster.bmc_readings
WHERE node = 'n7' AND time >= to_timestamp(%(since)s) AND time < to_timestamp(%(until)s)

-- name: one_node_of_monster
SELECT timestamp, fqdd, value
FROM (TABLE old_idrac.temperatures UNION ALL TABLE old_idrac.fans UNION ALL TABLE old_idrac.powercontrol) readings
WHERE nodeid = (SELECT node_id FROM monster_data.nodes WHERE name = 'n7')
  AND timestamp >= to_timestamp(%(since)s) AND timestamp < to_timestamp(%(until)s)

-- name: fleet_watts
SELECT * FROM monster.power_series(to_timestamp(%(since)s), to_timestamp(%(until)s), '1 hour')

-- name: fleet_watts_of_monster
SELECT date_bin('1 hour', timestamp, timestamptz '2000-01-01 00:00Z'), avg(watts)::float8
FROM (SELECT timestamp, sum(value) AS watts FROM old_idrac.powercontrol
      WHERE fqdd = 1 AND timestamp >= to_timestamp(%(since)s) AND timestamp < to_timestamp(%(until)s)
      GROUP BY 1) polls
GROUP BY 1 ORDER BY 1
