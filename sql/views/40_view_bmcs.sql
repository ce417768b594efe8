-- What the BMCs said.

-- One reading of a sample, from whichever of its arrays holds it.
CREATE OR REPLACE FUNCTION monster_data.reading(wholes smallint[], thousandths integer[], floats float8[], place integer)
RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(wholes[place]::float8, thousandths[place] / 1000::float8, floats[place]);

-- One of a sample's arrays, with NULL at some places.
CREATE OR REPLACE FUNCTION monster_data.without_places(readings anyarray, places integer[]) RETURNS anyarray
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT array_agg(CASE WHEN place <> ALL(places) THEN value END ORDER BY place) FROM unnest(readings) WITH ORDINALITY r (value, place)
$$;

CREATE OR REPLACE FUNCTION monster_data.reading_count(wholes smallint[], thousandths integer[], floats float8[]) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(cardinality(array_remove(wholes, NULL)), 0) + coalesce(cardinality(array_remove(thousandths, NULL)), 0)
       + coalesce(cardinality(array_remove(floats, NULL)), 0);

-- MonSter's push mode and Omnia polled nothing, so their pushed temperatures count where a node's hour has no others.
-- The planner cannot tell how few groups there are, and would sort every reading.
CREATE OR REPLACE FUNCTION monster_data.sensors_by_hour(cluster integer, since timestamptz, until timestamptz)
RETURNS SETOF monster_data.hourly_sensors
LANGUAGE plpgsql STABLE SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off
SET enable_sort = off SET enable_nestloop = off SET work_mem = '64MB' AS $$
BEGIN
    RETURN QUERY
    WITH heat AS MATERIALIZED (
        SELECT sensor_set, place, array_position('{inlet,cpu,gpu}', component) AS part, old_table IS NOT NULL AS imported
        FROM bmc_sensors WHERE cluster_id = cluster AND kind = 'temperature' AND component IN ('inlet', 'cpu', 'gpu')
    ), sums AS MATERIALIZED (
        SELECT node_id, hour, part, pushed, count(*)::integer AS samples, avg(value)::real AS mean, max(value)::real AS peak
        FROM (SELECT node_id, hour(time), part, pushed,
                     -- A real cannot hold every number that a BMC can write.
                     round(reading * 1000) / 1000 AS value
              FROM (SELECT node_id, time, 0 AS part, watts AS reading, false AS pushed
                    FROM bmc_samples
                    WHERE cluster_id = cluster AND time >= since AND time < until
                    UNION ALL
                    SELECT node_id, time, part, reading(wholes, thousandths, floats, place), false
                    FROM bmc_samples JOIN heat USING (sensor_set)
                    WHERE cluster_id = cluster AND time >= since AND time < until
                    UNION ALL
                    SELECT node_id, time, part, reading(wholes, thousandths, floats, place), true
                    FROM bmc_pushed_samples JOIN heat USING (sensor_set)
                    WHERE cluster_id = cluster AND time >= since AND time < until AND imported
                      AND EXISTS (SELECT FROM heat WHERE imported)) readings OFFSET 0) rounded
        GROUP BY node_id, hour, part, pushed
    )
    SELECT cluster, node_id, hour, coalesce(max(samples) FILTER (WHERE part = 0), 0),
           max(mean) FILTER (WHERE part = 0), max(peak) FILTER (WHERE part = 0),
           max(mean) FILTER (WHERE part = 1), max(peak) FILTER (WHERE part = 1),
           max(mean) FILTER (WHERE part = 2), max(peak) FILTER (WHERE part = 2),
           max(mean) FILTER (WHERE part = 3), max(peak) FILTER (WHERE part = 3)
    FROM (SELECT DISTINCT ON (node_id, hour, part) * FROM sums ORDER BY node_id, hour, part, pushed) parts
    GROUP BY node_id, hour;
END
$$;

CREATE OR REPLACE VIEW monster.bmc_readings AS
SELECT c.name AS cluster, s.time, n.name AS node, k.name AS sensor, k.kind, k.unit,
       monster_data.reading(s.wholes, s.thousandths, s.floats, k.place) AS value, k.component, s.pushed, k.metric, k.device
