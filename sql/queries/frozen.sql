-- Loads into the hours that retention has frozen, and what it keeps of deleted runs for them.

-- name: hours
SELECT pruned, lower(sealed), upper(sealed)
FROM monster_data.clusters, monster_data.sealed_hours(pruned, sealed_from, sealed_until) sealed
WHERE cluster_id = %s

-- name: fix_seal
UPDATE monster_data.clusters SET sealed_until = coalesce(pruned, '-infinity') WHERE cluster_id = %s AND sealed_until IS NULL

-- name: due_runs
-- A run stays while Slurm lists it. Slurm dates a suspended run's end back, so it may have held memory for longer.
-- What was loaded into sealed hours is in no rollup, so it stays too.
SELECT job_id, submit_time
FROM monster_data.jobs j JOIN monster_data.clusters c USING (cluster_id)
WHERE cluster_id = %s AND end_time < to_timestamp(%s)
  AND (polled OR NOT monster_data.sealed_hours(pruned, sealed_from, sealed_until - interval '24 hours') @> end_time)
  AND NOT EXISTS (SELECT FROM monster_data.listed_jobs l WHERE (l.job_id, l.cluster_id) = (j.job_id, j.cluster_id))
  AND (suspend_time IS NULL OR NOT EXISTS (
      SELECT FROM monster_data.allocations_closed a
      WHERE (a.job_id, a.cluster_id, a.submit_time) = (j.job_id, j.cluster_id, j.submit_time)
        AND a.end_time >= pruned OFFSET 0))
ORDER BY end_time LIMIT %s

-- name: pack
-- Nodes go by name, since their ids change when the cluster is copied to another server.
WITH undo AS (
    DELETE FROM monster_data.import_undo
    WHERE cluster_id = %(cluster_id)s AND job_id = ANY(%(job_ids)s::bigint[])
      AND ((job_id, now_submit_time) IN (SELECT job_id, submit_time FROM monster_data.jobs WHERE {chosen})) IS TRUE
    RETURNING *
), parts AS (
    SELECT job_id, submit_time, 'job' AS kind, NULL::integer AS node_id, to_jsonb(j) - %(left_out)s::text[] AS content,
           import_id, tstzrange(least(submit_time, end_time), greatest(submit_time, end_time, resize_time), '[]') AS period
    FROM monster_data.jobs j WHERE {chosen}
    UNION ALL
    SELECT job_id, submit_time, 'allocation', node_id, to_jsonb(a) - %(left_out)s::text[], NULL, NULL
    FROM monster_data.allocations_closed a WHERE {chosen} {narrowed}
    UNION ALL
    SELECT job_id, now_submit_time, 'undo', node_id,
           to_jsonb(u) - %(left_out)s::text[] || jsonb_build_object('content', content - %(left_out)s::text[]), NULL, NULL
    FROM undo u WHERE source_table <> 'steps'
)
INSERT INTO monster_data.pruned_runs
SELECT %(cluster_id)s, tstzrange(min(lower(period)), max(upper(period)), '[]'),
       array_agg(DISTINCT import_id) FILTER (WHERE import_id IS NOT NULL),
       array_agg(job_id) FILTER (WHERE kind = 'job'), array_agg(period) FILTER (WHERE kind = 'job'),
       json_strip_nulls(json_agg(json_build_array(kind, n.name, content)))
FROM parts LEFT JOIN monster_data.nodes n USING (node_id)

-- name: set_allocations_aside
-- Those that prune_allocations would delete.
CREATE TEMPORARY TABLE IF NOT EXISTS spared_allocations (LIKE monster_data.allocations_closed) ON COMMIT DELETE ROWS;
WITH spared AS (
    DELETE FROM monster_data.allocations_closed
    WHERE cluster_id = {cluster_id} AND end_time < to_timestamp({until})
      AND (NOT accounted OR end_time >= to_timestamp({since}))
    RETURNING *)
INSERT INTO pg_temp.spared_allocations SELECT * FROM spared

-- name: put_allocations_back
INSERT INTO monster_data.allocations_closed
SELECT a.* FROM pg_temp.spared_allocations a JOIN monster_data.jobs USING (job_id, cluster_id, submit_time)

-- name: near_runs
period && tstzrange(to_timestamp(%(since)s), to_timestamp(%(until)s), '[]') AND EXISTS (
    SELECT FROM unnest(job_ids, periods) AS kept (id, period)
    WHERE (id IN (SELECT unnest(%(job_ids)s::bigint[]))) IS TRUE AND EXISTS (
        SELECT FROM unnest(%(job_ids)s::bigint[], %(firsts)s::bigint[], %(lasts)s::bigint[]) AS given (id, first, last)
        WHERE given.id = kept.id AND kept.period && tstzrange(to_timestamp(first), to_timestamp(last), '[]') OFFSET 0))

-- name: of_import
%(import_id)s = ANY(import_ids)

