-- What the BMCs said of single nodes, at a cost that does not grow with the history.

CREATE OR REPLACE VIEW monster.bmc_bounds AS
SELECT c.name AS cluster, max(m.mark) AS last_poll_time, max(m.pruned) AS pruned_until
FROM monster_data.clusters c
LEFT JOIN monster_data.source_marks m ON (m.cluster_id, m.source) = (c.cluster_id, 'bmc')
GROUP BY c.name;

CALL monster_data.describe('bmc_bounds', $$
How far each cluster's readings of the BMCs reach.
last_poll_time: The last poll of the BMCs. NULL if there never was one.
pruned_until: Retention has deleted the readings before this time.
$$);

CREATE OR REPLACE FUNCTION monster.node_details(of_node text, moment timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, manufacturer text, model text, service_tag text, bios_version text, bmc_version text,
    power_state text, health text, rack text, purchased date, warranty_end date, address text, problem text, error text,
    warning text, since timestamptz)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT c.name, n.name, h.manufacturer, h.model, h.service_tag, h.bios_version, h.bmc_version, h.power_state, h.health,
           a.rack, a.purchased, a.warranty_end, s.address, s.problem, s.error, s.warning, s.start_time
    FROM clusters c
    JOIN nodes n USING (cluster_id)
    LEFT JOIN node_hardware h ON h.node_id = n.node_id AND h.start_time <= moment AND (h.end_time > moment) IS NOT FALSE
    LEFT JOIN bmc_states s ON s.node_id = n.node_id AND s.start_time <= moment AND (s.end_time > moment) IS NOT FALSE
    LEFT JOIN LATERAL (SELECT * FROM alias_spans WHERE node_id = n.node_id AND after <= moment AND through > moment) a ON true
    WHERE n.name = of_node AND c.name = coalesce(in_cluster, c.name)
$$;

CALL monster_data.describe('node_details', $$
One node at a moment: what its BMC had last said that it was, what the mapping says, and how the reading of its BMC went.
of_node: Slurm's name for the node.
moment: The time to look at.
manufacturer: Who made the machine.
model: The maker's name for the machine.
service_tag: Dell's service tag, or another maker's serial number, as the BMC gives it.
bios_version: The version of its BIOS.
bmc_version: The version of the BMC's firmware.
power_state: On, Off, or another of Redfish's states.
health: OK, Warning or Critical.
rack: The rack that it stands in.
purchased: The day on which it was bought.
warranty_end: The last day of its warranty.
address: Where the BMC was asked. NULL if it was not polled.
problem: The kind of error, as in bmc_states.
error: What failed, and the remedy. NULL if nothing did.
warning: What needs attention although the BMC is read.
since: Since when the last four had been so.
$$);

