-- Which node was which, what failed, and what that cost.

CREATE OR REPLACE FUNCTION monster.node_named(name text, moment timestamptz DEFAULT now())
RETURNS TABLE (cluster text, node text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off ROWS 1 AS $$
    SELECT c.name, n.name
    FROM nodes n JOIN clusters c USING (cluster_id)
    WHERE n.name = node_named.name OR n.node_id IN (
        SELECT node_id FROM alias_spans
        WHERE lower(node_named.name) IN (lower(bmc), lower(bmc_address), lower(service_tag))
          AND moment >= after AND moment < through
        UNION ALL
        SELECT node_id FROM node_configs
        WHERE lower(hostname) = lower(node_named.name) AND tstzrange(start_time, end_time) @> moment)
$$;

CALL monster_data.describe('node_named', $$
The node that had a name at some time.
name: Slurm's name, or in any case of letters a hostname, BMC name, BMC address or service tag.
moment: When it had that name.
$$);

CREATE OR REPLACE FUNCTION monster.who_was_on(
    node_name text, moment timestamptz DEFAULT now(), until timestamptz DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, job_id bigint, submit_time timestamptz, name text, user_name text, account text,
    state text, cpus integer, cpu_ids text, memory_mib integer, gpus integer, gpu_model text, gpu_indexes integer[],
    start_time timestamptz, end_time timestamptz)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT n.cluster, n.node, a.job_id, a.submit_time, j.name, j.user_name, j.account, j.state, a.cpus, a.cpu_ids,
           a.memory_mib, a.gpus, nullif(array_to_string(a.gpu_models, ','), ''), coalesce(a.gpu_indexes, '{}'),
           a.start_time, a.end_time
    FROM (SELECT cluster, node, c.cluster_id, node_id, jobs_seen, coalesce(until, moment + interval '1 microsecond') AS last
          FROM monster.node_named(node_name, moment) JOIN clusters c ON c.name = cluster
          JOIN nodes n ON (n.name, n.cluster_id) = (node, c.cluster_id) OFFSET 0) n,
    LATERAL (SELECT * FROM allocations_during(n.cluster_id, moment, n.last) WHERE node_id = n.node_id OFFSET 0) a,
    LATERAL (SELECT name, user_name, account, state FROM jobs
             WHERE (job_id, cluster_id, submit_time) = (a.job_id, a.cluster_id, a.submit_time) LIMIT 1) j
    -- What was last seen running says little about a time long after.
    WHERE a.end_time IS NOT NULL OR moment < n.jobs_seen + interval '1 hour'
    ORDER BY 1, 3, 15
$$;

CALL monster_data.describe('who_was_on', $$
The runs that held part of a node at some time.
node_name: Any name that node_named knows.
moment: The time.
until: With this, all that held part of it at any time from moment until then.
name: The job's name.
state: The run's last state.
cpus: Number of CPUs held on this node.
memory_mib: Memory held on this node, in MiB.
gpus: Number of GPUs held on this node.
$$);

CREATE OR REPLACE FUNCTION monster.neighbours(of_job bigint, in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, job_id bigint, submit_time timestamptz, user_name text, state text, cpus integer,
    memory_mib integer, gpus integer, start_time timestamptz, end_time timestamptz)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT DISTINCT c.name, n.name, o.job_id, o.submit_time, j.user_name, j.state, o.cpus, o.memory_mib, o.gpus,
           o.start_time, o.end_time
    FROM allocations a JOIN clusters c USING (cluster_id) JOIN nodes n USING (node_id),
    LATERAL (SELECT * FROM allocations_during(a.cluster_id, a.start_time, coalesce(a.end_time, c.jobs_seen + '1 second'))
             WHERE node_id = a.node_id AND job_id <> a.job_id OFFSET 0) o,
    LATERAL (SELECT user_name, state FROM jobs
             WHERE (job_id, cluster_id, submit_time) = (o.job_id, o.cluster_id, o.submit_time) LIMIT 1) j
    WHERE a.job_id = of_job AND c.name = coalesce(in_cluster, c.name)
    ORDER BY 1, 2, 10, 3
$$;

CALL monster_data.describe('neighbours', $$
The allocations of other jobs that shared a node with any run of a job.
of_job: That job's raw id.
state: The other run's last state.
cpus: Number of CPUs that it held on this node.
memory_mib: Memory that it held on this node, in MiB.
gpus: Number of GPUs that it held on this node.
$$);

-- Maintenance hides that a node is down. If it is down on both sides of that, it failed once.
CREATE OR REPLACE FUNCTION monster_data.outages(cluster integer, since timestamptz, until timestamptz)
RETURNS TABLE (node_id integer, spans tstzmultirange, start_seen boolean, end_estimated boolean)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH parts AS (
        SELECT *, start_time IS DISTINCT FROM lag(end_time) OVER (PARTITION BY node_id ORDER BY start_time) AS begins
        FROM (SELECT least(min(start_time), since) AS earliest FROM monster_data.downtime_during(cluster, since, since)
              WHERE condition = 'maintenance') e,
             LATERAL (SELECT * FROM monster_data.downtime_during(cluster, earliest, until)
                      WHERE condition IN ('down', 'maintenance') OFFSET 0) d
    ), merged AS (
        SELECT node_id, range_agg(tstzrange(start_time, end_time)) AS spans,
               (array_agg(end_estimated ORDER BY start_time DESC))[1] AS end_estimated
        FROM (SELECT *, count(*) FILTER (WHERE begins) OVER (PARTITION BY node_id ORDER BY start_time) AS number
              FROM parts) p
        WHERE condition = 'down'
        GROUP BY node_id, number
    )
    SELECT node_id, spans,
           EXISTS (SELECT FROM monster_data.node_configs f WHERE f.node_id = m.node_id AND f.start_time < lower(spans)),
           end_estimated
    FROM merged m
    WHERE upper_inf(spans) OR upper(spans) >= since
$$;

CREATE OR REPLACE FUNCTION monster.outages(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, bmc text, service_tag text, node_type text, partitions text[], start_time timestamptz,
    end_time timestamptz, estimated boolean, reason text, reason_user text, hours float8, cpu_hours float8,
    gpu_hours float8, job_ids bigint[], lost_cpu_hours float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT w.cluster, n.name, b.bmc, b.service_tag, node_type(f.cpus, f.memory_mib, f.gpu_models, f.gpu_counts),
           coalesce(f.partitions, '{}'), t.began, t.ended,
           o.end_estimated OR NOT o.start_seen OR coalesce(t.began > next_poll_by(before.time, before.step), false),
           s.reason, s.reason_user, t.hours, t.hours * f.cpus, t.hours * f.gpus,
           coalesce(hit.job_ids, '{}'), coalesce(hit.cpu_hours, 0)
    FROM watched(since, until, in_cluster) w
    CROSS JOIN monster_data.outages(w.cluster_id, w.since, w.until) o
    CROSS JOIN LATERAL (
        SELECT lower(o.spans) AS began, upper(o.spans) AS ended, hours_in(o.spans * w.observed) AS hours OFFSET 0) t
    JOIN nodes n USING (node_id)
    -- A repair may swap the board, so the names are those from when it failed.
    LEFT JOIN LATERAL (
        SELECT * FROM alias_spans WHERE node_id = o.node_id AND t.began < through ORDER BY through LIMIT 1) b ON true
    LEFT JOIN LATERAL (
        SELECT * FROM node_configs WHERE node_id = o.node_id AND start_time <= t.began
        ORDER BY start_time DESC LIMIT 1) f ON true
    LEFT JOIN LATERAL (
        (SELECT reason, reason_user, end_time FROM node_states_closed
         WHERE cluster_id = w.cluster_id AND node_id = o.node_id AND end_time >= t.ended ORDER BY end_time LIMIT 1)
        UNION ALL SELECT reason, reason_user, end_time FROM node_states_open WHERE node_id = o.node_id
        ORDER BY end_time LIMIT 1) s ON true
    LEFT JOIN LATERAL (
        SELECT time, interval_seconds * interval '1 second' AS step FROM polls
        WHERE cluster_id = w.cluster_id AND saw_nodes AND time < t.began ORDER BY time DESC LIMIT 1) before ON true
    LEFT JOIN LATERAL (
        SELECT array_agg(job_id ORDER BY job_id) AS job_ids, sum(j.elapsed_seconds * j.cpus) / 3600 AS cpu_hours
        FROM (SELECT DISTINCT job_id, submit_time FROM allocations_closed
              WHERE cluster_id = w.cluster_id AND node_id = o.node_id AND start_time <= t.began
                AND end_time >= before.time AND end_time <= t.began + interval '1 hour') a,
        LATERAL (SELECT state, elapsed_seconds, cpus FROM runs
                 WHERE (job_id, cluster_id, submit_time) = (a.job_id, w.cluster_id, a.submit_time) LIMIT 1) j
        WHERE j.state IN ('NODE_FAIL', 'REQUEUED')) hit ON true
    WHERE t.ended IS NULL OR t.ended > w.since
    ORDER BY 1, 7, 2
$$;

CALL monster_data.describe('outages', $$
The outages that overlap a period. A node is out when it is down, or drained and empty, except in maintenance or to
save power.
start_time: The poll that first saw it out, which may be before the period.
end_time: The poll that saw it back, or in maintenance. NULL while it lasts.
estimated: Whether it began or ended unobserved.
reason: The last reason given for it.
reason_user: Who gave that reason.
hours: Its observed hours within the period.
cpu_hours: Those hours times the node's CPUs.
gpu_hours: Those hours times the node's GPUs.
job_ids: The jobs on the node that ended as NODE_FAIL or REQUEUED as it began.
lost_cpu_hours: CPU-hours that those runs had used, on all their nodes.
$$);

CREATE OR REPLACE FUNCTION monster.availability(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, node_type text, partitions text[], up_hours float8, outage_hours float8,
    excused_hours float8, outages bigint, repairs bigint, repair_hours float8, availability float8,
    mtbf_hours float8, mttr_hours float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT w.cluster, n.name, node_type(f.cpus, f.memory_mib, f.gpu_models, f.gpu_counts),
           coalesce(f.partitions, '{}'), up, down, excused, failures, repairs, repair_hours,
           up / nullif(up + down, 0), up / nullif(failures, 0), repair_hours / nullif(repairs, 0)
    FROM watched(since, until, in_cluster) w
    CROSS JOIN LATERAL (
        SELECT node_id, max(config) AS config, greatest(sum(seen) - sum(down) - sum(excused), 0) AS up,
               sum(down) AS down, sum(excused) AS excused, sum(failure) AS failures, sum(repair) AS repairs,
               sum(repair_hours) AS repair_hours
        FROM (
            SELECT node_id, start_time, hours_seen(w.observed, greatest(start_time, w.since), least(end_time, w.until)),
                   0, 0, 0, 0, 0
            FROM node_configs
            WHERE cluster_id = w.cluster_id AND start_time < w.until AND (end_time > w.since OR end_time IS NULL)
            UNION ALL
            SELECT node_id, NULL, 0, hours * (condition = 'down')::integer, hours * (condition <> 'down')::integer, 0, 0, 0
            FROM downtime_during(w.cluster_id, w.since, w.until), LATERAL (
                SELECT hours_seen(w.observed, greatest(start_time, w.since), least(end_time, w.until)) AS hours) h
            WHERE condition <> 'draining'
            UNION ALL
            SELECT node_id, NULL, 0, 0, 0, (lower(spans) >= lower(w.observed))::integer, repaired::integer,
                   CASE WHEN repaired THEN hours_in(spans) ELSE 0 END
            FROM monster_data.outages(w.cluster_id, w.since, w.until),
                 LATERAL (SELECT coalesce(upper(spans) < w.until, false) AS repaired) r
            WHERE start_seen
        ) parts (node_id, config, seen, down, excused, failure, repair, repair_hours)
        GROUP BY node_id
        HAVING sum(seen) > 0) a
    JOIN nodes n USING (node_id)
    CROSS JOIN LATERAL (SELECT * FROM node_configs WHERE node_id = a.node_id AND start_time = a.config LIMIT 1) f
    ORDER BY 1, 2
$$;

CALL monster_data.describe('availability', $$
Each node's reliability over the observed part of a period. For a group of nodes, divide the sums of the hours and
counts: do not average the ratios.
up_hours: Hours in service, or draining.
outage_hours: Hours out: see outages.
excused_hours: Hours in maintenance or powered down, which count as neither.
outages: Number of outages that began in the period. One that the node's first poll found is left out.
repairs: Number of outages that ended in the period, again without that one.
repair_hours: The whole length of those, in hours.
availability: up_hours as a share of up_hours and outage_hours. 1 is always.
mtbf_hours: Mean hours between failures: up_hours per outage.
mttr_hours: Mean hours to repair: repair_hours per repair.
$$);