-- name: unpack
WITH packs AS (
    DELETE FROM monster_data.pruned_runs WHERE cluster_id = %(cluster_id)s AND {wanted} RETURNING images
), parts AS (
    SELECT part ->> 0 AS kind, n.node_id, part -> 2 || jsonb_build_object('cluster_id', %(cluster_id)s) AS content
    FROM packs CROSS JOIN jsonb_array_elements(images::jsonb) part
    LEFT JOIN monster_data.nodes n ON (n.name, n.cluster_id) = (part ->> 1, %(cluster_id)s)
), runs AS (
    INSERT INTO monster_data.jobs
    SELECT r.* FROM parts, jsonb_populate_record(NULL::monster_data.jobs, content) r WHERE kind = 'job'
    ON CONFLICT DO NOTHING RETURNING job_id, submit_time
), undo AS (
    INSERT INTO monster_data.import_undo
    SELECT r.* FROM parts p, jsonb_populate_record(
        NULL::monster_data.import_undo, p.content || jsonb_build_object('node_id', p.node_id)) r
    WHERE kind = 'undo')
INSERT INTO monster_data.allocations_closed
SELECT r.* FROM parts p, jsonb_populate_record(
    NULL::monster_data.allocations_closed, content || jsonb_build_object('node_id', coalesce(p.node_id, 0))) r
WHERE kind = 'allocation' AND ((job_id, submit_time) IN (SELECT * FROM runs)) IS TRUE

-- name: imported_runs
SELECT job_id, least(submit_time, start_time, end_time) FROM monster_data.jobs WHERE cluster_id = %s AND import_id = %s

-- name: count
-- Adds some jobs' part to a rollup's frozen hours, or with a sign of -1 subtracts it. The sums read `parts`.
WITH given AS (
    SELECT f.*
    FROM {function}(%(cluster_id)s, to_timestamp(%(since)s), to_timestamp(%(until)s), %(job_ids)s::bigint[]) f
    WHERE NOT (SELECT monster_data.sealed_hours(pruned, sealed_from, sealed_until)
               FROM monster_data.clusters WHERE cluster_id = %(cluster_id)s) @> hour
), stored AS (
    DELETE FROM {table} WHERE cluster_id = %(cluster_id)s AND hour = ANY(ARRAY(SELECT DISTINCT hour FROM given)) RETURNING *
), parts AS (
    SELECT 1 AS sign, * FROM stored UNION ALL SELECT %(sign)s, * FROM given)
INSERT INTO {table}
{sums}

-- name: usage
-- Less than a thousandth of a second is what rounding has left.
SELECT cluster_id, hour, partition, account, user_name, gpu_model,
       sum(sign * cpus), sum(sign * memory_mib), sum(sign * gpus), sum(sign * billing), sum(sign * shards)
FROM parts
GROUP BY 1, 2, 3, 4, 5, 6, cpus IS NULL, memory_mib IS NULL, gpus IS NULL, billing IS NULL
HAVING min(sign) > 0 OR (greatest(abs(sum(sign * cpus)), abs(sum(sign * memory_mib)), abs(sum(sign * gpus)),
                                  abs(sum(sign * billing)), abs(sum(sign * shards))) < 0.001) IS NOT TRUE

-- name: starts
SELECT cluster_id, hour, partition, up_to_cpus,
       coalesce(array_agg(wait) FILTER (WHERE kind = 'submit'), '{}'), array_agg(wait) FILTER (WHERE kind = 'eligible'),
       count(*) FILTER (WHERE kind = 'unknown')
FROM (SELECT cluster_id, hour, partition, up_to_cpus, kind, wait, sum(sign) AS runs
      FROM parts, LATERAL (
          SELECT 'submit', unnest(submit_waits) UNION ALL SELECT 'eligible', unnest(eligible_waits)
          UNION ALL SELECT 'unknown', NULL FROM generate_series(1, unknown_waits)) w (kind, wait)
      GROUP BY 1, 2, 3, 4, 5, 6) counted, generate_series(1, runs)
GROUP BY 1, 2, 3, 4

-- name: ends
-- Where all that was measured is subtracted, the sum is unknown again, and not zero.
SELECT cluster_id, hour, partition, account, user_name, state, sum(sign * runs), sum(sign * cpus), sum(sign * gpus),
       monster_data.if_left(sum(sign * measured_cpus), sum(sign * measured_cpus), min(sign)),
       monster_data.if_left(sum(sign * unused_cpus), sum(sign * measured_cpus), min(sign)),
       monster_data.if_left(sum(sign * measured_memory_mib), sum(sign * measured_memory_mib), min(sign)),
       monster_data.if_left(sum(sign * unused_memory_mib), sum(sign * measured_memory_mib), min(sign)),
       monster_data.if_left(sum(sign * measured_gpus), sum(sign * measured_gpus), min(sign)),
       monster_data.if_left(sum(sign * unused_gpus), sum(sign * measured_gpus), min(sign)),
       monster_data.if_left(sum(sign * unused_limit_cpus), sum(sign * unused_limit_cpus),
                            min(sign) FILTER (WHERE unused_limit_cpus > 0)),
       monster_data.if_left(sum(sign * energy_joules), sum(sign * energy_joules), min(sign)),
       monster_data.if_left(sum(sign * billing), sum(sign * billing), min(sign) FILTER (WHERE billing > 0)),
       sum(sign * shards), sum(sign * accounted_runs)
FROM parts
GROUP BY 1, 2, 3, 4, 5, 6, cpus IS NULL, gpus IS NULL
HAVING sum(sign * runs) <> 0