FROM (SELECT time, sensor_set, node_id, wholes, thousandths, floats, false AS pushed FROM monster_data.bmc_samples
      UNION ALL
      SELECT time, sensor_set, node_id, wholes, thousandths, floats, true FROM monster_data.bmc_pushed_samples) s
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.bmc_sensors k USING (sensor_set, cluster_id)
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('bmc_readings', $$
One row per sensor of a node's BMC and poll, or per value that it pushed.
time: When the poll began, or when the BMC took a value that it pushed.
sensor: The BMC's name for the sensor, made unique on the node.
kind: power, energy, temperature, fan, usage or other.
unit: W, J, kWh, C, RPM or %. A pushed value may have another, or none.
value: The reading, exactly as given. NULL if the sensor is absent or gave none.
component: What it measures: node (the whole of it), inlet, exhaust, cpu, memory or gpu. NULL for anything else.
pushed: Whether it came from a metric report.
metric: The MetricId of a pushed value.
device: Dell's FQDD of the part that a pushed value is about.
$$);

CREATE OR REPLACE VIEW monster.node_hardware AS
SELECT c.name AS cluster, n.name AS node, h.model, h.service_tag, h.power_state, h.health, h.start_time, h.end_time,
       h.manufacturer, h.bios_version, h.bmc_version
FROM monster_data.node_hardware h
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = h.cluster_id;

CALL monster_data.describe('node_hardware', $$
The intervals of what each node's BMC said that it was, from the poll that first saw it. They run on through gaps.
model: The maker's name for the machine.
service_tag: Dell's service tag, or another maker's serial number, as the BMC gives it.
power_state: On, Off, or another of Redfish's states.
health: OK, Warning or Critical. NULL if the BMC does not say, as when the node is off.
manufacturer: Who made the machine.
bios_version: The version of its BIOS.
bmc_version: The version of the BMC's firmware.
$$);

CREATE OR REPLACE VIEW monster.bmc_events AS
SELECT c.name AS cluster, n.name AS node, e.time, e.seen_time, e.severity, e.message,
       e.message_id, e.log, e.entry_id, e.raw_time, e.absent_time
FROM monster_data.bmc_events e
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = e.cluster_id;

CALL monster_data.describe('bmc_events', $$
The entries of the BMCs' system event logs, each once.
time: When it happened, corrected for the BMC's clock. NULL if the BMC's date cannot be right.
seen_time: When monster first read it.
severity: OK, Warning or Critical.
message: What the BMC wrote.
message_id: The maker's code for the message.
log: The BMC's name for the log.
entry_id: Its id in that log, where ids recur.
raw_time: Its time as the BMC wrote it.
absent_time: When the log was last read and did not have it yet. NULL if it came with the first read after a start.
$$);

CREATE OR REPLACE VIEW monster.bmc_states AS
SELECT c.name AS cluster, n.name AS node, s.start_time, s.end_time, s.address, s.problem, s.error, s.warning,
       s.streaming, s.stream_error
FROM monster_data.bmc_states s
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = s.cluster_id;

CALL monster_data.describe('bmc_states', $$
The intervals of how the reading of each node's BMC went. They run on while no collector polls.
address: Where the BMC was asked.
problem: The kind of error: unreachable, certificate, changed certificate, login, mapping or reply.
error: What failed, and the remedy. NULL if nothing did.
warning: What needs attention although the BMC is read, such as a serial that is not the mapping's.
streaming: Whether its telemetry stream was open. NULL where telemetry is turned off.
stream_error: Why the stream was not open.
$$);

CREATE OR REPLACE VIEW monster.bmc_status AS
SELECT c.name AS cluster, n.name AS node, coalesce(a.bmc, s.address) AS bmc, last.time AS last_good_time,
       -- A node's state stands still while its collector polls nothing.
       CASE WHEN (SELECT max(mark) FROM monster_data.source_marks WHERE (cluster_id, source) = (s.cluster_id, 'bmc'))
                 > monster_data.next_poll_by(p.time + p.step, p.step)
            THEN 'its collector no longer polls: check that one runs whose bmc.nodes lists it'
            ELSE coalesce(s.error, p.error) END AS error,
       s.problem, s.warning, s.start_time AS since, s.address, s.streaming, s.stream_error
