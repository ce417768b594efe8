-- The energy of a period, by node and by whom it was for.

-- A cluster's nodes, each with its rack at a period's end, and whether Slurm had it or its BMC was polled in the period.
-- The nodes of an old database count until its last reading.
CREATE OR REPLACE FUNCTION monster_data.energy_nodes(cluster integer, since timestamptz, until timestamptz)
RETURNS TABLE (node_id integer, node text, rack text, was_there boolean)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT n.node_id, n.name, a.rack, n.node_id IN (
        SELECT node_id FROM monster_data.node_configs
        WHERE cluster_id = cluster AND start_time <= until AND (end_time > since) IS NOT FALSE
        UNION
        SELECT node_id FROM monster_data.bmc_states
        WHERE cluster_id = cluster AND start_time <= until AND (end_time > since) IS NOT FALSE
        UNION
        SELECT node_id FROM monster_data.old_node_matches
        WHERE cluster_id = cluster AND since <= (
            SELECT mark FROM monster_data.source_marks WHERE (cluster_id, source, part) = (cluster, 'bmc', '(imported)')))
    FROM monster_data.nodes n
    LEFT JOIN LATERAL (SELECT rack FROM monster_data.alias_spans
                       WHERE node_id = n.node_id AND after < until AND through > since ORDER BY through DESC LIMIT 1) a ON true
    WHERE n.cluster_id = cluster
$$;

CREATE OR REPLACE FUNCTION monster.energy(since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, measured_kwh float8, job_kwh float8, idle_kwh float8, unknown_kwh float8, uncovered_seconds float8,
    slurm_kwh float8, source text, mean_watts float8, peak_watts float8, rack text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB' AS $$
    SELECT c.cluster, node, (jobs + idle + unknown) / 3.6e6, jobs / 3.6e6, idle / 3.6e6, unknown / 3.6e6,
           seconds(c.since, c.until) - coalesce(covered, 0), slurm / 3.6e6, energy_source(jobs + idle + unknown, slurm),
           (jobs + idle + unknown) / covered, peak, rack
    FROM energy_periods(since, until, in_cluster) c, LATERAL (
        SELECT * FROM energy_nodes(c.cluster_id, c.since, c.until) LEFT JOIN (
            SELECT node_id, sum(job_joules) AS jobs, sum(idle_joules) AS idle, sum(unknown_joules) AS unknown,
                   sum(slurm_joules) AS slurm, sum(seconds) AS covered, max(peak_watts) AS peak
            FROM (SELECT node_id, job_joules, idle_joules, unknown_joules, slurm_joules, seconds, peak_watts FROM hourly_node_energy
                  WHERE cluster_id = c.cluster_id AND hour >= stored_from AND hour < stored_until
                  UNION ALL
                  SELECT node_id, joules * (kind = 'job')::integer, joules * (kind = 'idle')::integer,
                         joules * (kind = 'unknown')::integer, joules * from_slurm::integer, seconds * (kind <> 'job')::integer, peak_watts
                  FROM unstored_parts(c.cluster_id, c.since, c.until, stored_from, stored_until)) parts
            GROUP BY node_id) sums USING (node_id)
        WHERE was_there OR covered > 0 OFFSET 0) n
$$;

CALL monster_data.describe('energy', $$
Each node's energy, cut at the second. Jobs, idle and unknown add up to what was measured. All four are NULL for a node
without readings.
measured_kwh: The energy of the time that readings cover, in kWh.
job_kwh: The part that went to jobs.
idle_kwh: The part that went to no job: an empty node's energy, and the unallocated share of a shared node's idle power.
unknown_kwh: The part for which the node's jobs are not known, as in a gap of Slurm's history.
uncovered_seconds: Seconds of the period without readings. No energy is counted for them.
slurm_kwh: The part of measured_kwh that came from Slurm's plugin, which may measure only CPUs and memory.
source: bmc, slurm or mixed.
mean_watts: The mean power over the time that readings cover.
peak_watts: The highest reading.
rack: The node's rack in the mapping, as of the period's end.
$$);

CREATE OR REPLACE FUNCTION monster.energy_usage(since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (cluster text, kind text, partition text, account text, user_name text, kwh float8, slurm_kwh float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB' AS $$
    SELECT c.cluster, u.*
    FROM energy_periods(since, until, in_cluster) c, LATERAL (
        SELECT kind, partition, account, user_name, sum(joules) / 3.6e6, sum(slurm_joules) / 3.6e6
        FROM (SELECT kind, partition, account, user_name, joules, slurm_joules FROM hourly_user_energy
              WHERE cluster_id = c.cluster_id AND hour >= stored_from AND hour < stored_until
              UNION ALL
              SELECT kind, partition, account, user_name, joules, joules * from_slurm::integer
              FROM unstored_parts(c.cluster_id, c.since, c.until, stored_from, stored_until)) parts
        GROUP BY 1, 2, 3, 4) u
$$;

CALL monster_data.describe('energy_usage', $$
The energy of a period by whom it was for, cut at the second. The rows add up in any way, and all of them to what was measured.
kind: job, idle or unknown. The last two have no partition, account or user.
kwh: The energy, in kWh.
slurm_kwh: The part of it that came from Slurm's plugin, which may measure only CPUs and memory.
$$);
