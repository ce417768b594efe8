-- name: last_day
-- A day of a cluster of `past.nodes` nodes, each of which runs 1,000 jobs in 30 days, three at a time.
SET search_path = monster_data;
SELECT setseed(0.5);
CREATE TEMPORARY TABLE span AS SELECT to_timestamp(1800000000 + 1500) AS last;
CREATE TEMPORARY TABLE minutes AS SELECT last - n * interval '1 minute' AS time FROM span, generate_series(1560, 0, -1) n;

INSERT INTO clusters (cluster_id, name, mark, jobs_seen) SELECT 1, 'demo', last, last FROM span;
INSERT INTO source_marks (cluster_id, source, mark) SELECT 1, 'bmc', last FROM span;
INSERT INTO nodes (cluster_id, name) SELECT 1, 'n' || n FROM generate_series(1, current_setting('past.nodes')::integer) n;
INSERT INTO node_configs (start_time, cluster_id, end_estimated, node_id, cpus, system_cpus, system_memory_mib, gpus, shards)
SELECT last - interval '400 days', 1, false, node_id, 64, 0, 0, 0, 0 FROM span, nodes;
INSERT INTO node_aliases (start_time, cluster_id, end_estimated, node_id, rack)
SELECT last - interval '400 days', 1, false, node_id, 'r' || node_id / 40 FROM span, nodes;
INSERT INTO polls (time, duration_seconds, cluster_id, interval_seconds, rejected, clamped, saw_nodes, saw_jobs)
SELECT time, 1, 1, 60, 0, 0, true, true FROM minutes;
INSERT INTO source_polls (time, duration_seconds, cluster_id, interval_seconds, source) SELECT time, 1, 1, 60, 'bmc' FROM minutes;
INSERT INTO bmc_samples (time, sensor_set, watts, cluster_id, node_id, interval_seconds, delay_seconds, wholes)
SELECT time, 1, round(300 + 300 * random()), 1, node_id, 60, node_id % 3, array_fill(40::smallint, '{30}')
FROM minutes, nodes ORDER BY time;

WITH runs AS (
    SELECT row_number() OVER (ORDER BY ended) AS job_id, node_id, ended, ended - floor(3000 + 4700 * random()) * interval '1 second' AS began,
           floor(300 * random() ^ 2)::integer AS owner
    FROM span, nodes, generate_series(0, 33) n, LATERAL (SELECT last - (n * 2592 + node_id * 2) * interval '1 second') e (ended)
    WHERE ended > last - interval '24 hours'
), added AS (
    INSERT INTO jobs (job_id, submit_time, start_time, end_time, seconds_before_suspend, cluster_id, node_count, cpus, estimated, polled,
                      state, user_name, account, partition)
    SELECT job_id, began, began, ended, 0, 1, 1, 16, false, true, 'COMPLETED', 'u' || owner, 'a' || owner % 40, 'p' || owner % 4 FROM runs)
INSERT INTO allocations_closed (start_time, end_time, cluster_id, end_estimated, job_id, submit_time, node_id, cpus, suspended, estimated, accounted)
SELECT began, ended, 1, false, job_id, began, node_id, 16, false, false, false FROM runs;
ANALYZE

-- name: earlier_days
-- That day is repeated with its rollups, to make `past.days`. Each copy has the two hours of detail in which a period can begin.
SET search_path = monster_data;
CREATE TEMPORARY TABLE ago AS
SELECT n * 1000000 AS ids, n * interval '24 hours' AS shift, mark - interval '26 hours' AS first, mark - interval '23 hours' AS last
FROM clusters, generate_series(current_setting('past.days')::integer - 1, 1, -1) n;
CREATE TEMPORARY TABLE detailed AS
SELECT shift, first, last FROM ago WHERE shift = (SELECT max(shift) FROM ago) OR current_setting('past.days')::integer <> 30;
CREATE TEMPORARY TABLE hours AS
SELECT hour, hour - shift AS moved, ids, shift
FROM ago, generate_series(hour(first) + interval '1 hour', hour(first) + interval '24 hours', '1 hour') hour;
ANALYZE ago, detailed, hours;

