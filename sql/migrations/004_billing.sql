-- Mends what polls stored differently from Slurm's accounting. The rollups of the hours before
-- clusters.pruned cannot be made again, and stay as they are.

SET LOCAL search_path = monster_data;

-- Only before a resize. Otherwise it is the run's billing divided by the run's CPUs.
ALTER TABLE allocations_open ADD billing_per_cpu double precision;
ALTER TABLE allocations_closed ADD billing_per_cpu double precision;

-- From when on each cluster's usage has changed.
CREATE TEMPORARY TABLE mended_since (cluster_id integer, time timestamptz) ON COMMIT DROP;

-- Billing. Slurm charges the whole number in the TRES list, and leaves it out of the list if it is 0.

CREATE FUNCTION pg_temp.charged(tres text, billing float8) RETURNS float8
LANGUAGE sql IMMUTABLE
RETURN coalesce(substring(',' || tres || ',' FROM ',billing=([0-9]{1,18}),')::float8, floor(billing));

WITH mended AS (
    UPDATE jobs SET billing = pg_temp.charged(allocated_tres, billing)
    WHERE polled AND start_time IS NOT NULL
      -- Spares most rows the regular expression.
      AND (strpos(allocated_tres || ',', 'billing=' || billing || ',') > 0) IS NOT TRUE
      AND billing IS DISTINCT FROM pg_temp.charged(allocated_tres, billing)
    RETURNING cluster_id, start_time)
INSERT INTO mended_since SELECT cluster_id, min(start_time) FROM mended GROUP BY 1;

UPDATE import_undo
SET content = content || jsonb_build_object(
    'billing', pg_temp.charged(content ->> 'allocated_tres', (content ->> 'billing')::float8))
WHERE source_table = 'jobs' AND content @> '{"polled": true}' AND content ->> 'start_time' IS NOT NULL;

DROP FUNCTION pg_temp.charged;

-- Accounting's 0 was stored as unknown. Before Slurm 17.11 it had no billing, so it is 0 only once a run has
-- some, or has a submit line.
CREATE TEMPORARY TABLE billed_since ON COMMIT DROP AS
SELECT cluster_id, min(submit_time) - interval '24 hours' AS time
FROM jobs WHERE billing IS NOT NULL OR command IS NOT NULL GROUP BY 1;

WITH mended AS (
    UPDATE jobs j SET billing = 0
    FROM billed_since b
    WHERE j.cluster_id = b.cluster_id AND submit_time >= b.time AND billing IS NULL AND allocated_tres IS NOT NULL
    RETURNING j.cluster_id, start_time)
INSERT INTO mended_since SELECT cluster_id, min(start_time) FROM mended GROUP BY 1;

UPDATE import_undo u SET content = content || '{"billing": 0}'
FROM billed_since b
WHERE u.cluster_id = b.cluster_id AND submit_time >= b.time AND source_table = 'jobs'
  AND content ->> 'billing' IS NULL AND content ->> 'allocated_tres' IS NOT NULL;

-- CPUs. Slurm charges whole sockets or nodes where it lists only the CPUs that a job may use.
-- A resized run is left out, since its row has only its last size.

CREATE TEMPORARY TABLE short_runs ON COMMIT DROP AS
SELECT cluster_id, job_id, submit_time, j.start_time, j.cpus AS charged, j.node_count
FROM (
    SELECT cluster_id, job_id, submit_time, sum(cpus) AS cpus, count(cpus) AS nodes
    FROM (SELECT cluster_id, job_id, submit_time, start_time, cpus FROM allocations_closed
          WHERE NOT (accounted OR suspended)
          UNION ALL
          SELECT cluster_id, job_id, submit_time, start_time, cpus FROM allocations_open
          WHERE NOT (accounted OR suspended)) parts
    GROUP BY cluster_id, job_id, submit_time, start_time) a
JOIN jobs j USING (cluster_id, job_id, submit_time)
WHERE j.resize_time IS NULL AND a.nodes = j.node_count AND a.cpus < j.cpus
GROUP BY 1, 2, 3, 4, 5, 6;
ANALYZE short_runs;

