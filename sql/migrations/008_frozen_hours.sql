SET LOCAL search_path = monster_data;

-- What the rollups counted of the runs that retention deleted, so that loading one again counts only the difference.
-- A row holds many runs, which the server then compresses. The arrays find a run without reading the images.
CREATE TABLE pruned_runs (
    cluster_id integer NOT NULL,
    period tstzrange NOT NULL,
    import_ids integer[],
    job_ids bigint[] NOT NULL,
    periods tstzrange[] NOT NULL,
    images json NOT NULL
);

-- Release 0.1 kept nothing of the runs that it deleted. Its frozen hours are sealed: no load changes them.
-- They begin with its history. sealed_until is set when retention next runs, and until then is `pruned`.
ALTER TABLE clusters ADD sealed_from timestamptz, ADD sealed_until timestamptz;
UPDATE clusters c
SET sealed_from = least(
    pruned,
    (SELECT min(hour) FROM hourly_usage WHERE cluster_id = c.cluster_id),
    (SELECT min(hour) FROM hourly_starts WHERE cluster_id = c.cluster_id),
    (SELECT min(hour) FROM hourly_ends WHERE cluster_id = c.cluster_id),
    -- Runs that were loaded late are in no rollup, so nothing may be subtracted for them.
    (SELECT date_bin('1 hour', min(least(start_time, end_time)), '2000-01-01 00:00Z') FROM jobs WHERE cluster_id = c.cluster_id))
WHERE pruned IS NOT NULL;
