-- Open and closed intervals as one, and those that overlap a period.

CREATE OR REPLACE VIEW monster_data.allocations AS
SELECT * FROM monster_data.allocations_open UNION ALL SELECT * FROM monster_data.allocations_closed;

CREATE OR REPLACE VIEW monster_data.node_states AS
SELECT * FROM monster_data.node_states_open UNION ALL SELECT * FROM monster_data.node_states_closed;

CREATE OR REPLACE VIEW monster_data.node_capacities AS
SELECT * FROM monster_data.node_capacities_open UNION ALL SELECT * FROM monster_data.node_capacities_closed;

CREATE OR REPLACE VIEW monster_data.waits AS
SELECT * FROM monster_data.waits_open UNION ALL SELECT * FROM monster_data.waits_closed;

-- Each alias also stands for the unmapped time before it, so a mapping given late names the past too.
-- Likewise a rack that is filled in later, and the dates unless they are of another machine.
CREATE OR REPLACE VIEW monster_data.alias_spans AS
SELECT node_id, bmc, bmc_address, service_tag,
       coalesce(lag(end_time) OVER (PARTITION BY node_id ORDER BY start_time), '-infinity') AS after,
       coalesce(end_time, 'infinity') AS through, bmc_system,
       coalesce(rack, (SELECT rack FROM monster_data.node_aliases
                       WHERE node_id = a.node_id AND start_time > a.start_time AND rack IS NOT NULL
                       ORDER BY start_time LIMIT 1)) AS rack,
       coalesce(purchased, (SELECT purchased FROM monster_data.node_aliases
                            WHERE node_id = a.node_id AND start_time > a.start_time AND purchased IS NOT NULL
                              AND (lower(service_tag) <> lower(a.service_tag)) IS NOT TRUE
                            ORDER BY start_time LIMIT 1)) AS purchased,
       coalesce(warranty_end, (SELECT warranty_end FROM monster_data.node_aliases
                               WHERE node_id = a.node_id AND start_time > a.start_time AND warranty_end IS NOT NULL
                                 AND (lower(service_tag) <> lower(a.service_tag)) IS NOT TRUE
                               ORDER BY start_time LIMIT 1)) AS warranty_end
FROM monster_data.node_aliases a;

-- The samples, with a row for each node.
-- No running node uses no memory. Release 0.1 stored 0 where the use was unknown.
CREATE OR REPLACE VIEW monster_data.node_samples AS
SELECT n.cluster_id, n.node_id, n.name, s.time,
       s.cpu_load_x100[n.node_id % 64 + 1] AS cpu_load_x100,
       nullif(s.memory_used_mib[n.node_id % 64 + 1], 0) AS memory_used_mib,
       s.power_watts[n.node_id % 64 + 1] AS power_watts, s.imported_saw_jobs,
       (s.imported_memory_percent_x100[n.node_id % 64 + 1] / 100.0)::real AS imported_memory_percent
FROM monster_data.samples s
JOIN monster_data.nodes n USING (cluster_id, sample_block)
WHERE s.listed & (1::bigint << (n.node_id % 64)) <> 0;

-- The runs, with their last priority and the time that they ran.
-- The table's columns come last: a view can be replaced only by one that adds columns at its end.
CREATE OR REPLACE VIEW monster_data.runs AS
SELECT coalesce(l.priority, j.priority) AS last_priority,
       CASE WHEN j.suspended_seconds IS NULL AND j.suspend_time IS NOT NULL
            THEN j.seconds_before_suspend + date_part('epoch', j.end_time - j.suspend_time)
            ELSE date_part('epoch', j.end_time - j.start_time) - coalesce(j.suspended_seconds, 0)
       END AS elapsed_seconds,
       j.*
FROM monster_data.jobs j
LEFT JOIN monster_data.listed_jobs l USING (job_id, cluster_id, submit_time);

-- The allocations that overlap a period.
-- What overlaps a period either ends soon after it, or is long and so has an index of its own.
CREATE OR REPLACE FUNCTION monster_data.allocations_during(cluster integer, since timestamptz, until timestamptz)
RETURNS SETOF monster_data.allocations_open
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM monster_data.allocations_closed
    WHERE cluster_id = cluster AND start_time < until AND end_time > since AND end_time <= until + interval '24 hours'
    UNION ALL
    SELECT * FROM monster_data.allocations_closed
    WHERE cluster_id = cluster AND start_time < until AND end_time > until + interval '24 hours'
      AND end_time - start_time > interval '24 hours'
    UNION ALL
    SELECT * FROM monster_data.allocations_open WHERE cluster_id = cluster AND start_time < until
$$;

-- The capacities that overlap a period, or end just as it begins. An OR would keep compressed batches from being skipped.
CREATE OR REPLACE FUNCTION monster_data.capacities_during(cluster integer, since timestamptz, until timestamptz)
RETURNS SETOF monster_data.node_capacities_open
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM monster_data.node_capacities_closed WHERE cluster_id = cluster AND start_time < until AND end_time >= since
    UNION ALL
    SELECT * FROM monster_data.node_capacities_open WHERE cluster_id = cluster AND start_time < until
$$;

-- A node that is out of service but still runs jobs is only draining.
CREATE OR REPLACE FUNCTION monster_data.downtime_condition(spare_class text, cpus integer, memory_mib integer) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN spare_class = 'down' AND (cpus > 0 OR memory_mib > 0) THEN 'draining' ELSE spare_class END;

CREATE OR REPLACE FUNCTION monster_data.downtime_during(cluster integer, since timestamptz, until timestamptz)
RETURNS TABLE (node_id integer, start_time timestamptz, end_time timestamptz, end_estimated boolean, condition text)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT node_id, start_time, end_time, end_estimated,
           monster_data.downtime_condition(spare_class, allocated_cpus, allocated_memory_mib)
    FROM monster_data.capacities_during(cluster, since, until)
    WHERE spare_class IN ('down', 'maintenance', 'powered_down')
    UNION ALL
    SELECT node_id, start_time, end_time, end_estimated, condition
    FROM monster_data.pruned_downtime WHERE cluster_id = cluster AND start_time < until AND end_time >= since
$$;

-- The runs that waited or ran in a period.
CREATE OR REPLACE FUNCTION monster_data.runs_during(cluster integer, since timestamptz, until timestamptz)
RETURNS SETOF monster_data.jobs
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM monster_data.jobs
    WHERE cluster_id = cluster AND submit_time < until AND end_time >= since AND end_time <= until + interval '24 hours'
    UNION ALL
    SELECT * FROM monster_data.jobs
    WHERE cluster_id = cluster AND submit_time < until AND end_time > until + interval '24 hours'
      AND end_time - submit_time > interval '24 hours'
    UNION ALL
    SELECT * FROM monster_data.jobs WHERE cluster_id = cluster AND submit_time < until AND end_time IS NULL
$$;
