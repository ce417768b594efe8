-- One node's power, temperatures and fans over time.

-- One node's polled readings of a kind.
CREATE OR REPLACE FUNCTION monster_data.node_readings(node integer, of_kind text, since timestamptz, until timestamptz)
RETURNS TABLE ("time" timestamptz, name text, unit text, component text, value float8)
LANGUAGE plpgsql STABLE SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH sensors AS MATERIALIZED (
        SELECT * FROM bmc_sensors WHERE kind = of_kind AND cluster_id = (SELECT cluster_id FROM nodes WHERE node_id = node))
    SELECT time, name, unit, component, reading(wholes, thousandths, floats, place)
    FROM charted_samples JOIN sensors USING (sensor_set) WHERE node_id = node AND time >= since AND time < until;
END
$$;

CREATE OR REPLACE FUNCTION monster.sensor_series(
    since timestamptz, until timestamptz, in_cluster text, step interval, of_node text, of_kind text)
RETURNS TABLE ("time" timestamptz, name text, unit text, value float8)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off
SET plan_cache_mode = force_custom_plan SET work_mem = '64MB' AS $$
#variable_conflict use_column
DECLARE
    w record;
    length interval := greatest(date_part('epoch', step), 1) * interval '1 second';
    -- Readings that are further apart have a gap between them.
    bmc_lasts interval;
    slurm_lasts interval;
    stored_from timestamptz;
    stored_until timestamptz;
BEGIN
    IF (of_kind IN ('power', 'temperature', 'fan')) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = format('there is no series of %L: give power, temperature or fan', of_kind);
    END IF;
    SELECT p.*, node_id, frozen, r.rolled AS sensors_rolled INTO w
    FROM energy_periods(since, until, coalesce(in_cluster, '')) p
    JOIN nodes n USING (cluster_id) JOIN energy_progress USING (cluster_id) JOIN rollup_progress r USING (cluster_id)
    WHERE n.name = of_node AND rollup = 'sensors';
    IF NOT FOUND THEN
        RETURN;
    END IF;
    stored_from := w.since;
    stored_until := w.since;
    IF length >= '1 hour' OR (w.since < w.frozen AND of_kind <> 'fan') THEN
        length := ceil(date_part('epoch', length) / 3600) * interval '1 hour';
        IF of_kind <> 'fan' THEN
            stored_from := least(next_hour(w.since), w.until);
            stored_until := greatest(stored_from, least(
                hour(w.until), CASE of_kind WHEN 'power' THEN w.rolled ELSE coalesce(w.sensors_rolled, stored_from) END));
        END IF;
    ELSE
        SELECT max(reading_lasts(interval_seconds, delay_seconds)) * interval '1 second' INTO bmc_lasts
        FROM bmc_samples WHERE node_id = w.node_id AND time >= w.since AND time < w.until;
        SELECT max(reading_lasts(interval_seconds, 0)) * interval '1 second' INTO slurm_lasts
        FROM polls WHERE of_kind = 'power' AND cluster_id = w.cluster_id AND time >= w.since AND time < w.until;
    END IF;
    RETURN QUERY
    WITH power AS (
        SELECT hour AS time, energy_source(job_joules + idle_joules + unknown_joules, slurm_joules) AS name,
               (job_joules + idle_joules + unknown_joules) / seconds AS value, seconds AS weight
        FROM hourly_node_energy
        WHERE cluster_id = w.cluster_id AND node_id = w.node_id AND hour >= stored_from AND hour < stored_until AND seconds > 0
        UNION ALL
        -- The readings of an hour that is not stored weigh as much as the time that they span.
        SELECT min(time), source, avg(watts), greatest(seconds(min(time), max(time)), 1)
        FROM (SELECT * FROM monster.node_power WHERE time >= w.since AND time < stored_from
              UNION ALL
              SELECT * FROM monster.node_power WHERE time >= stored_until AND time < w.until) unstored
        WHERE cluster = in_cluster AND node = of_node
        GROUP BY source, step_of(time, least(length, '1 hour')), step_of(time, length)
    ), readings AS (
        SELECT * FROM node_readings(w.node_id, of_kind, w.since, stored_from)
        UNION ALL
        SELECT * FROM node_readings(w.node_id, of_kind, stored_until, w.until)
    ), heat AS (
        SELECT hour AS time, part.*
        FROM hourly_sensors, LATERAL (
            VALUES ('inlet', peak_inlet_celsius::numeric::float8), ('cpu', peak_cpu_celsius::numeric::float8),
                   ('gpu', peak_gpu_celsius::numeric::float8)) part (name, value)
        WHERE node_id = w.node_id AND hour >= stored_from AND hour < stored_until
        UNION ALL
        SELECT time, component, value FROM readings WHERE component IN ('inlet', 'cpu', 'gpu')
    ), steps (time, name, unit, value) AS (
        SELECT step_of(time, length), name, 'W', sum(value * weight) / sum(weight) FROM power WHERE of_kind = 'power' GROUP BY 1, 2
        UNION ALL
        SELECT step_of(time, length), name, 'C', max(value) FROM heat WHERE of_kind = 'temperature' GROUP BY 1, 2
        UNION ALL
        SELECT step_of(time, length), name, unit, avg(value) FROM readings WHERE of_kind = 'fan' GROUP BY 1, 2, 3
    ), known AS (
        SELECT *, lead(time) OVER (PARTITION BY name, unit ORDER BY time) AS next FROM steps WHERE value IS NOT NULL
    )
    SELECT time, name, unit, value FROM known
    UNION ALL
    SELECT time + length, name, unit, NULL FROM known
    WHERE next - time > greatest(length, CASE WHEN (of_kind, name) = ('power', 'slurm') THEN slurm_lasts ELSE bmc_lasts END)
    ORDER BY 1, 2, 3;
END
$$;

CALL monster_data.describe('sensor_series', $$
One node's power, temperatures or fans in steps, for a chart. A gap of over a step and over three polls is a row without a value.
Steps of an hour or more come from the rollups, which outlive retention. Fans have none.
in_cluster: The cluster.
step: The length of a step. From an hour up, or where retention has deleted the readings, it is rounded up to whole hours.
of_node: The node.
of_kind: power, temperature or fan.
time: The start of the step, or of the gap.
name: For power, its source: bmc, slurm or mixed. For a temperature, inlet, cpu or gpu. For a fan, the BMC's name for it.
unit: W, C, RPM or %.
value: The mean in the step. For a temperature, it is the highest reading.
$$);
