-- name: unfinished_jobs
-- A user's queued and running jobs, by the id that squeue shows.
SELECT DISTINCT coalesce(array_job_id, het_job_id, job_id)
FROM monster.jobs
WHERE cluster = %(cluster)s AND user_name = %(user)s AND end_time IS NULL;

-- name: runs_with_steps
-- Every run of these jobs, arrays and heterogeneous jobs, with its steps.
SELECT j.job_id, date_part('epoch', j.submit_time)::bigint AS submit_time, j.state,
       j.array_job_id, j.array_task_id, j.array_tasks, j.het_job_id, j.het_job_offset,
       j.exit_code, j.exit_signal, j.max_rss_mib::float8,
       -- An unfinished run has lasted until the last poll, less its suspensions.
       CASE WHEN j.end_time IS NOT NULL OR j.start_time IS NULL THEN j.elapsed_seconds
            WHEN j.source IN ('polls', 'both') THEN (
                SELECT date_part('epoch', seen.time - j.start_time - coalesce(sum(paused.length), '0'))
                FROM (SELECT DISTINCT a.start_time, coalesce(a.end_time, seen.time) - a.start_time AS length
                      FROM monster.allocations a
                      WHERE (a.cluster, a.job_id, a.submit_time) = (j.cluster, j.job_id, j.submit_time)
                        AND a.suspended) paused)
       END::bigint AS elapsed_seconds,
       (SELECT json_agg(s) FROM (
            SELECT step, state, exit_code, exit_signal, max_rss_mib, total_rss_mib
            FROM monster.steps s
            WHERE (s.cluster, s.job_id, s.submit_time) = (j.cluster, j.job_id, j.submit_time)) s) AS steps
FROM monster.jobs j
LEFT JOIN (SELECT time FROM monster.polls WHERE cluster = %(cluster)s AND ok ORDER BY time DESC LIMIT 1) seen ON true
WHERE j.cluster = %(cluster)s
  AND (j.job_id = ANY(%(jobs)s::bigint[]) OR j.array_job_id = ANY(%(jobs)s::bigint[])
       OR j.het_job_id = ANY(%(jobs)s::bigint[]))
ORDER BY j.submit_time, j.job_id;
