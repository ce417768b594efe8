-- A year of hourly polls and a million finished jobs, copied in bulk from what one poll stored.
SET search_path = monster_data;
SELECT setseed(0.5);

CREATE TEMPORARY TABLE ago AS SELECT n * interval '1 hour' AS shift FROM generate_series(365 * 24, 1, -1) n;

INSERT INTO polls (time, duration_seconds, cluster_id, interval_seconds, rejected, clamped, saw_nodes, saw_jobs)
SELECT time - shift, duration_seconds, cluster_id, 3600, 0, 0, true, true FROM ago, polls;

CREATE TEMPORARY TABLE capacities AS SELECT t.*, shift FROM ago, capacity_totals t;
CREATE TEMPORARY TABLE queues AS SELECT t.*, shift FROM ago, queue_totals t;
UPDATE capacities SET time = time - shift;
UPDATE queues SET time = time - shift;
ALTER TABLE capacities DROP shift;
ALTER TABLE queues DROP shift;
INSERT INTO capacity_totals SELECT * FROM capacities;
INSERT INTO queue_totals SELECT * FROM queues;
UPDATE node_configs SET start_time = start_time - interval '365 days';
UPDATE partitions SET start_time = start_time - interval '365 days';

-- Each node has four outages.
CREATE TEMPORARY TABLE failures AS
SELECT cluster_id, node_id, date_trunc('hour', mark - (quarter - random() * 0.9) * interval '90 days') AS began
FROM nodes JOIN clusters USING (cluster_id), generate_series(1, 4) quarter;
INSERT INTO node_capacities_closed (
    start_time, end_time, cluster_id, end_estimated, node_id, allocated_cpus, allocated_memory_mib, allocated_shards,
    reserved_cpus, spare_cpus, spare_memory_mib, spare_class)
SELECT began, began + interval '9 hours', cluster_id, false, node_id, 0, 0, 0, 0, 32, 128000, 'down' FROM failures;
INSERT INTO node_states_closed (start_time, end_time, cluster_id, end_estimated, node_id, state, reason)
SELECT began, began + interval '9 hours', cluster_id, false, node_id, 'DOWN', 'fault ' || node_id % 20 FROM failures;

-- Each running job is repeated, under other ids and at other times, until there are a million.
CREATE TEMPORARY TABLE repeats AS
SELECT 100000000 + n AS job_id, job_id AS model_id,
       date_trunc('second', mark - (1000001 - n) * interval '31.5 seconds') AS end_time,
       ceil(-ln(1 - random()) * 3 * 3600) * interval '1 second' AS ran,
       floor(random() ^ 3 * 6 * 3600) * interval '1 second' AS waited
FROM clusters, generate_series(1, 1000000) n
JOIN (SELECT job_id, row_number() OVER () - 1 AS place FROM jobs WHERE state = 'RUNNING') m
  ON place = n % (SELECT count(*) FROM jobs WHERE state = 'RUNNING');

INSERT INTO jobs (
    job_id, submit_time, eligible_time, start_time, end_time, state, accounted, cpu_seconds, used_memory_mib,
    cluster_id, seconds_before_suspend, user_name, account, partition, name, node_list, node_count, cpus, memory_mib,
    gpus, gpu_models, gpu_counts, shards, billing, requested_cpus, requested_memory_mib, requested_gpus,
    requested_tres, allocated_tres, command, working_directory, time_limit_minutes, restarts, exclusive, estimated,
    polled)
SELECT r.job_id, r.end_time - ran - waited, r.end_time - ran - waited, r.end_time - ran, r.end_time,
       CASE WHEN r.job_id % 11 = 0 THEN 'FAILED' ELSE 'COMPLETED' END, true,
       cpus * date_part('epoch', ran) * random(), memory_mib * random(),
       cluster_id, 0, user_name, account, partition, name, node_list, node_count, cpus, memory_mib,
       gpus, gpu_models, gpu_counts, shards, billing, requested_cpus, requested_memory_mib, requested_gpus,
       requested_tres, allocated_tres, command, working_directory, time_limit_minutes, 0, exclusive, false, true
FROM repeats r JOIN jobs j ON j.job_id = model_id ORDER BY r.job_id;

INSERT INTO allocations_closed (
    start_time, end_time, job_id, submit_time, cluster_id, end_estimated, node_id, cpus, memory_mib, gpus, shards,
    suspended, estimated, accounted, gpu_models, gpu_counts)
SELECT r.end_time - ran, r.end_time, r.job_id, r.end_time - ran - waited, cluster_id, false, node_id, cpus, memory_mib,
       gpus, shards, false, false, false, gpu_models, gpu_counts
FROM repeats r JOIN allocations_open a ON a.job_id = model_id ORDER BY r.end_time;

UPDATE clusters SET polls_rolled = hour(mark - interval '366 days'), usage_rolled = hour(mark - interval '368 days');
