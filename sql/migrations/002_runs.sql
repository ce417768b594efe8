SET LOCAL search_path = monster_data;

ALTER TABLE jobs
    ADD state_description text,
    ADD cancelled_by_name text,
    ADD start_estimated boolean NOT NULL DEFAULT false,
    ADD size_estimated boolean NOT NULL DEFAULT false,
    -- When the poll read the details that last changed the row.
    ADD details_time timestamptz;

-- An undone import puts these images back as rows.
UPDATE import_undo SET content = content || '{"start_estimated": false, "size_estimated": false}'
WHERE source_table = 'jobs';

-- When the run's details were last read. NULL stands for clusters.queue_time, so that a full reply writes no row.
ALTER TABLE listed_jobs ADD details_time timestamptz;

ALTER TABLE polls ADD unreadable_fields integer NOT NULL DEFAULT 0;

ALTER TABLE clusters
    -- When the whole queue was last read.
    ADD queue_time timestamptz,
    -- What Slurm's clock showed at the mark.
    ADD slurm_time timestamptz;

-- A first poll that was dated ahead held up every poll after it. What it dated moves back to Slurm's time.
DO $$
DECLARE
    c record;
    name text;
BEGIN
    FOR c IN SELECT cluster_id, make_interval(secs => clock_lead) AS lead FROM clusters
             WHERE clock_lead > 900 AND now() < (
                 SELECT min(start_time) FROM node_configs WHERE cluster_id = clusters.cluster_id) LOOP
        -- A hypertable's rows cannot be updated into another chunk.
        FOREACH name IN ARRAY '{polls,samples,capacity_totals,queue_totals,diagnostics,fair_shares}'::text[] LOOP
            EXECUTE format(
                'WITH ahead AS (DELETE FROM %1$I WHERE cluster_id = $1 AND time > now() RETURNING *)
                 INSERT INTO %1$I SELECT r.* FROM ahead a,
                     jsonb_populate_record(NULL::%1$I, to_jsonb(a) || jsonb_build_object(''time'', a.time - $2)) r
                 ON CONFLICT DO NOTHING', name) USING c.cluster_id, c.lead;
        END LOOP;
        FOREACH name IN ARRAY '{node_configs,node_aliases,partitions,reservations,node_states_open,node_states_closed,
                node_capacities_open,node_capacities_closed,waits_open,waits_closed,allocations_open,
                allocations_closed}'::text[] LOOP
            EXECUTE format(
                'WITH ahead AS (
                     DELETE FROM %1$I WHERE cluster_id = $1 AND greatest(start_time, end_time) > now() RETURNING *)
                 INSERT INTO %1$I SELECT r.* FROM ahead a,
                     LATERAL (SELECT CASE WHEN a.start_time > now() THEN a.start_time - $2 ELSE a.start_time END) s (time),
                     jsonb_populate_record(NULL::%1$I, to_jsonb(a) || jsonb_build_object(
                         ''start_time'', s.time, ''end_time'', timestamptz_larger(a.end_time - $2, s.time))) r',
                name) USING c.cluster_id, c.lead;
        END LOOP;
        UPDATE jobs SET end_time = greatest(end_time - c.lead, start_time, submit_time)
        WHERE cluster_id = c.cluster_id AND polled AND estimated AND end_time > now();
        UPDATE clusters
        SET mark = mark - c.lead, clock_lead = 0, jobs_seen = jobs_seen - c.lead, accounted_until = NULL,
            polls_rolled = (SELECT date_trunc('hour', min(time), 'UTC') FROM polls WHERE cluster_id = c.cluster_id),
            usage_rolled = (SELECT date_trunc('hour', min(submit_time), 'UTC') FROM jobs WHERE cluster_id = c.cluster_id)
        WHERE cluster_id = c.cluster_id;
    END LOOP;
END
$$;

-- clock_lead is now how far the collector's clock was ahead of the time that the mark was given.
-- A backfill now leaves a note only while it is unfinished.
UPDATE clusters
SET slurm_time = mark - make_interval(secs => clock_lead), clock_lead = 0, backfilled_from = NULL, backfilled_until = NULL;

-- These were accounted for only while they ran, so their measured usage is still to be asked for.
UPDATE jobs j SET accounted = false
WHERE polled AND accounted AND end_time IS NOT NULL AND cpu_seconds IS NULL AND EXISTS (
    SELECT FROM steps s
    WHERE (s.job_id, s.cluster_id, s.submit_time) = (j.job_id, j.cluster_id, j.submit_time) AND s.end_time IS NULL);
