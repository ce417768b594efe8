-- `past.days` of history, at a million finished jobs in thirty, copied in bulk from what one poll stored.
SET search_path = monster_data;
SET work_mem = '256MB';
SELECT setseed(0.5);

CREATE TEMPORARY TABLE ago AS
SELECT n, n * interval '1 minute' AS shift FROM generate_series(current_setting('past.days')::integer * 1440, 1, -1) n;
-- The collector is away for ten minutes every day.
DELETE FROM ago WHERE n % 1440 BETWEEN 700 AND 709;
CREATE TEMPORARY TABLE span AS SELECT mark - (SELECT max(shift) FROM ago) AS first, mark AS last FROM clusters;
ANALYZE ago, span;

INSERT INTO polls
SELECT time - shift, duration_seconds, cluster_id, interval_seconds, rejected, clamped, saw_nodes, saw_jobs,
       api_version, slurm_version, error
FROM ago, polls ORDER BY n DESC;

INSERT INTO samples
SELECT time - shift, listed, cluster_id, sample_block, cpu_load_x100, memory_used_mib, NULL
FROM ago, samples ORDER BY n DESC;

INSERT INTO capacity_totals
SELECT time - shift, allocated, idle, unallocatable, reserved, maintenance, powered_down, down, lacking_cpus,
       lacking_memory, lacking_gpus, held_exclusively, overallocated, sinfo_other, cluster_id, partition, resource,
       gpu_model
FROM ago, capacity_totals ORDER BY n DESC;

INSERT INTO queue_totals
SELECT time - shift, jobs, cpus, memory_mib, gpus, cluster_id, partition, state, reason
FROM ago, queue_totals ORDER BY n DESC;

INSERT INTO diagnostics
SELECT moved.* FROM ago, diagnostics d, jsonb_populate_record(d, jsonb_build_object('time', d.time - shift)) moved
ORDER BY n DESC;

-- What a node holds changes every half hour, and its state with every fourth change. It fails once in 50 days.
CREATE TEMPORARY TABLE turns AS
SELECT node_id, n, greatest(last - (n + 1) * interval '30 minutes' + lag, first) AS began,
       least(last - n * interval '30 minutes' + lag, last) AS ended, (n / 4 + 7 * node_id) % 600 = 0 AS failed
FROM span, generate_series(0, current_setting('past.days')::integer * 48) n,
     (SELECT node_id, (node_id % 29 + 1) * interval '1 minute' AS lag FROM nodes) nodes;

INSERT INTO node_capacities_closed
SELECT began, ended, cluster_id, false, node_id, allocated_cpus * up, allocated_memory_mib * up, allocated_shards * up,
       reserved_cpus, spare_cpus, spare_memory_mib, allocated_gpus, spare_gpus,
       CASE WHEN failed THEN 'down' WHEN spare_class IN ('down', 'maintenance') THEN 'idle' ELSE spare_class END,
       CASE WHEN NOT failed THEN cause END
FROM (SELECT *, (NOT failed)::integer AS up FROM turns) t JOIN node_capacities_open USING (node_id) ORDER BY ended;

INSERT INTO node_states_closed (start_time, end_time, cluster_id, end_estimated, node_id, state, reason, reason_user)
SELECT began, ended, cluster_id, false, node_id, CASE WHEN failed THEN 'DOWN' ELSE 'MIXED' END,
       CASE WHEN failed THEN 'fault ' || node_id % 7 END, CASE WHEN failed THEN 'root' END
FROM (SELECT node_id, failed, min(began) AS began, max(ended) AS ended FROM turns GROUP BY node_id, failed, n / 4) t
JOIN nodes USING (node_id) ORDER BY ended;

UPDATE node_configs SET start_time = first FROM span;
UPDATE partitions SET start_time = first FROM span;

-- Each running job is repeated, under other ids. A run takes an hour on average, and one in 200 takes two days.
CREATE TEMPORARY TABLE copies AS
SELECT 100000000 + n AS new_id, job_id AS model_id, date_trunc('second', last - n * interval '2.592 seconds') AS ended,
       CASE WHEN n % 200 = 0 THEN 172800 ELSE ceil(-3600 * ln(1 - random())) END * interval '1 second' AS ran,
       floor(36000 * random() ^ 4) * interval '1 second' AS waited,
       CASE WHEN n % 997 = 0 THEN 'NODE_FAIL' ELSE (ARRAY['FAILED', 'CANCELLED', 'TIMEOUT'])[n % 23] END AS outcome
FROM span, generate_series(1, current_setting('past.days')::integer * 1000000 / 30) n
JOIN (SELECT job_id, row_number() OVER (ORDER BY job_id) - 1 AS place FROM jobs WHERE state = 'RUNNING') models
  ON place = n % (SELECT count(*) FROM jobs WHERE state = 'RUNNING');
ANALYZE copies;

CREATE TEMPORARY TABLE past AS SELECT j.*, c.* FROM copies c JOIN jobs j ON job_id = model_id;
UPDATE past SET job_id = new_id, state = coalesce(outcome, 'COMPLETED'), exit_code = 0, end_time = ended,
    start_time = ended - ran, array_job_id = NULL, array_task_id = NULL, het_job_id = NULL,
    submit_time = ended - ran - waited, eligible_time = ended - ran - waited, suspend_time = NULL,
    accounted = true, cpu_seconds = random() * cpus * date_part('epoch', ran), used_memory_mib = random() * memory_mib;
ALTER TABLE past DROP new_id, DROP model_id, DROP ended, DROP ran, DROP waited, DROP outcome;
INSERT INTO jobs SELECT * FROM past ORDER BY end_time;

INSERT INTO allocations_closed
SELECT ended - ran, ended, a.cluster_id, false, new_id, ended - ran - waited, a.node_id, a.cpus, a.memory_mib, a.gpus,
       a.shards, false, false, false, a.cpu_ids, a.gpu_models, a.gpu_counts, a.gpu_indexes
FROM copies c JOIN allocations_open a ON a.job_id = c.model_id
ORDER BY ended;

INSERT INTO waits_closed
SELECT submit_time, start_time, cluster_id, false, job_id, submit_time, 'Priority' FROM past ORDER BY start_time;

UPDATE clusters
SET polls_rolled = hour((SELECT first FROM span)), usage_rolled = hour((SELECT min(start_time) FROM jobs));
