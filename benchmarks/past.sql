-- Thirty days of history and a million finished jobs, copied in bulk from what one poll stored.
SET search_path = monster_data;

CREATE TEMPORARY TABLE ago AS SELECT n, n * interval '1 minute' AS shift FROM generate_series(30 * 1440, 1, -1) n;

INSERT INTO polls
SELECT time - shift, duration_seconds, cluster_id, interval_seconds, rejected, clamped, saw_nodes, saw_jobs,
       api_version, slurm_version, error
FROM ago, polls ORDER BY n DESC;

INSERT INTO samples
SELECT time - shift, listed, cluster_id, sample_block, cpu_load_x100, memory_used_mib, power_watts
FROM ago, samples ORDER BY n DESC;

INSERT INTO capacity_totals
SELECT time - shift, allocated, idle, unallocatable, reserved, maintenance, powered_down, down, lacking_cpus,
       lacking_memory, lacking_gpus, held_exclusively, overallocated, sinfo_other, cluster_id, partition, resource,
       gpu_model
FROM ago, capacity_totals ORDER BY n DESC;

INSERT INTO queue_totals
SELECT time - shift, jobs, cpus, memory_mib, gpus, cluster_id, partition, state, reason
FROM ago, queue_totals ORDER BY n DESC;

-- Each running job is repeated, under other ids, until there are a million.
CREATE TEMPORARY TABLE copies AS
SELECT 100000000 + n AS new_id, job_id AS model_id, mark - (1000001 - n) * interval '2.592 seconds' AS ended
FROM clusters, generate_series(1, 1000000) n
JOIN (SELECT job_id, row_number() OVER () - 1 AS place FROM jobs WHERE state = 'RUNNING') models
  ON place = n % (SELECT count(*) FROM jobs WHERE state = 'RUNNING');

CREATE TEMPORARY TABLE past AS
SELECT j.*, new_id, date_trunc('second', ended) AS ended FROM copies JOIN jobs j ON job_id = model_id;
UPDATE past SET job_id = new_id, state = 'COMPLETED', exit_code = 0, end_time = ended,
    start_time = ended - interval '1 hour', array_job_id = NULL, array_task_id = NULL, het_job_id = NULL,
    submit_time = ended - interval '1 hour' - new_id % 7200 * interval '1 second',
    eligible_time = ended - interval '1 hour' - new_id % 7200 * interval '1 second';
ALTER TABLE past DROP new_id, DROP ended;
INSERT INTO jobs SELECT * FROM past ORDER BY job_id;

INSERT INTO allocations_closed
SELECT p.start_time, p.end_time, a.cluster_id, false, p.job_id, p.submit_time, a.node_id, a.cpus, a.memory_mib, a.gpus,
       a.shards, false, false, false, a.cpu_ids, a.gpu_models, a.gpu_counts, a.gpu_indexes
FROM past p JOIN copies c ON c.new_id = p.job_id JOIN allocations_open a ON a.job_id = c.model_id
ORDER BY p.end_time;

INSERT INTO waits_closed
SELECT submit_time, start_time, cluster_id, false, job_id, submit_time, 'Priority' FROM past ORDER BY start_time;
