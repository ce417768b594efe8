-- Power by group: at a moment, over a period, and as a series.

CREATE OR REPLACE FUNCTION monster_data.check_grouping(grouped_by text) RETURNS void
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF (grouped_by IN ('cluster', 'node', 'rack', 'partition', 'account', 'user')) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'power cannot be grouped by %L: give cluster, node, rack, partition, account or user', grouped_by);
    END IF;
END
$$;

-- Whether the groups are of jobs, and not of whole nodes.
CREATE OR REPLACE FUNCTION monster_data.splits_nodes(grouped_by text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN grouped_by IN ('partition', 'account', 'user');

CREATE OR REPLACE FUNCTION monster_data.group_name(
    grouped_by text, cluster text, node text, rack text, partition text, account text, user_name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE grouped_by WHEN 'cluster' THEN cluster WHEN 'node' THEN node WHEN 'rack' THEN rack
                       WHEN 'partition' THEN partition WHEN 'account' THEN account ELSE user_name END;

-- Each group's energy by the hour, with its mean watts in each five minutes. The kind `cluster` is the whole of it.
CREATE OR REPLACE FUNCTION monster_data.group_hours(
    cluster_key integer, cluster text, since timestamptz, until timestamptz, stored_from timestamptz, stored_until timestamptz,
    grouped_by text)
RETURNS TABLE (kind text, name text, hour timestamptz, joules float8, slurm_joules float8, seconds float8, watts float8[])
LANGUAGE plpgsql STABLE ROWS 10000 SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off
SET work_mem = '128MB' AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH names AS MATERIALIZED (
        SELECT node_id, CASE grouped_by WHEN 'node' THEN node ELSE rack END AS name
        FROM energy_nodes(cluster_key, since, until) WHERE grouped_by IN ('node', 'rack')
    ), unstored AS MATERIALIZED (
        SELECT node_id, kind, group_name(grouped_by, NULL, NULL, NULL, partition, account, user_name) AS user_group, hour(time) AS hour,
               joules, joules * from_slurm::integer AS slurm_joules, seconds * (kind <> 'job')::integer AS seconds, in_slot(time, watts) AS w
        FROM unstored_parts(cluster_key, since, until, stored_from, stored_until)
    ), parts (kind, name, hour, joules, slurm_joules, seconds, w) AS (
        SELECT 'cluster', cluster, hour, joules, slurm_joules, seconds, watts FROM hourly_cluster_energy
        WHERE cluster_id = cluster_key AND hour >= stored_from AND hour < stored_until
        UNION ALL
        SELECT 'cluster', cluster, hour, joules, slurm_joules, seconds, w FROM unstored
        UNION ALL
        SELECT 'all', name, hour, job_joules + idle_joules + unknown_joules, slurm_joules, seconds, watts
        FROM hourly_node_energy JOIN names USING (node_id)
        WHERE grouped_by IN ('node', 'rack') AND cluster_id = cluster_key AND hour >= stored_from AND hour < stored_until
        UNION ALL
        SELECT 'all', name, hour, joules, slurm_joules, seconds, w FROM unstored JOIN names USING (node_id)
        UNION ALL
        SELECT kind, group_name(grouped_by, NULL, NULL, NULL, partition, account, user_name), hour, joules, slurm_joules, NULL, watts
        FROM hourly_user_energy
        WHERE splits_nodes(grouped_by) AND cluster_id = cluster_key AND hour >= stored_from AND hour < stored_until
        UNION ALL
        SELECT kind, user_group, hour, joules, slurm_joules, NULL, w FROM unstored WHERE splits_nodes(grouped_by)
    )
    SELECT kind, name, hour, sum(joules), sum(slurm_joules), sum(seconds),
           ARRAY[sum(w[1]::float8), sum(w[2]::float8), sum(w[3]::float8), sum(w[4]::float8), sum(w[5]::float8), sum(w[6]::float8),
                 sum(w[7]::float8), sum(w[8]::float8), sum(w[9]::float8), sum(w[10]::float8), sum(w[11]::float8), sum(w[12]::float8)]
    FROM parts GROUP BY 1, 2, 3;
END
$$;

CREATE OR REPLACE FUNCTION monster.power_by(
    since timestamptz, until timestamptz DEFAULT now(), grouped_by text DEFAULT 'cluster', in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, kind text, name text, kwh float8, mean_kw float8, peak_kw float8, slurm_kwh float8, source text, nodes bigint,
    coverage float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '128MB' AS $$
    SELECT check_grouping(grouped_by);
    SELECT cluster, 'all', node, measured_kwh, mean_watts / 1000, peak_watts / 1000, slurm_kwh, source, 1,
           1 - uncovered_seconds / nullif(seconds(c.since, c.until), 0)
    FROM monster.energy(since, until, in_cluster) JOIN energy_periods(since, until, in_cluster) c USING (cluster)
    WHERE grouped_by = 'node'
    UNION ALL
    SELECT c.cluster, g.*
    FROM energy_periods(since, until, in_cluster) c, LATERAL (
        WITH hours AS MATERIALIZED (
            SELECT * FROM group_hours(c.cluster_id, c.cluster, c.since, c.until, stored_from, stored_until, grouped_by)
        ), sizes AS (
            SELECT CASE grouped_by WHEN 'rack' THEN rack ELSE c.cluster END AS name, count(*) AS nodes
            FROM energy_nodes(c.cluster_id, c.since, c.until) WHERE was_there AND NOT splits_nodes(grouped_by) GROUP BY 1
        ), sums AS (
            SELECT kind, name, sum(joules) AS joules, sum(slurm_joules) AS slurm_joules, sum(seconds) AS covered, max(peak) AS peak,
                   sum(watt_seconds) AS watt_seconds, sum(length) AS length
            FROM hours, LATERAL (
                SELECT max(w) AS peak, sum(w * length) AS watt_seconds, sum(length) AS length
                FROM (SELECT w, CASE WHEN hour >= c.since AND hour < stored_until THEN 300 ELSE seconds(
                                 greatest(c.since, hour + (place - 1) * interval '5 minutes'),
                                 least(c.until, hour + place * interval '5 minutes')) END AS length
                      FROM unnest(watts) WITH ORDINALITY slots (w, place) WHERE w IS NOT NULL) s) s
            GROUP BY 1, 2
        )
        SELECT CASE WHEN splits_nodes(grouped_by) THEN kind ELSE 'all' END, coalesce(s.name, z.name), joules / 3.6e6,
               watt_seconds / 1000 / CASE WHEN splits_nodes(grouped_by) THEN (SELECT length FROM sums WHERE kind = 'cluster') ELSE length END,
               peak / 1000, slurm_joules / 3.6e6,
               CASE WHEN joules > 0 OR NOT splits_nodes(grouped_by) THEN energy_source(joules, slurm_joules) END, nodes,
               float8smaller(coalesce(covered, 0) / nullif(nodes * seconds(c.since, c.until), 0), 1)
        FROM (SELECT * FROM sums WHERE (kind = 'cluster') = (grouped_by = 'cluster')) s
        FULL JOIN sizes z ON ARRAY[s.name] = ARRAY[z.name]) g
    WHERE grouped_by <> 'node'
$$;

CALL monster_data.describe('power_by', $$
The energy and power of each group over a period. The rows add up to what was measured, but their peaks do not.
grouped_by: cluster, node, rack, partition, account or user. The last three are those of the jobs.
kind: all for a group of whole nodes. Otherwise job, idle or unknown, and the last two have no name.
name: The group's name. NULL for the nodes without a rack.
kwh: The energy, in kWh. NULL without readings.
mean_kw: The mean power, over the time for which the group's nodes, or for jobs the cluster's, have any readings.
peak_kw: The highest mean of five minutes of the group's sum. For a node, it is the highest reading.
slurm_kwh: The part of kwh that came from Slurm's plugin, which may measure only CPUs and memory.
source: bmc, slurm or mixed.
nodes: Number of nodes in the group. NULL for a group of jobs.
coverage: The part of those nodes' time that readings cover, from 0 to 1. NULL for a group of jobs.
$$);

CREATE OR REPLACE FUNCTION monster.power_series(
    since timestamptz, until timestamptz DEFAULT now(), step interval DEFAULT '1 hour', grouped_by text DEFAULT 'cluster',
    in_cluster text DEFAULT NULL)
RETURNS TABLE (cluster text, "time" timestamptz, kind text, name text, watts float8, peak_watts float8, source text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '128MB' AS $$
    SELECT check_grouping(grouped_by);
    SELECT c.cluster, time, CASE WHEN splits_nodes(grouped_by) THEN kind ELSE 'all' END, name,
           total / CASE WHEN splits_nodes(grouped_by) THEN cluster_slots ELSE slots END, peak, source
    FROM energy_periods(since, until, in_cluster) c, LATERAL (
        SELECT step_of(slot, length) AS time, kind, name, sum(w) AS total, count(*) AS slots, max(w) AS peak,
               CASE WHEN sum(joules) > 0 OR NOT splits_nodes(grouped_by) THEN energy_source(sum(joules), sum(slurm_joules)) END AS source,
               max(count(*)) OVER (PARTITION BY step_of(slot, length)) AS cluster_slots
        FROM (SELECT kind, name, joules, slurm_joules, unnest(watts) AS w,
                     generate_series(hour, hour + interval '55 minutes', interval '5 minutes') AS slot
              FROM group_hours(c.cluster_id, c.cluster, c.since, c.until, stored_from, stored_until, grouped_by)) slots,
             (SELECT greatest(ceil(date_part('epoch', step) / 300), 1) * interval '5 minutes' OFFSET 0) s (length)
        WHERE w IS NOT NULL
        GROUP BY 1, 2, 3) g
    WHERE (kind = 'cluster') = (grouped_by = 'cluster')
    ORDER BY 1, 2, 3, 4
$$;

CALL monster_data.describe('power_series', $$
The power of each group in steps, for a chart. It outlives retention. A step without readings, or without the group's jobs, has
no row, and a node without readings adds nothing.
step: The length of a step, rounded up to a multiple of five minutes. For finer detail, see node_power.
grouped_by: cluster, node, rack, partition, account or user. The last three are those of the jobs.
time: The start of the step.
kind: all for a group of whole nodes. Otherwise job, idle or unknown, and the last two have no name.
name: The group's name. NULL for the nodes without a rack.
watts: The mean power in the step.
peak_watts: The highest mean of five minutes in the step.
source: bmc, slurm or mixed, as of the step's hours. Slurm's plugin may measure only CPUs and memory.
$$);

CREATE OR REPLACE FUNCTION monster.power_at(moment timestamptz DEFAULT now(), grouped_by text DEFAULT 'cluster', in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, kind text, name text, watts float8, slurm_watts float8, source text, nodes bigint, nodes_without_reading bigint)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
#variable_conflict use_column
DECLARE
    c record;
    earliest timestamptz;
    jobs_time timestamptz;
BEGIN
    PERFORM check_grouping(grouped_by), check_period(moment, moment);
    FOR c IN SELECT p.cluster_id, p.cluster, frozen, jobs_seen FROM energy_progress p JOIN clusters USING (cluster_id)
             WHERE p.cluster = coalesce(in_cluster, p.cluster) AND isfinite(moment) ORDER BY 1 LOOP
        PERFORM warn_if_pruned(c.cluster, moment, c.frozen);
        earliest := moment - reading_reach(c.cluster_id, moment, moment);
        -- The jobs of the last poll stand until the next one is overdue.
        jobs_time := coalesce((
            SELECT time - interval '1 second' FROM polls WHERE (cluster_id, time) = (c.cluster_id, c.jobs_seen)
              AND moment BETWEEN time AND next_poll_by(time, interval_seconds * interval '1 second')), date_trunc('second', moment));
        RETURN QUERY
        WITH of_bmc AS (
            SELECT DISTINCT ON (node_id) node_id, watts FROM bmc_power
            WHERE cluster_id = c.cluster_id AND time >= earliest AND time <= moment AND moment <= time + lasts * interval '1 second'
            ORDER BY node_id, time DESC
        ), of_slurm AS (
            SELECT DISTINCT ON (node_id) node_id, power_watts::float8 AS watts FROM node_samples s JOIN polls p USING (cluster_id, time)
            WHERE cluster_id = c.cluster_id AND s.time >= earliest AND s.time <= moment AND possible_watts(power_watts) > 0
              AND moment <= time + 3 * interval_seconds * interval '1 second'
            ORDER BY node_id, time DESC
        ), readings AS MATERIALIZED (
            SELECT node_id, node, rack, coalesce(b.watts, s.watts) AS watts, b.watts IS NULL AS from_slurm
            FROM energy_nodes(c.cluster_id, moment, moment) LEFT JOIN of_bmc b USING (node_id) LEFT JOIN of_slurm s USING (node_id)
            WHERE was_there OR coalesce(b.watts, s.watts) IS NOT NULL
        ), shares AS MATERIALIZED (
            SELECT *, sum(share) OVER node AS taken, row_number() OVER node AS place,
                   count(*) OVER node = 1 AND (exclusive OR share = 1) AS has_node, bool_or(accounted) OVER node AS is_accounted
            FROM node_shares(c.cluster_id, jobs_time, jobs_time + interval '1 second', NULL) WHERE splits_nodes(grouped_by)
            WINDOW node AS (PARTITION BY node_id)
        ), baselines AS (
            SELECT DISTINCT ON (node_id, from_slurm) node_id, from_slurm, idle_watts
            FROM metered_parts(c.cluster_id, least(hour(jobs_time), jobs_time - interval '5 minutes'), jobs_time + interval '1 second',
                               ARRAY(SELECT DISTINCT node_id FROM shares WHERE NOT has_node), 3600)
            ORDER BY node_id, from_slurm, time DESC
        ), held AS (
            SELECT r.*, partition, account, user_name, share, taken, has_node, coalesce(place, 1) AS place,
                   greatest(watts - idle_watts, 0) AS excess,
                   coalesce(is_accounted, false) OR (l.node_id IS NOT NULL AND NOT isempty(
                       (SELECT jobs_known(c.cluster_id, jobs_time, jobs_time + interval '1 second')))) AS is_known
            FROM readings r LEFT JOIN shares USING (node_id) LEFT JOIN baselines USING (node_id, from_slurm)
            LEFT JOIN nodes_listed(c.cluster_id, jobs_time, jobs_time + interval '1 second', NULL) l USING (node_id)
            WHERE splits_nodes(grouped_by)
        ), parts (kind, name, node_id, watts, from_slurm) AS (
            SELECT 'all', group_name(grouped_by, c.cluster, node, rack, NULL, NULL, NULL), node_id, watts, from_slurm
            FROM readings WHERE NOT splits_nodes(grouped_by)
            UNION ALL
            SELECT 'job', group_name(grouped_by, NULL, NULL, NULL, partition, account, user_name), node_id,
                   CASE WHEN watts IS NOT NULL THEN job_part(watts, excess, share, taken, has_node) END, from_slurm
            FROM held WHERE is_known AND share IS NOT NULL
            UNION ALL
            SELECT 'idle', NULL, node_id, CASE WHEN watts IS NOT NULL THEN idle_part(watts, excess, taken, has_node) END, from_slurm
            FROM held WHERE is_known AND place = 1 AND (has_node OR taken >= 1) IS NOT TRUE
            UNION ALL
            SELECT 'unknown', NULL, node_id, watts, from_slurm FROM held WHERE NOT is_known AND place = 1
        )
        SELECT c.cluster, kind, name, sum(watts), sum(watts * from_slurm::integer), energy_source(sum(watts), sum(watts * from_slurm::integer)),
               count(DISTINCT node_id), count(DISTINCT node_id) FILTER (WHERE watts IS NULL)
        FROM parts GROUP BY kind, name ORDER BY kind, name;
    END LOOP;
END
$$;

CALL monster_data.describe('power_at', $$
The power of each group at a moment, by each node's last reading. One that is older than three intervals counts as none.
moment: The time to look at.
grouped_by: cluster, node, rack, partition, account or user. The last three are those of the jobs.
kind: all for a group of whole nodes. Otherwise job, idle or unknown, and the last two have no name.
name: The group's name. NULL for the nodes without a rack.
watts: The power of the nodes that have a reading. NULL if none has.
slurm_watts: The part of it that came from Slurm's plugin, which may measure only CPUs and memory.
source: bmc, slurm or mixed.
nodes: Number of nodes of which the group has any part. A shared node counts in each of its groups.
nodes_without_reading: Number of those that have no reading, and so add nothing to watts.
$$);
