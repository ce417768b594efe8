-- Hardware trouble, joined to the jobs that it hit.

CREATE OR REPLACE FUNCTION monster.hardware_events(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL, in_nodes text[] DEFAULT NULL,
    any_severity boolean DEFAULT false)
RETURNS TABLE (
    cluster text, node text, "time" timestamptz, estimated boolean, severity text, message text, message_id text,
    log text, job_ids bigint[])
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT check_period(since, until);
    SELECT c.name, n.name, e.*,
           CASE WHEN e.time < c.pruned OR e.time >= c.jobs_seen + interval '1 hour' THEN NULL
                WHEN held.job_ids IS NOT NULL THEN held.job_ids
                WHEN EXISTS (SELECT FROM polls WHERE cluster_id = c.cluster_id AND saw_jobs
                                                 AND time > e.time - interval '1 hour' AND time <= e.time) THEN '{}' END
    FROM clusters c
    JOIN nodes n USING (cluster_id)
    CROSS JOIN events_during(n.node_id, since, until, any_severity) e
    CROSS JOIN LATERAL (
        -- With the jobs that ended in that very second.
        SELECT array_agg(DISTINCT job_id) AS job_ids
        FROM allocations_during(c.cluster_id, e.time - interval '1 microsecond', e.time + interval '1 microsecond')
        WHERE node_id = n.node_id) held
    WHERE c.name = coalesce(in_cluster, c.name) AND (in_nodes IS NULL OR n.name = ANY(in_nodes))
    ORDER BY 1, 3, 2, 6
$$;

CALL monster_data.describe('hardware_events', $$
The warnings and critical events that the BMCs logged in a period, each with the jobs that were on its node. An event
without a trustworthy time counts by when it was first seen, if its log was read without it in the hour before.
Other such events may be of any age, and are only in bmc_events.
in_nodes: Only these nodes. NULL is all.
any_severity: Also the events that are OK or have no severity.
time: When it happened, or when it was first seen.
estimated: Whether time is when it was first seen, so up to one reading of the log late.
severity: OK, Warning or Critical.
message: What the BMC wrote.
message_id: The maker's code for the message.
log: The BMC's name for the log.
job_ids: The jobs that held part of the node at that time. NULL if no poll or accounting shows, or retention has deleted them.
$$);

CREATE OR REPLACE FUNCTION monster.job_hardware_events(
    of_job bigint, in_cluster text DEFAULT NULL, any_severity boolean DEFAULT false)
RETURNS TABLE (
    cluster text, job_id bigint, submit_time timestamptz, node text, "time" timestamptz, estimated boolean,
    severity text, message text, message_id text, log text, after_end boolean)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT a.cluster, of_job, a.submit_time, n.name, e.*, e.time > a.end_time
    FROM (SELECT name AS cluster, submit_time, node_id, min(start_time) AS start_time,
                 -- As in who_was_on, the last poll stands for an hour.
                 max(coalesce(end_time, jobs_seen + interval '1 hour')) AS end_time,
                 CASE WHEN every(end_time IS NOT NULL) THEN aftermath() ELSE '0' END AS margin
          FROM allocations JOIN clusters USING (cluster_id)
          WHERE job_id = of_job AND name = coalesce(in_cluster, name)
          GROUP BY 1, 2, 3) a
    JOIN nodes n USING (node_id)
    CROSS JOIN events_during(a.node_id, a.start_time, a.end_time + a.margin, any_severity) e
    ORDER BY 1, 3, 5, 4, 8
$$;

CALL monster_data.describe('job_hardware_events', $$
The hardware_events of a job's nodes, from when each run got the node until 15 minutes after it left.
of_job: The job's raw id.
any_severity: Also the events that are OK or have no severity.
time: When it happened, or when it was first seen.
estimated: Whether time is when it was first seen, so up to one reading of the log late.
severity: OK, Warning or Critical.
message: What the BMC wrote.
message_id: The maker's code for the message.
log: The BMC's name for the log.
after_end: Whether the run had left the node by then.
$$);
