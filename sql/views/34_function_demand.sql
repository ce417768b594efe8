-- What ran, and what waited that could have run.

-- The runs with shards that waited or ran in a period, each with the size of its shards. Sizing is slow, so it is done
-- once for each partition and TRES. A run is sized by its own nodes only where those of its partition differ.
CREATE OR REPLACE FUNCTION monster_data.shard_runs_during(cluster integer, since timestamptz, until timestamptz)
RETURNS TABLE (run monster_data.jobs, shard monster_data.shard)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT run, CASE WHEN size IS NOT NULL THEN size
                     ELSE monster_data.run_shard_size(cluster, (run).job_id, (run).submit_time, partition, tres) END
    FROM (SELECT partition, coalesce(allocated_tres, requested_tres) AS tres, array_agg(r) AS runs,
                 monster_data.shard_size(cluster, 0, NULL, NULL, partition, coalesce(allocated_tres, requested_tres)) AS size
          FROM monster_data.runs_during(cluster, since, until) r WHERE shards > 0 GROUP BY 1, 2) kinds (partition, tres, runs, size),
         LATERAL (SELECT unnest(runs)) one (run)
    OFFSET 0
$$;

-- When each run was eligible and waited. One that started with no eligible time did so from its submission.
-- `tasks` is NULL if the wait is unknown, and so is all that is weighed by it.
CREATE OR REPLACE FUNCTION monster_data.queued_runs(
    cluster integer, since timestamptz, until timestamptz, jobs_seen timestamptz)
RETURNS TABLE (
    partition text, gpu_model text, began timestamptz, ended timestamptz, tasks integer, cpus integer, memory_mib bigint,
    gpus float8, array_job_id bigint, throttle integer, start_time timestamptz, end_time timestamptz,
    start_estimated boolean)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT partition, gpu_model,
           timestamptz_larger(coalesce(eligible_time, CASE WHEN start_time IS NOT NULL THEN submit_time END), since),
           timestamptz_smaller(coalesce(start_time, end_time, jobs_seen), until),
           CASE WHEN NOT start_estimated THEN coalesce(array_task_count, 1) END, cpus, memory_mib, cards,
           array_job_id, array_max_running, start_time, end_time, start_estimated
    FROM (SELECT *, gpu_models[1] AS gpu_model, gpus::float8 AS cards
          FROM monster_data.runs_during(cluster, since, until) WHERE (shards > 0) IS NOT TRUE
          UNION ALL
          SELECT (run).*, coalesce((run).gpu_models[1], (shard).gpu_model), (run).gpus + (run).shards * (shard).gpus_per_shard
          FROM monster_data.shard_runs_during(cluster, since, until)) r
$$;

-- Slurm calls all of an array's tasks eligible while fewer run than its throttle allows, but only so many more could
-- start. A row is a stretch in which nothing changed for an array, with what those tasks asked for.
CREATE OR REPLACE FUNCTION monster_data.throttled_waits(
    cluster integer, since timestamptz, until timestamptz, jobs_seen timestamptz)