INSERT INTO polls (time, duration_seconds, cluster_id, interval_seconds, rejected, clamped, saw_nodes, saw_jobs)
SELECT time - shift, 1, 1, 60, 0, 0, true, true FROM detailed, polls WHERE time <= last;
INSERT INTO bmc_samples (time, sensor_set, watts, cluster_id, node_id, interval_seconds, delay_seconds, wholes)
SELECT time - shift, sensor_set, watts, 1, node_id, 60, delay_seconds, wholes FROM detailed, bmc_samples WHERE time <= last ORDER BY 1;
INSERT INTO allocations_closed (start_time, end_time, cluster_id, end_estimated, job_id, submit_time, node_id, cpus, suspended, estimated, accounted)
SELECT start_time - shift, end_time - shift, 1, false, job_id + ids, submit_time - shift, node_id, cpus, false, false, false
FROM ago, allocations_closed ORDER BY 2;
INSERT INTO jobs (job_id, submit_time, start_time, end_time, seconds_before_suspend, cluster_id, node_count, cpus, estimated, polled,
                  state, user_name, account, partition)
SELECT job_id + ids, submit_time - shift, start_time - shift, end_time - shift, 0, 1, 1, cpus, false, true, state, user_name, account, partition
FROM ago, jobs ORDER BY 4;

DELETE FROM hourly_cluster_energy WHERE hour < (SELECT min(hour) FROM hours);
INSERT INTO hourly_cluster_energy SELECT moved, joules, slurm_joules, seconds, 1, watts FROM hours JOIN hourly_cluster_energy USING (hour) ORDER BY 1;
INSERT INTO hourly_user_energy SELECT moved, joules, slurm_joules, 1, kind, partition, account, user_name, watts
FROM hours JOIN hourly_user_energy USING (hour) ORDER BY 1;
INSERT INTO hourly_node_energy SELECT moved, job_joules, idle_joules, unknown_joules, slurm_joules, seconds, peak_watts, 1, node_id, watts
FROM hours JOIN hourly_node_energy USING (hour) ORDER BY 1;
INSERT INTO hourly_job_energy SELECT moved, job_id + ids, submit_time - shift, joules, slurm_joules, seconds, peak_watts, 1, estimated
FROM hours JOIN hourly_job_energy USING (hour) ORDER BY 1;
INSERT INTO hourly_booked_energy SELECT moved, joules, 1, commented, partition, account, user_name, gpu_model, qos, wckey, kind
FROM hours JOIN hourly_booked_energy USING (hour) ORDER BY 1;
INSERT INTO hourly_usage
SELECT 1, moved, partition, account, user_name, gpu_model, cpus, memory_mib, gpus, billing, shards, suspended_billing, qos, wckey,
       kind, commented
FROM hours JOIN hourly_usage USING (hour) ORDER BY 2

-- name: reopen_usage
UPDATE monster_data.clusters
SET polls_rolled = monster_data.hour(mark - interval '26 hours'), usage_rolled = monster_data.hour(mark - interval '26 hours')

-- name: energy_by_account
SELECT account, sum(kwh) FROM energy_usage(%s, %s) GROUP BY 1

-- name: hours_by_account
SELECT account, sum(cpu_hours) FROM usage_hours(%s, %s) GROUP BY 1

-- name: largest_jobs
SELECT job_id, kwh FROM job_energy WHERE end_time >= %s AND end_time < %s ORDER BY kwh DESC NULLS LAST LIMIT 10

-- name: one_job
SELECT * FROM job_energy WHERE job_id = %s

-- name: last_job_by
SELECT job_id FROM jobs WHERE end_time <= %s ORDER BY end_time DESC LIMIT 1
