-- Each run lasts from 10:00 to 11:00, but for one in a frozen hour and one that still runs.
-- The nodes have two sockets of four cores. Release 0.1's own functions make the rollups.

SET search_path = monster_data; SET timezone = UTC;
INSERT INTO clusters (cluster_id, name, jobs_seen, usage_rolled, pruned)
VALUES (90, 'old', '2026-01-02 11:00', '2026-01-02 12:00', '2026-01-02 00:00');
INSERT INTO nodes (node_id, cluster_id, name) VALUES (9001, 90, 'n1'), (9002, 90, 'n2');
INSERT INTO node_configs (
    start_time, cluster_id, end_estimated, node_id, cpus, system_cpus, sockets, cores, threads,
    system_memory_mib, gpus, shards)
SELECT '2026-01-01', 90, false, node_id, 8, 0, 2, 4, 1, 0, 0, 0 FROM nodes WHERE cluster_id = 90;

CREATE TEMPORARY TABLE given AS
SELECT *, start_time + CASE WHEN account <> 'running' THEN interval '1 hour' END AS end_time
FROM (VALUES
    (1, 'weights', 2, 1.9, 'cpu=2,mem=9G,node=1,billing=1', ARRAY[2]),
    (2, 'cheap', 1, 0.6, 'cpu=1,mem=1G,node=1', ARRAY[1]),
    (3, 'one node', 8, 8, 'cpu=8,node=1,billing=8', ARRAY[6]),
    (4, 'sockets', 12, 12, 'cpu=12,node=2,billing=12', ARRAY[5, 1]),
    (5, 'whole nodes', 16, 16, 'cpu=16,node=2,billing=16', ARRAY[3, 1]),
    (6, 'neither', 9, 9, 'cpu=9,node=2,billing=9', ARRAY[4, 2]),
    (7, 'running', 8, 4.1, 'cpu=8,node=1,billing=4', ARRAY[6]),
    (8, 'right', 6, 6, 'cpu=6,node=2,billing=6', ARRAY[5, 1]),
    (9, 'frozen', 2, 1.9, 'cpu=2,mem=9G,node=1,billing=1', ARRAY[2]),
    (11, 'imported', 1, NULL, 'cpu=1,node=1', ARRAY[1])
) v (job_id, account, cpus, billing, tres, listed),
LATERAL (SELECT timestamptz '2026-01-02 10:00' - (account = 'frozen')::int * interval '1 day' AS start_time) s;

INSERT INTO jobs (
    cluster_id, job_id, submit_time, start_time, end_time, state, account, cpus, node_count, billing,
    allocated_tres, user_id, user_name, cancelled_by, seconds_before_suspend, estimated, polled)
SELECT 90, job_id, start_time, start_time, end_time, CASE WHEN end_time IS NULL THEN 'RUNNING' ELSE 'CANCELLED' END,
       account, cpus, cardinality(listed), billing, tres, 1001, 'ann', (ARRAY[0, 1001, 1002])[job_id], 0, false,
       account <> 'imported'
FROM given;
INSERT INTO jobs (cluster_id, job_id, submit_time, end_time, state, flags, exit_code, seconds_before_suspend, estimated, polled)
VALUES (90, 10, '2026-01-02 09:00', '2026-01-02 09:00', 'COMPLETED', '{REVOKED}', 0, 0, false, true);

CREATE TEMPORARY TABLE shares (LIKE allocations_open);
INSERT INTO shares (
    start_time, end_time, cluster_id, end_estimated, job_id, submit_time, node_id, cpus, suspended, estimated, accounted)
SELECT start_time, end_time, 90, false, job_id, start_time, 9000 + place, share, false, false, false
FROM given, unnest(listed) WITH ORDINALITY s (share, place);
INSERT INTO allocations_closed SELECT * FROM shares WHERE end_time IS NOT NULL;
INSERT INTO allocations_open SELECT * FROM shares WHERE end_time IS NULL;

INSERT INTO hourly_usage SELECT * FROM usage_by_hour(90, '2026-01-01', '2026-01-02 12:00');
INSERT INTO hourly_ends SELECT * FROM ends_by_hour(90, '2026-01-01', '2026-01-02 12:00');

-- An import has changed the first four runs, and can be undone.
INSERT INTO imports (cluster_id, import_id, file) VALUES (90, 1, 'file');
INSERT INTO import_undo
SELECT 90, 1, job_id, submit_time, submit_time, 'jobs', NULL, to_jsonb(j) FROM jobs j WHERE cluster_id = 90 AND job_id <= 4
UNION ALL
SELECT 90, 1, job_id, submit_time, submit_time, 'allocations_closed', node_id, to_jsonb(s) FROM shares s WHERE job_id <= 4;
UPDATE jobs SET import_id = 1 WHERE cluster_id = 90 AND job_id <= 4;
