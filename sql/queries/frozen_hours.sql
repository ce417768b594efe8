-- Each add_ statement adds some jobs' part to the frozen hours of one rollup, or with a sign of -1 subtracts it. It
-- takes out the stored rows of those hours, and inserts their sums with the jobs' rows. Sealed hours are left alone.

-- name: bounds
-- Gives the end of the frozen hours, and the start and end of the sealed ones.
SELECT pruned, lower(sealed), upper(sealed)
FROM monster_data.clusters, monster_data.sealed_hours(pruned, sealed_from, sealed_until) sealed
WHERE cluster_id = %s

-- name: add_usage
-- For hourly_usage, and for hourly_comments with the columns that it has besides.
-- Less than a thousandth of a second is what rounding has left.
WITH given AS (
    SELECT cluster_id, hour, partition, account, user_name, gpu_model, cpus, memory_mib, gpus, billing, shards,
           suspended_billing, qos, wckey, kind, commented {more}
    FROM monster_data.booked_by_hour(
        %(cluster_id)s, to_timestamp(%(since)s), to_timestamp(%(until)s), %(job_ids)s::bigint[], {by_comment})
    WHERE NOT (SELECT monster_data.sealed_hours(pruned, sealed_from, sealed_until)
               FROM monster_data.clusters WHERE cluster_id = %(cluster_id)s) @> hour
), stored AS (
    DELETE FROM {table}
    WHERE cluster_id = %(cluster_id)s AND hour = ANY(ARRAY(SELECT DISTINCT hour FROM given)) {only} RETURNING *
), parts AS (
    SELECT 1 AS sign, * FROM stored UNION ALL SELECT %(sign)s, * FROM given)
INSERT INTO {table}
SELECT cluster_id, hour, partition, account, user_name, gpu_model,
       sum(sign * cpus), sum(sign * memory_mib), sum(sign * gpus), sum(sign * billing), sum(sign * shards),
       sum(sign * suspended_billing), qos, wckey, kind, commented {more}
FROM parts
GROUP BY 1, 2, 3, 4, 5, 6, cpus IS NULL, memory_mib IS NULL, gpus IS NULL, billing IS NULL, qos, wckey, kind, commented {more}
HAVING min(sign) > 0 OR (greatest(abs(sum(sign * cpus)), abs(sum(sign * memory_mib)), abs(sum(sign * gpus)),
                                  abs(sum(sign * billing)), abs(sum(sign * shards)), abs(sum(sign * suspended_billing))) < 0.001) IS NOT TRUE

-- name: comment_columns
, comment, joules

-- name: without_energy
-- Frozen energy stays as it was booked.
AND joules IS NULL

-- name: add_reserved
WITH given AS (
    SELECT *
    FROM monster_data.reserved_by_hour(%(cluster_id)s, to_timestamp(%(since)s), to_timestamp(%(until)s), %(job_ids)s::bigint[])
    WHERE NOT (SELECT monster_data.sealed_hours(pruned, sealed_from, sealed_until)
               FROM monster_data.clusters WHERE cluster_id = %(cluster_id)s) @> hour
), stored AS (
    DELETE FROM monster_data.hourly_reserved
    WHERE cluster_id = %(cluster_id)s AND hour = ANY(ARRAY(SELECT DISTINCT hour FROM given)) RETURNING *
), parts AS (
    SELECT 1 AS sign, * FROM stored UNION ALL SELECT %(sign)s, * FROM given)
INSERT INTO monster_data.hourly_reserved
SELECT cluster_id, hour, start_time, end_time, reservation, with_gpus, sum(sign * runs)
FROM parts GROUP BY 1, 2, 3, 4, 5, 6 HAVING sum(sign * runs) <> 0

