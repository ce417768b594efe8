-- A million jobs of 200 users in the 30 days before the poll. One of them, sweeper, has a tenth, all of one kind.
SET search_path = monster_data;

INSERT INTO jobs (
    job_id, submit_time, start_time, end_time, state, cluster_id, user_name, account, partition, qos, name, node_count,
    cpus, requested_cpus, memory_mib, gpus, shards, time_limit_minutes, cpu_seconds, used_memory_mib, max_rss_mib,
    seconds_before_suspend, accounted, estimated, polled)
SELECT 1000000 + n, ended - interval '3 hours', ended - interval '1 hour', ended,
       CASE WHEN n % 11 = 0 THEN 'FAILED' WHEN n % 97 = 0 THEN 'NODE_FAIL' ELSE 'COMPLETED' END, cluster_id,
       CASE WHEN n % 10 = 0 THEN 'sweeper' ELSE 'user' || n % 221 END, 'account' || n % 221 % 20, 'batch', 'normal',
       CASE WHEN n % 10 = 0 THEN 'sweep_' || n ELSE chr(97 + n % 23) END, 1,
       16, 16, 64000, 0, 0, 1440, 3000 + n % 500, 1000 + n % 3000, 1000 + n % 3000, 0, true, false, false
FROM clusters, generate_series(1, 1000000) n,
     LATERAL (SELECT date_trunc('second', mark - (1000001 - n) * interval '2.59 seconds') AS ended) e;

INSERT INTO steps (job_id, submit_time, cluster_id, step, state, start_time, end_time, tasks, cpu_seconds, max_rss_mib, total_rss_mib)
SELECT job_id, submit_time, cluster_id, step, state, start_time, end_time, 1, cpu_seconds * part, max_rss_mib * part,
       max_rss_mib * part
FROM jobs, (VALUES ('batch', 0.99), ('extern', 0.01)) s (step, part) WHERE job_id > 1000000;