RETURNS TABLE (
    partition text, gpu_model text, began timestamptz, ended timestamptz, cpus float8, memory_mib float8, gpus float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT partition, gpu_model, moment, next, share * cpus, share * memory_mib, share * gpus
    FROM (SELECT first_value(partition) OVER so_far AS partition, first_value(gpu_model) OVER so_far AS gpu_model,
                 moment, lead(moment) OVER so_far AS next,
                 float8smaller((throttle - sum(running) OVER so_far) / nullif(sum(waiting) OVER so_far, 0), 1) AS share,
                 sum(waiting * cpus) OVER so_far AS cpus, sum(waiting * memory_mib) OVER so_far AS memory_mib,
                 sum(waiting * gpus) OVER so_far AS gpus
          FROM monster_data.queued_runs(cluster, since, until, jobs_seen), LATERAL (
              VALUES (began, tasks::float8, 0), (ended, -tasks, 0), (start_time, 0, 1), (end_time, 0, -1)
          ) change (moment, waiting, running)
          WHERE throttle > 0 AND moment IS NOT NULL
            AND CASE running WHEN 0 THEN began < ended ELSE start_time IS NOT NULL END
          WINDOW so_far AS (PARTITION BY array_job_id ORDER BY moment ROWS UNBOUNDED PRECEDING)) s
    WHERE share > 0 AND moment < next
$$;

CREATE OR REPLACE FUNCTION monster.demand(
    since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL, unit text DEFAULT 'week',
    time_zone text DEFAULT current_setting('TimeZone'))
RETURNS TABLE (
    cluster text, start_time timestamptz, end_time timestamptz, partition text, gpu_model text,
    running_cpus float8, waiting_cpus float8, running_memory_mib float8, waiting_memory_mib float8,
    running_gpus float8, waiting_gpus float8)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB'
SET plan_cache_mode = force_custom_plan SET enable_sort = off AS $$
#variable_conflict use_column
DECLARE
    c record;
    starts timestamptz[];
    ends timestamptz[];
BEGIN
    PERFORM check_period(since, until);
    SELECT array_agg(start_time ORDER BY start_time), array_agg(end_time ORDER BY start_time) INTO starts, ends
    FROM monster.periods(since, until, unit, time_zone);
    -- What lies outside the history is not known to be zero.
    FOR c IN SELECT cluster_id, name, k.jobs_seen, pruned, greatest(whole_from, since) AS first,
                    timestamptz_smaller(greatest(k.jobs_seen, (
                        SELECT max(end_time) FROM allocations_closed a WHERE a.cluster_id = k.cluster_id)), until) AS last
             FROM clusters k JOIN monster.history_bounds b ON b.cluster = name
             WHERE name = coalesce(in_cluster, name) ORDER BY name LOOP
        CONTINUE WHEN (c.first < c.last) IS NOT TRUE;
        RETURN QUERY
        WITH pieces AS MATERIALIZED (
            SELECT number::integer, start_time, end_time,
                   period_edge(greatest(start_time, c.first), c.pruned) AS opens,
                   period_edge(least(end_time, c.last), c.pruned) AS closes
            FROM unnest(starts, ends) WITH ORDINALITY p (start_time, end_time, number)
            WHERE end_time > c.first AND start_time < c.last
        ), waited AS (
            -- In resource-seconds. The waits that lie within one piece are added up, and the others keep their times.
            SELECT partition, gpu_model, number, CASE WHEN ended > ends[number] THEN began END AS began,
                   CASE WHEN ended > ends[number] THEN ended END AS ended,
                   sum(weight * cpus) AS cpus, sum(weight * memory_mib) AS memory_mib, sum(weight * gpus) AS gpus
            FROM (SELECT partition, gpu_model, began, ended, width_bucket(began, starts) AS number, cpus, memory_mib, gpus,
                         tasks * date_part('epoch', ended - began) AS weight
                  FROM queued_runs(c.cluster_id, c.first, c.last, c.jobs_seen)
                  WHERE (began < ended OR start_estimated AND began = ended) AND coalesce(throttle, 0) <= 0 OFFSET 0) w
            GROUP BY 1, 2, 3, 4, 5
            UNION ALL
            SELECT partition, gpu_model, width_bucket(began, starts), began, ended,
                   weight * cpus, weight * memory_mib, weight * gpus
            FROM throttled_waits(c.cluster_id, c.first, c.last, c.jobs_seen), seconds(began, ended) weight
        ), parts AS (
            SELECT piece AS number, split_part(partition, ',', 1) AS partition, nullif(gpu_model, '') AS gpu_model,
                   false AS running, share * cpus AS cpus, share * memory_mib AS memory_mib, share * gpus AS gpus
            FROM waited, generate_series(number, coalesce(width_bucket(ended, starts), number)) piece, LATERAL (
                SELECT coalesce(seconds(greatest(began, starts[piece]), least(ended, ends[piece])) / seconds(began, ended), 1)
            ) s (share)
            WHERE share > 0
            UNION ALL
            SELECT number, partition, gpu_model, true, 3600 * cpu_hours, 3600 * memory_mib_hours, 3600 * gpu_hours
            FROM pieces, monster.usage_hours(opens, closes, c.name)
        ), means AS (
            SELECT start_time, end_time, partition, gpu_model, running, sum(cpus) / seconds(opens, closes) AS cpus,
                   sum(memory_mib) / seconds(opens, closes) AS memory_mib, sum(gpus) / seconds(opens, closes) AS gpus
            FROM parts JOIN pieces USING (number)
            WHERE running OR opens >= coalesce(c.pruned, opens)
            GROUP BY start_time, end_time, opens, closes, partition, gpu_model, running
        )
        SELECT c.name, start_time, end_time, partition, gpu_model,
               CASE WHEN bool_or(running) THEN sum(cpus) FILTER (WHERE running) ELSE 0 END,
               CASE WHEN bool_and(running) THEN no_wait ELSE sum(cpus) FILTER (WHERE NOT running) END,
               CASE WHEN bool_or(running) THEN sum(memory_mib) FILTER (WHERE running) ELSE 0 END,
               CASE WHEN bool_and(running) THEN no_wait ELSE sum(memory_mib) FILTER (WHERE NOT running) END,
               CASE WHEN bool_or(running) THEN sum(gpus) FILTER (WHERE running) ELSE 0 END,
               CASE WHEN bool_and(running) THEN no_wait ELSE sum(gpus) FILTER (WHERE NOT running) END
        FROM means, LATERAL (SELECT CASE WHEN (greatest(start_time, c.first) < c.pruned) IS NOT TRUE THEN 0 END AS no_wait) n
        GROUP BY start_time, end_time, partition, gpu_model, no_wait
        ORDER BY 2, 4, 5;
    END LOOP;
END
$$;

CALL monster_data.describe('demand', $$
What ran, and what was eligible and waited, as means over each piece of a period. It comes from the jobs' own
times, so it works from accounting alone. The rows of one piece add up in any way. Jobs that came and went while
nothing was observed are missing: see coverage. The first and last pieces are means over the part that the history has,
from history_bounds.whole_from on. What waited is NULL where retention has deleted the jobs, and leaves out the runs
whose wait is unknown. A run with no
eligible time waits from its submission, if it ever starts. Of an array, no more tasks wait than its throttle lets start.
unit: hour, day, week (from Monday), month or year.
time_zone: Whose calendar. The default is the session's.
start_time: The start of the piece.
end_time: Its end.
partition: The job's partition, or the first of several.
running_cpus: Mean number of CPUs held.
waiting_cpus: Mean number of CPUs waited for.
running_memory_mib: Mean MiB held.
waiting_memory_mib: Mean MiB waited for.
running_gpus: Mean number of GPUs held, with a shard as its part of a card.
waiting_gpus: Mean number of GPUs waited for.
$$);
