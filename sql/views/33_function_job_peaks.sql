-- One user's waste job by job, and the most that jobs like those have needed.

CREATE OR REPLACE FUNCTION monster.job_waste(
    of_user text, since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL,
    in_accounts text[] DEFAULT NULL)
RETURNS TABLE (
    cluster text, job_id bigint, submit_time timestamptz, partition text, account text, qos text, kind text,
    unused_cpu_hours float8, unused_memory_mib_hours float8, unused_gpu_hours float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB' AS $$
    SELECT c.name, e.job_id, e.submit_time, e.partition, e.account, e.qos,
           job_kind(e.name, e.partition, e.node_count, e.cpus, e.gpus),
           e.unused_cpu_hours, e.unused_memory_mib_hours, e.unused_gpu_hours
    FROM clusters_with_runs(since, until, in_cluster) c, LATERAL (
        SELECT e.* FROM ended_runs(c.cluster_id, kept_since, until, NULL, ARRAY[of_user], false) e
        LEFT JOIN monster.sub_accounts(in_accounts, c.name) a USING (account)
        WHERE NOT is_lost(state) AND is_in_accounts(in_accounts, a.during, e.end_time)) e
$$;

CALL monster_data.describe('job_waste', $$
What each run of one user that ended in a period held and did not use, by the rules of waste. Lost runs are left out.
of_user: The user's name.
in_accounts: Only these accounts and those below them, by the tree as it was when each run ended. NULL is all.
kind: The same for similar jobs: those of one partition, number of nodes, CPUs and GPUs, and name but for its digits.
$$);

-- The most CPUs that a run can get on one node of a partition, and the most threads of a core there. Accounting does
-- not give a run's split over nodes, and the next run's may differ, so advice goes by the nodes' size.
CREATE OR REPLACE FUNCTION monster_data.node_limits(cluster integer, in_partition text, since timestamptz)
RETURNS TABLE (cpus integer, threads integer)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT max(cpus), max(threads) FROM monster_data.node_configs
    WHERE cluster_id = cluster AND in_partition = ANY(partitions) AND (end_time IS NULL OR end_time > since)
$$;

-- The most memory that a run can have had on one node, and the most CPUs that one of its steps kept busy.
-- Slurm gives each step's largest task and its tasks' sum, but not their nodes. Steps that ran side by side add up.
CREATE OR REPLACE FUNCTION monster_data.step_peaks(run monster_data.runs, node_cpus integer)
RETURNS TABLE (memory_mib float8, busy_cpus float8, tasks integer, has_srun boolean, out_of_memory boolean)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT max(held_mib), max(busy_cpus), max(tasks)::integer, bool_or(is_srun), bool_or(state = 'OUT_OF_MEMORY')
    FROM (
        SELECT sum(change.sign * node_mib) OVER so_far AS held_mib,
               sum(change.sign * tasks * is_srun::integer) OVER so_far AS tasks, busy_cpus, is_srun, state
        FROM (
            SELECT coalesce(start_time, run.start_time) AS start_time, coalesce(end_time, 'infinity') AS end_time, tasks,
                   state, step ~ '^[0-9]' AS is_srun,
                   CASE WHEN end_time >= start_time
                        THEN cpu_seconds / greatest(date_part('epoch', end_time - start_time), 60) END AS busy_cpus,
                   CASE WHEN step !~ '^[0-9]' OR run.node_count = 1 AND total_rss_mib IS NOT NULL
                        THEN coalesce(total_rss_mib, max_rss_mib)
                        -- A step with all of the job's tasks spreads them as the job's CPUs are spread.
                        ELSE least(total_rss_mib, max_rss_mib * least(tasks, node_cpus, CASE WHEN tasks = run.tasks
                                       THEN ceil(tasks::float8 * node_cpus / nullif(run.cpus, 0)) END)) END AS node_mib
            FROM monster_data.steps
            WHERE (job_id, cluster_id, submit_time) = (run.job_id, run.cluster_id, run.submit_time)) s,
        LATERAL (VALUES (start_time, 1), (greatest(end_time, start_time + interval '0.5 s'), -1)) change (time, sign)
        WINDOW so_far AS (ORDER BY change.time, change.sign ROWS UNBOUNDED PRECEDING)) changes
$$;

CREATE OR REPLACE FUNCTION monster.similar_jobs(
    of_user text, of_kinds text[], since timestamptz, until timestamptz DEFAULT now(), in_cluster text DEFAULT NULL)
RETURNS TABLE (
    cluster text, kind text, completed_runs bigint, memory_runs bigint, cpu_runs bigint, peak_node_memory_mib float8,
    peak_busy_cpus float8, most_cpu_seconds float8, longest_seconds float8, most_tasks integer, threads integer,
    out_of_memory_runs bigint, timed_out_runs bigint)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB' AS $$
    SELECT c.name, k.* FROM clusters_with_runs(since, until, in_cluster) c, LATERAL (
        WITH own AS MATERIALIZED (
            SELECT j AS run, job_kind(j.name, partition, node_count, cpus, gpus) AS kind, name_pattern(j.name), partition,
                   coalesce(elapsed_seconds, seconds(start_time, c.jobs_seen)) AS ran
            FROM runs j
            WHERE cluster_id = c.cluster_id AND user_name = of_user AND start_time < until
              AND (end_time >= since OR end_time IS NULL)
              AND name_pattern(j.name) = ANY(ARRAY(SELECT regexp_replace(unnest(of_kinds), '^([^|]*\|){4}', '')))
        ), limits AS MATERIALIZED (
            SELECT partition, l.* FROM (SELECT DISTINCT partition FROM own) p, node_limits(c.cluster_id, partition, since) l
        ), peaks AS (
            SELECT kind, name_pattern, (run).state, (run).cpu_seconds, l.threads, s.out_of_memory,
                   nullif(greatest(s.tasks, (run).tasks), 0) AS tasks,
                   -- A shorter run may have ended before Slurm's first sample of its memory.
                   (run).state = 'COMPLETED' AND ran >= 60 AND (run).resize_time IS NULL AS counts,
                   -- Without srun, Slurm measures only the first node. Without steps, only the largest task is known.
                   CASE WHEN (run).node_count > 1 AND s.has_srun IS NOT TRUE THEN NULL
                        ELSE coalesce(s.memory_mib, (run).max_rss_mib * node_cpus, (run).used_memory_mib) END AS memory_mib,
                   greatest((run).cpu_seconds / greatest(ran, 60), s.busy_cpus) AS busy_cpus,
                   -- A job that was requeued may have gone on from where it was.
                   sum(ran) OVER (PARTITION BY (run).job_id) AS job_seconds
            FROM own LEFT JOIN limits l USING (partition),
            LATERAL (SELECT least(CASE WHEN (run).node_count > 1 THEN l.cpus END,
                                  (run).cpus - coalesce((run).node_count, 1) + 1) AS node_cpus) n,
            step_peaks(run, node_cpus) s)
        SELECT kind, count(*) FILTER (WHERE counts), count(memory_mib) FILTER (WHERE counts),
               count(cpu_seconds) FILTER (WHERE counts), max(memory_mib), max(busy_cpus), max(cpu_seconds), max(job_seconds),
               max(tasks), max(threads),
               -- A job that ran out is often tried again with more CPUs, or in another partition.
               (sum(count(*) FILTER (WHERE state = 'OUT_OF_MEMORY' OR out_of_memory)) OVER same_name)::bigint,
               (sum(count(*) FILTER (WHERE state IN ('TIMEOUT', 'DEADLINE'))) OVER same_name)::bigint
        FROM peaks GROUP BY kind, name_pattern
        WINDOW same_name AS (PARTITION BY name_pattern)) k
    WHERE k.kind = ANY(of_kinds)
$$;

CALL monster_data.describe('similar_jobs', $$
The most that a user's jobs of each kind needed, over all that ran in a period, however they ended.
of_user: The user's name.
of_kinds: Kinds of job, as job_waste gives them.
kind: One of those kinds.
completed_runs: Number of runs that completed, after a minute or more.
memory_runs: Number of those whose memory was measured.
cpu_runs: Number of those whose CPU time was measured.
peak_node_memory_mib: The most memory that a run can have used on one node, in MiB. Steps that ran side by side add up.
peak_busy_cpus: The most CPUs that a run or one of its steps kept busy, on average over its time.
most_cpu_seconds: The most CPU time of a run, in seconds.
longest_seconds: The longest that a job ran, in seconds, with its requeued runs added up.
most_tasks: The most tasks that a run asked for or ran at once. NULL if unknown.
threads: The most threads per core of the partition's nodes. NULL if no poll saw them.
out_of_memory_runs: Number of runs of that name, in any size or partition, that ran out of memory, or had a step that did.
timed_out_runs: Number of runs of that name, in any size or partition, that ran out of time.
$$);