CREATE OR REPLACE FUNCTION monster.node_sensors(of_node text, moment timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (cluster text, node text, "time" timestamptz, sensor text, kind text, component text, value float8, unit text, pushed boolean)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT DISTINCT ON (c.name, pushed, k.name)
           c.name, n.name, s.time, k.name, k.kind, k.component, reading(wholes, thousandths, floats, place), k.unit, pushed
    FROM clusters c
    JOIN nodes n USING (cluster_id)
    CROSS JOIN LATERAL (
        (SELECT time, sensor_set, wholes, thousandths, floats, false AS pushed FROM bmc_samples
         WHERE node_id = n.node_id AND time <= moment AND time > moment - interval '24 hours' ORDER BY time DESC LIMIT 1)
        UNION ALL
        (SELECT DISTINCT ON (sensor_set) time, sensor_set, wholes, thousandths, floats, true FROM bmc_pushed_samples
         WHERE node_id = n.node_id AND time <= moment AND time > moment - interval '10 minutes' ORDER BY sensor_set, time DESC)) s
    JOIN bmc_sensors k USING (sensor_set, cluster_id)
    WHERE n.name = of_node AND c.name = coalesce(in_cluster, c.name)
    ORDER BY c.name, pushed, k.name, s.time DESC
$$;

CALL monster_data.describe('node_sensors', $$
One node's bmc_readings at a moment: those of its last poll in the 24 hours before, and the last of each value that it
pushed in the 10 minutes before.
of_node: Slurm's name for the node.
moment: The time to look at.
time: When the poll began, or when the BMC took a value that it pushed.
sensor: The BMC's name for the sensor, made unique on the node.
kind: power, energy, temperature, fan, usage or other.
component: What it measures: node (the whole of it), inlet, exhaust, cpu, memory or gpu. NULL for anything else.
value: The reading. NULL if the sensor is absent or gave none.
unit: W, J, kWh, C, RPM or %. A pushed value may have another, or none.
pushed: Whether it came from a metric report.
$$);

-- The polls, and the pushed samples that stand in for polls in an imported history.
CREATE OR REPLACE VIEW monster_data.charted_samples AS
SELECT time, sensor_set, cluster_id, node_id, wholes, thousandths, floats FROM monster_data.bmc_samples
UNION ALL
SELECT time, sensor_set, cluster_id, node_id, wholes, thousandths, floats FROM monster_data.bmc_pushed_samples
WHERE old_database IS NOT NULL AND EXISTS (SELECT FROM monster_data.old_databases);

CREATE OR REPLACE FUNCTION monster.peak_temperatures(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL, in_nodes text[] DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, peak_inlet_celsius real, peak_cpu_celsius real, peak_gpu_celsius real, whole_hours boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off
SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
DECLARE
    c record;
    wanted integer[];
    stored_from timestamptz;
    stored_until timestamptz;
BEGIN
    PERFORM check_period(since, until);
    FOR c IN SELECT * FROM rollup_progress p WHERE p.rollup = 'sensors' AND p.cluster = coalesce(in_cluster, p.cluster) LOOP
        wanted := ARRAY(SELECT node_id FROM nodes WHERE cluster_id = c.cluster_id AND (in_nodes IS NULL OR name = ANY(in_nodes)));
        stored_from := CASE WHEN since < c.pruned THEN hour(since) ELSE least(next_hour(since), until) END;
        stored_until := greatest(stored_from, least(
            CASE WHEN until < c.pruned THEN next_hour(until) ELSE hour(until) END, coalesce(c.rolled, stored_from)));
        RETURN QUERY
        SELECT c.cluster, n.name, max(inlet), max(cpu), max(gpu), stored_from < since OR stored_until > until
        FROM (SELECT node_id, peak_inlet_celsius AS inlet, peak_cpu_celsius AS cpu, peak_gpu_celsius AS gpu FROM hourly_sensors
              WHERE node_id = ANY(wanted) AND hour >= stored_from AND hour < stored_until
              UNION ALL
              SELECT node_id, CASE component WHEN 'inlet' THEN celsius END, CASE component WHEN 'cpu' THEN celsius END,
                     CASE component WHEN 'gpu' THEN celsius END
              FROM (SELECT * FROM charted_samples WHERE node_id = ANY(wanted) AND time >= since AND time < stored_from
                    UNION ALL
                    SELECT * FROM charted_samples WHERE node_id = ANY(wanted) AND time >= stored_until AND time < until) s
              JOIN bmc_sensors USING (sensor_set, cluster_id),
                   LATERAL (SELECT reading(wholes, thousandths, floats, place)::real AS celsius) r
              WHERE kind = 'temperature' AND component IN ('inlet', 'cpu', 'gpu')) parts
        JOIN nodes n USING (node_id)
        GROUP BY n.name HAVING coalesce(max(inlet), max(cpu), max(gpu)) IS NOT NULL;
    END LOOP;
END
$$;

CALL monster_data.describe('peak_temperatures', $$
The highest temperatures of each node that has any in a period. These outlive retention.
in_nodes: Only these nodes. NULL is all.
peak_inlet_celsius: The highest temperature of the air at the inlet.
peak_cpu_celsius: The highest of any CPU.
peak_gpu_celsius: The highest of any GPU.
whole_hours: Whether retention has deleted the readings, so that the period was widened to whole hours.
$$);
