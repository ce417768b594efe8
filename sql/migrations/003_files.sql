SET LOCAL search_path = monster_data;

-- 0.1 stored a wait that an SWF trace does not give as no wait at all, in a run marked estimated.
-- Such a run has numbers for its user and group, and nothing that only Slurm would say.
CREATE FUNCTION pg_temp.has_unknown_wait(j jobs) RETURNS boolean LANGUAGE sql STABLE
RETURN j.estimated AND NOT j.polled
   AND j.submit_time = coalesce(j.start_time, j.end_time)
   AND j.state IN ('COMPLETED', 'FAILED', 'CANCELLED', 'UNKNOWN')
   AND j.user_name IS NOT DISTINCT FROM j.user_id::text
   AND num_nonnulls(j.name, j.account, j.node_list, j.node_count, j.eligible_time, j.exit_code, j.gpus,
                    j.restarts, j.array_job_id, j.priority) = 0;

-- From a file with ReqTRES and no AllocTRES, 0.1 took the request for what was held.
CREATE FUNCTION pg_temp.has_guessed_size(j jobs) RETURNS boolean LANGUAGE sql STABLE
RETURN NOT j.polled AND j.start_time IS NOT NULL AND j.allocated_tres IS NULL AND j.requested_tres IS NOT NULL;

WITH marked AS (
    UPDATE jobs j SET start_estimated = true WHERE pg_temp.has_unknown_wait(j) RETURNING cluster_id, submit_time
)
UPDATE clusters c SET usage_rolled = greatest(c.pruned, m.first_hour)
FROM (SELECT cluster_id, date_trunc('hour', min(submit_time), 'UTC') AS first_hour FROM marked GROUP BY 1) m
WHERE c.cluster_id = m.cluster_id AND m.first_hour < c.usage_rolled;

UPDATE jobs j SET size_estimated = true WHERE pg_temp.has_guessed_size(j);

-- An undone import puts these images back as rows.
UPDATE import_undo SET content = content || '{"start_estimated": true}'
WHERE source_table = 'jobs' AND content @> '{"estimated": true}'
  AND pg_temp.has_unknown_wait(jsonb_populate_record(NULL::jobs, content));

UPDATE import_undo SET content = content || '{"size_estimated": true}'
WHERE source_table = 'jobs' AND content @> '{"allocated_tres": null}'
  AND pg_temp.has_guessed_size(jsonb_populate_record(NULL::jobs, content));

DROP FUNCTION pg_temp.has_unknown_wait, pg_temp.has_guessed_size;