FROM monster_data.bmc_states s
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = s.cluster_id
LEFT JOIN monster_data.node_aliases a ON a.node_id = s.node_id AND a.end_time IS NULL
LEFT JOIN (SELECT cluster_id, part, time, interval_seconds * interval '1 second' AS step, error
           FROM monster_data.source_marks m JOIN monster_data.source_polls USING (cluster_id, source, part)
           WHERE source = 'bmc' AND time = m.mark) p ON (p.cluster_id, p.part) = (s.cluster_id, s.part)
LEFT JOIN LATERAL (
    SELECT time FROM monster_data.bmc_samples WHERE node_id = s.node_id ORDER BY time DESC LIMIT 1) last ON true
WHERE s.end_time IS NULL;

CALL monster_data.describe('bmc_status', $$
One row per node whose BMC is polled, as of the last poll.
bmc: The name of the node's management controller.
last_good_time: The last poll that gave readings. NULL if none did that retention has kept.
error: What fails, and the remedy. NULL if nothing does.
problem: The kind of error: unreachable, certificate, changed certificate, login, mapping or reply. NULL if it is the collector's.
warning: What needs attention although the BMC is read, such as a serial that is not the mapping's.
since: Since when the rest of this row has been so.
address: Where the BMC is asked.
streaming: Whether its telemetry stream is open. NULL where telemetry is turned off.
stream_error: Why the stream is not open.
$$);

CREATE OR REPLACE VIEW monster.bmc_gaps AS
SELECT c.name AS cluster, n.name AS node, g.time + g.step AS start_time, g.next AS end_time,
       (SELECT error FROM monster_data.bmc_states s
        WHERE s.node_id = n.node_id AND s.error IS NOT NULL AND s.start_time < g.next
          AND (s.end_time IS NULL OR s.end_time > g.time + g.step)
        ORDER BY s.start_time LIMIT 1) AS error
FROM monster_data.nodes n
JOIN monster_data.clusters c USING (cluster_id),
     LATERAL (SELECT time, interval_seconds * interval '1 second' AS step, lead(time) OVER (ORDER BY time) AS next
              FROM monster_data.bmc_samples WHERE node_id = n.node_id) g
WHERE g.next > monster_data.next_poll_by(g.time, g.step);

CALL monster_data.describe('bmc_gaps', $$
The times between two readings of a node's BMC in which polls gave none. Name a node, since it reads every poll.
end_time: The poll that ended it.
error: The first error in it. NULL if no collector ran, or if the BMC was slower than the interval.
$$);

CREATE OR REPLACE FUNCTION monster.sensor_hours(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, hour timestamptz, samples integer, mean_watts real, peak_watts real,
    mean_inlet_celsius real, peak_inlet_celsius real, mean_cpu_celsius real, peak_cpu_celsius real,
    mean_gpu_celsius real, peak_gpu_celsius real)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT c.name, n.name, hour, samples, mean_watts, peak_watts, mean_inlet_celsius, peak_inlet_celsius,
           mean_cpu_celsius, peak_cpu_celsius, mean_gpu_celsius, peak_gpu_celsius
    FROM rollup_hours(NULL::hourly_sensors, since, until, true, in_cluster) h
    JOIN nodes n USING (node_id)
    JOIN clusters c ON c.cluster_id = h.cluster_id
$$;

CALL monster_data.describe('sensor_hours', $$
The main readings of each node's BMC by the hour. These outlive retention.
samples: Number of polls that gave readings.
mean_watts: The mean of the whole node's power, in watts.
peak_watts: Its highest reading.
mean_inlet_celsius: The mean temperature of the air at the inlet.
peak_inlet_celsius: Its highest reading.
mean_cpu_celsius: The mean temperature of the CPUs.
peak_cpu_celsius: The highest reading of any of them.
mean_gpu_celsius: The mean temperature of the GPUs.
peak_gpu_celsius: The highest reading of any of them.
$$);
