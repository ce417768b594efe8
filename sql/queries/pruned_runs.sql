-- These statements keep what the rollups counted of the runs that retention deletes, and bring it back for a load.

-- name: fix_seal
-- Notes where the hours that release 0.1 pruned end, before more are frozen.
UPDATE monster_data.clusters SET sealed_until = coalesce(pruned, '-infinity') WHERE cluster_id = %s AND sealed_until IS NULL

-- name: runs_to_pack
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
-- Makes one pack of these runs, their allocations and the rows saved for undoing them. Nodes go by name, since their
-- ids change when the cluster is copied to another server. run_filter.sql explains IS TRUE.
WITH given AS NOT MATERIALIZED (
    SELECT id, to_timestamp(time) FROM unnest(%(job_ids)s::bigint[], %(submit_times)s::bigint[]) AS key (id, time)
), undo AS (
    DELETE FROM monster_data.import_undo
    WHERE cluster_id = %(cluster_id)s AND job_id = ANY(%(job_ids)s::bigint[])
      AND ((job_id, now_submit_time) IN (SELECT * FROM given)) IS TRUE
    RETURNING *
), parts AS (
    SELECT job_id, submit_time, 'job' AS kind, NULL::integer AS node_id, to_jsonb(j) - %(dropped)s::text[] AS content,
           import_id, tstzrange(least(submit_time, end_time), greatest(submit_time, end_time, resize_time), '[]') AS period
    FROM monster_data.jobs j
    WHERE cluster_id = %(cluster_id)s AND job_id = ANY(%(job_ids)s::bigint[])
      AND ((job_id, submit_time) IN (SELECT * FROM given)) IS TRUE
    UNION ALL
    SELECT job_id, submit_time, 'allocation', node_id, to_jsonb(a) - %(dropped)s::text[], NULL, NULL
    FROM monster_data.allocations_closed a
    WHERE cluster_id = %(cluster_id)s AND job_id = ANY(%(job_ids)s::bigint[])
      AND ((job_id, submit_time) IN (SELECT * FROM given)) IS TRUE
      AND end_time BETWEEN to_timestamp(%(first_end)s) AND to_timestamp(%(last_end)s)
    UNION ALL
    SELECT job_id, now_submit_time, 'undo', node_id,
           to_jsonb(u) - %(dropped)s::text[] || jsonb_build_object('content', content - %(dropped)s::text[]), NULL, NULL
    FROM undo u WHERE source_table <> 'steps'
)
INSERT INTO monster_data.pruned_runs
SELECT %(cluster_id)s, tstzrange(min(lower(period)), max(upper(period)), '[]'),
       array_agg(DISTINCT import_id) FILTER (WHERE import_id IS NOT NULL),
       array_agg(job_id) FILTER (WHERE kind = 'job'), array_agg(period) FILTER (WHERE kind = 'job'),
       json_strip_nulls(json_agg(json_build_array(kind, n.name, content)))
FROM parts LEFT JOIN monster_data.nodes n USING (node_id)

-- name: packs_near
-- Finds the packs that have a run of one of these jobs between that job's first and last time. A pack has no key, so
-- this gives its row's address, which holds while the cluster is locked.
SELECT ctid::text FROM monster_data.pruned_runs
WHERE cluster_id = %(cluster_id)s
  AND period && tstzrange(to_timestamp(%(since)s), to_timestamp(%(until)s), '[]') AND EXISTS (
    SELECT FROM unnest(job_ids, periods) AS kept (id, period)
    WHERE (id IN (SELECT unnest(%(job_ids)s::bigint[]))) IS TRUE AND EXISTS (
        SELECT FROM unnest(%(job_ids)s::bigint[], %(firsts)s::bigint[], %(lasts)s::bigint[]) AS given (id, first, last)
        WHERE given.id = kept.id AND kept.period && tstzrange(to_timestamp(first), to_timestamp(last), '[]') OFFSET 0))

-- name: packs_of_import
SELECT ctid::text FROM monster_data.pruned_runs WHERE cluster_id = %(cluster_id)s AND %(import_id)s = ANY(import_ids)

-- name: unpack
-- Deletes the packs at these addresses, and puts their rows back. A run that is stored already stays as it is.
WITH packs AS (
    DELETE FROM monster_data.pruned_runs WHERE ctid = ANY(%(packs)s::tid[]) RETURNING images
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