-- name: add_starts
-- Waits are stored as arrays, so each wait is counted, and the arrays are made again of those that are left.
WITH given AS (
    SELECT *
    FROM monster_data.starts_by_hour(%(cluster_id)s, to_timestamp(%(since)s), to_timestamp(%(until)s), %(job_ids)s::bigint[])
    WHERE NOT (SELECT monster_data.sealed_hours(pruned, sealed_from, sealed_until)
               FROM monster_data.clusters WHERE cluster_id = %(cluster_id)s) @> hour
), stored AS (
    DELETE FROM monster_data.hourly_starts
    WHERE cluster_id = %(cluster_id)s AND hour = ANY(ARRAY(SELECT DISTINCT hour FROM given)) RETURNING *
), parts AS (
    SELECT 1 AS sign, * FROM stored UNION ALL SELECT %(sign)s, * FROM given)
INSERT INTO monster_data.hourly_starts
SELECT cluster_id, hour, partition, up_to_cpus,
       coalesce(array_agg(wait) FILTER (WHERE kind = 'submit'), '{}'), array_agg(wait) FILTER (WHERE kind = 'eligible'),
       count(*) FILTER (WHERE kind = 'unknown')
FROM (SELECT cluster_id, hour, partition, up_to_cpus, kind, wait, sum(sign) AS runs
      FROM parts, LATERAL (
          SELECT 'submit', unnest(submit_waits) UNION ALL SELECT 'eligible', unnest(eligible_waits)
          UNION ALL SELECT 'unknown', NULL FROM generate_series(1, unknown_waits)) w (kind, wait)
      GROUP BY 1, 2, 3, 4, 5, 6) counted, generate_series(1, runs)
GROUP BY 1, 2, 3, 4

-- name: add_ends
-- Where all that was measured is subtracted, the sum is unknown again, and not zero.
WITH given AS (
    SELECT *
    FROM monster_data.ends_by_hour(%(cluster_id)s, to_timestamp(%(since)s), to_timestamp(%(until)s), %(job_ids)s::bigint[])
    WHERE NOT (SELECT monster_data.sealed_hours(pruned, sealed_from, sealed_until)
               FROM monster_data.clusters WHERE cluster_id = %(cluster_id)s) @> hour
), stored AS (
    DELETE FROM monster_data.hourly_ends
    WHERE cluster_id = %(cluster_id)s AND hour = ANY(ARRAY(SELECT DISTINCT hour FROM given)) RETURNING *
), parts AS (
    SELECT 1 AS sign, * FROM stored UNION ALL SELECT %(sign)s, * FROM given)
INSERT INTO monster_data.hourly_ends
SELECT cluster_id, hour, partition, account, user_name, state, sum(sign * runs), sum(sign * cpus), sum(sign * gpus),
       monster_data.sum_or_unknown(sum(sign * measured_cpus), sum(sign * measured_cpus), min(sign)),
       monster_data.sum_or_unknown(sum(sign * unused_cpus), sum(sign * measured_cpus), min(sign)),
       monster_data.sum_or_unknown(sum(sign * measured_memory_mib), sum(sign * measured_memory_mib), min(sign)),
       monster_data.sum_or_unknown(sum(sign * unused_memory_mib), sum(sign * measured_memory_mib), min(sign)),
       monster_data.sum_or_unknown(sum(sign * measured_gpus), sum(sign * measured_gpus), min(sign)),
       monster_data.sum_or_unknown(sum(sign * unused_gpus), sum(sign * measured_gpus), min(sign)),
       monster_data.sum_or_unknown(sum(sign * unused_limit_cpus), sum(sign * unused_limit_cpus),
                            min(sign) FILTER (WHERE unused_limit_cpus > 0)),
       monster_data.sum_or_unknown(sum(sign * energy_joules), sum(sign * energy_joules), min(sign)),
       monster_data.sum_or_unknown(sum(sign * billing), sum(sign * billing), min(sign) FILTER (WHERE billing > 0)),
       sum(sign * shards), sum(sign * accounted_runs)
FROM parts
GROUP BY 1, 2, 3, 4, 5, 6, cpus IS NULL, gpus IS NULL
HAVING sum(sign * runs) <> 0
