-- What failed, and what that cost.

-- Each node's outages in a period.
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

-- The reason that a node had until some time or, for NULL, has now.
CREATE OR REPLACE FUNCTION monster_data.reason_until(cluster integer, node integer, moment timestamptz)
RETURNS TABLE (reason text, reason_user text)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT reason, reason_user FROM (
        SELECT reason, reason_user, end_time FROM monster_data.pruned_downtime
        WHERE cluster_id = cluster AND node_id = node AND end_time = moment
        UNION ALL
        (SELECT reason, reason_user, end_time FROM monster_data.node_states_closed
         WHERE cluster_id = cluster AND node_id = node AND end_time >= moment ORDER BY end_time LIMIT 1)
        UNION ALL
        SELECT reason, reason_user, end_time FROM monster_data.node_states_open WHERE node_id = node
        ORDER BY end_time LIMIT 1) s
$$;

-- For the poll that first saw a node down: whether a gap came before it, and the runs that the node took with it.
CREATE OR REPLACE FUNCTION monster_data.failure(cluster integer, node integer, began timestamptz)
RETURNS TABLE (after_gap boolean, job_ids bigint[], lost_cpu_hours float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT after_gap, job_ids, lost_cpu_hours FROM monster_data.pruned_failures WHERE node_id = node AND time = began
    UNION ALL
    SELECT coalesce(began > monster_data.next_poll_by(before.time, before.step), false),
           CASE WHEN known THEN coalesce(hit.job_ids, '{}') END,
           CASE WHEN NOT known THEN NULL WHEN hit.job_ids IS NULL THEN 0 ELSE hit.cpu_hours END
    FROM (SELECT (began < outages_from) IS NOT TRUE AS known FROM monster_data.clusters WHERE cluster_id = cluster) c
    LEFT JOIN LATERAL (
        SELECT time, interval_seconds * interval '1 second' AS step FROM monster_data.polls
        WHERE cluster_id = cluster AND saw_nodes AND time < began ORDER BY time DESC LIMIT 1) before ON true
    CROSS JOIN LATERAL (
        SELECT array_agg(job_id ORDER BY job_id) AS job_ids, sum(j.elapsed_seconds * j.cpus) / 3600 AS cpu_hours
        FROM (SELECT DISTINCT job_id, submit_time FROM monster_data.allocations_closed
              WHERE cluster_id = cluster AND node_id = node AND start_time <= began
                AND end_time >= before.time AND end_time <= began + interval '1 hour') a,
        LATERAL (SELECT state, elapsed_seconds, cpus FROM monster_data.runs
                 WHERE (job_id, cluster_id, submit_time) = (a.job_id, cluster, a.submit_time) LIMIT 1) j
        WHERE j.state IN ('NODE_FAIL', 'REQUEUED')) hit
    WHERE NOT EXISTS (SELECT FROM monster_data.pruned_failures WHERE node_id = node AND time = began)
$$;

-- The warnings and critical events around the start of an outage: their number, and the nearest of them as text.
-- A node that was drained goes out only when its last job ends, which may be days after the fault.
CREATE OR REPLACE FUNCTION monster_data.events_at_failure(
    cluster integer, node integer, began timestamptz, OUT lines text, OUT count integer)
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    until timestamptz := began + monster_data.aftermath();
    earliest timestamptz := began - interval '168 hours';
    stopped timestamptz;
BEGIN
    IF EXISTS (SELECT FROM monster_data.bmc_events
               WHERE node_id = node AND severity IN ('Warning', 'Critical')
                 AND coalesce(time, seen_time) >= earliest - interval '6 hours' AND coalesce(time, seen_time) < until)
    THEN
        SELECT greatest(lower(span), earliest) INTO stopped
        FROM unnest((SELECT range_agg(tstzrange(start_time, end_time))
                     FROM monster_data.downtime_during(cluster, earliest, began)
                     WHERE node_id = node AND condition = 'draining' AND end_time <= began)) span
        WHERE upper(span) = began;
        SELECT string_agg(line, E'\n' ORDER BY time, line) FILTER (WHERE place <= 20), nullif(count(*), 0) INTO lines, count
        FROM (SELECT time, row_number() OVER (
                         ORDER BY severity = 'Critical' DESC, abs(date_part('epoch', time - began)), message) AS place,
                     concat(CASE WHEN estimated THEN 'by ' END, to_char(time AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS'),
                            ' UTC ', severity, ': ',
                            regexp_replace(concat_ws(' ', message, '(' || message_id || ')'), '[[:cntrl:]]+', ' ', 'g')) AS line
              FROM monster_data.events_during(node, coalesce(stopped, began) - interval '6 hours', until, false)) e;
    END IF;
    -- None is known only of a BMC that was read before and after.
    IF count IS NULL AND EXISTS (SELECT FROM monster_data.node_hardware WHERE node_id = node AND start_time <= began) THEN
        count := CASE WHEN monster_data.bmc_was_read(node, began, began + interval '24 hours') THEN 0 END;
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION monster.outages(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, node text, bmc text, service_tag text, node_type text, partitions text[], start_time timestamptz,
    end_time timestamptz, estimated boolean, reason text, reason_user text, hours float8, cpu_hours float8,
    gpu_hours float8, job_ids bigint[], lost_cpu_hours float8, hardware_events text, hardware_event_count integer,
    model text, bios_version text, bmc_version text, reported_service_tag text, rack text, warranty_end date)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT w.cluster, n.name, b.bmc, b.service_tag, node_type(f.cpus, f.memory_mib, f.gpu_models, f.gpu_counts),
           coalesce(f.partitions, '{}'), t.began, t.ended,
           o.end_estimated OR NOT o.start_seen OR hit.after_gap,
           s.reason, s.reason_user, t.hours, t.hours * f.cpus, t.hours * f.gpus,
           hit.job_ids, hit.lost_cpu_hours, e.lines, e.count, h.model, h.bios_version, h.bmc_version, h.service_tag,
           b.rack, b.warranty_end
    FROM observed_clusters(since, until, in_cluster, only_downtime => true) w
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
        SELECT * FROM node_hardware WHERE node_id = o.node_id AND start_time <= t.began
        ORDER BY start_time DESC LIMIT 1) h ON true
    CROSS JOIN events_at_failure(w.cluster_id, o.node_id, t.began) e
    LEFT JOIN reason_until(w.cluster_id, o.node_id, t.ended) s ON true
    CROSS JOIN failure(w.cluster_id, o.node_id, t.began) hit
    JOIN clusters c ON c.cluster_id = w.cluster_id
    WHERE coalesce(t.ended > greatest(w.since, c.outages_from), c.mark >= w.since) AND (w.until <= c.outages_from) IS NOT TRUE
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
job_ids: The jobs on the node that ended as NODE_FAIL or REQUEUED as it began. NULL if that is before retention.outages_from.
lost_cpu_hours: CPU-hours that those runs had used, on all their nodes.
hardware_events: The BMC's warnings and critical events from 6 hours before it began until 15 minutes after, a line each with its time. If the node drained first, from 6 hours before that, for a drain of up to a week. Of more than 20, the critical and the nearest. See the function hardware_events.
hardware_event_count: Number of those events, with any that are not listed. NULL if there is none and the BMC was not read both before and within a day after.
model: The maker's name for the machine, as its BMC gave it when the outage began.
bios_version: The version of its BIOS then.
bmc_version: The version of the BMC's firmware then.
reported_service_tag: The serial number that the BMC gave then.
rack: The rack that it stood in.
warranty_end: The last day of its warranty.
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
    FROM observed_clusters(since, until, in_cluster, only_downtime => true) w
    CROSS JOIN LATERAL (
        SELECT node_id, max(config) AS config, greatest(sum(seen) - sum(down) - sum(excused), 0) AS up,
               sum(down) AS down, sum(excused) AS excused, sum(failure) AS failures, sum(repair) AS repairs,
               sum(repair_hours) AS repair_hours
        FROM (
            SELECT node_id, start_time, observed_hours(w.observed, greatest(start_time, w.since), least(end_time, w.until)),
                   0, 0, 0, 0, 0
            FROM node_configs
            WHERE cluster_id = w.cluster_id AND start_time < w.until AND (end_time > w.since OR end_time IS NULL)
            UNION ALL
            SELECT node_id, NULL, 0, hours * (condition = 'down')::integer, hours * (condition <> 'down')::integer, 0, 0, 0
            FROM downtime_during(w.cluster_id, w.since, w.until), LATERAL (
                SELECT observed_hours(w.observed, greatest(start_time, w.since), least(end_time, w.until)) AS hours) h
            WHERE condition <> 'draining'
            UNION ALL
            SELECT node_id, NULL, 0, 0, 0, (lower(spans) >= lower(w.observed))::integer, repaired::integer,
                   CASE WHEN NOT repaired THEN 0
                        WHEN lower(spans) >= w.since THEN hours_in(spans * w.observed)
                        ELSE hours_in(spans * observed(w.cluster_id, lower(spans), upper(spans))) END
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
repair_hours: The observed hours of those, with any before the period.
availability: up_hours as a share of up_hours and outage_hours. 1 is always.
mtbf_hours: Mean hours between failures: up_hours per outage.
mttr_hours: Mean hours to repair: repair_hours per repair.
$$);