CREATE TEMPORARY TABLE mended_shares ON COMMIT DROP AS
WITH listed AS (
    SELECT cluster_id, job_id, submit_time, r.start_time, charged, node_count, node_id,
           max(cpus) AS listed, min(end_time) AS first_end, max(end_time) AS last_end
    FROM short_runs r
    JOIN (SELECT * FROM allocations_closed UNION ALL SELECT * FROM allocations_open) a
        USING (cluster_id, job_id, submit_time)
    WHERE NOT (accounted OR suspended) AND cpus > 0
    GROUP BY 1, 2, 3, 4, 5, 6, 7
), candidates AS (
    SELECT l.*, (listed + c.socket_cpus - 1) / c.socket_cpus * c.socket_cpus AS whole_sockets, c.whole_node
    FROM listed l
    LEFT JOIN LATERAL (
        SELECT nullif(cpus / nullif(sockets, 0), 0)::bigint AS socket_cpus, cpus - system_cpus AS whole_node
        FROM node_configs WHERE node_id = l.node_id
        ORDER BY start_time > l.start_time, start_time DESC LIMIT 1) c ON true
)
SELECT cluster_id, job_id, submit_time, start_time, node_id, first_end, last_end,
       CASE charged
           WHEN sum(coalesce(whole_sockets, -charged)) OVER run THEN whole_sockets
           WHEN sum(coalesce(whole_node, -charged)) OVER run THEN whole_node
           -- In proportion, and in whole parts that add up.
           ELSE ceil(charged::numeric * sum(listed) OVER so_far / sum(listed) OVER run)
              - ceil(charged::numeric * (sum(listed) OVER so_far - listed) / sum(listed) OVER run)
       END::integer AS cpus,
       node_count > 1 AND charged NOT IN (
           sum(coalesce(whole_sockets, -charged)) OVER run, sum(coalesce(whole_node, -charged)) OVER run) AS estimated
FROM candidates
WINDOW run AS (PARTITION BY cluster_id, job_id, submit_time), so_far AS (run ORDER BY node_id);
ANALYZE mended_shares;

DO $$
DECLARE
    ends record;
BEGIN
    SELECT min(first_end) AS first, max(last_end) AS last INTO ends FROM mended_shares;
    IF ends.first IS NULL THEN
        RETURN;
    END IF;
    -- TimescaleDB decompresses whatever an UPDATE might touch, so the period is given as literals.
    PERFORM set_config(name, '0', true) FROM pg_settings
    WHERE name = 'timescaledb.max_tuples_decompressed_per_dml_transaction';
    EXECUTE format(
        'UPDATE allocations_closed a SET cpus = m.cpus, estimated = a.estimated OR m.estimated
         FROM mended_shares m
         WHERE (a.job_id, a.submit_time, a.node_id) = (m.job_id, m.submit_time, m.node_id)
           AND NOT (a.accounted OR a.suspended) AND a.end_time BETWEEN %L AND %L', ends.first, ends.last);
END
$$;

UPDATE allocations_open a SET cpus = m.cpus, estimated = a.estimated OR m.estimated
FROM mended_shares m
WHERE (a.job_id, a.submit_time, a.node_id) = (m.job_id, m.submit_time, m.node_id) AND NOT (a.accounted OR a.suspended);

UPDATE import_undo u
SET content = content || jsonb_build_object('cpus', m.cpus, 'estimated', (content -> 'estimated')::boolean OR m.estimated)
FROM mended_shares m
WHERE (u.job_id, u.submit_time, u.node_id) = (m.job_id, m.submit_time, m.node_id)
  AND content @> '{"accounted": false, "suspended": false}';

INSERT INTO mended_since SELECT cluster_id, min(start_time) FROM mended_shares GROUP BY 1;

-- A job that went to another cluster of the federation did not complete or fail here.
-- One that is stored as pending is still listed, and the next poll ends it.

WITH mended AS (
    UPDATE jobs
    SET state = 'REVOKED', flags = nullif(array_remove(flags, 'REVOKED'), '{}'),
        exit_code = NULL, exit_signal = NULL, derived_exit_code = NULL
    WHERE 'REVOKED' = ANY(flags) AND end_time IS NOT NULL
    RETURNING cluster_id, end_time)
INSERT INTO mended_since SELECT cluster_id, min(end_time) FROM mended GROUP BY 1;

UPDATE import_undo
SET content = content || jsonb_build_object(
    'state', 'REVOKED', 'flags', nullif((content -> 'flags') - 'REVOKED', '[]'),
    'exit_code', NULL, 'exit_signal', NULL, 'derived_exit_code', NULL)
WHERE source_table = 'jobs' AND content @> '{"flags": ["REVOKED"]}' AND content ->> 'end_time' IS NOT NULL;

-- A uid tells the name of whoever cancelled a job if it is root's or the job's own user's.

UPDATE jobs SET cancelled_by_name = CASE WHEN cancelled_by = 0 THEN 'root' ELSE user_name END
WHERE cancelled_by IN (0, user_id);

UPDATE import_undo
SET content = content || jsonb_build_object(
    'cancelled_by_name', CASE WHEN content ->> 'cancelled_by' = '0' THEN 'root' ELSE content ->> 'user_name' END)
WHERE source_table = 'jobs' AND content ->> 'cancelled_by' IN ('0', content ->> 'user_id');

UPDATE clusters c
SET usage_rolled = greatest(pruned, least(usage_rolled, date_bin('1 hour', m.time, '2000-01-01 00:00Z')))
FROM (SELECT cluster_id, min(time) AS time FROM mended_since GROUP BY 1) m
WHERE c.cluster_id = m.cluster_id;
