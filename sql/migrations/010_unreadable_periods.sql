SET LOCAL search_path = monster_data;

-- The periods for which slurmdbd gave records that could not be read. The collector asks for these again, so that
-- clusters.accounted_until can move on.
CREATE TABLE unreadable_periods (
    cluster_id integer NOT NULL,
    start_time timestamptz NOT NULL,
    end_time timestamptz NOT NULL,
    -- The jobs to ask for. Empty stands for all that ended in the period.
    job_ids bigint[] NOT NULL,
    asked_time timestamptz NOT NULL,
    PRIMARY KEY (cluster_id, start_time, end_time)
);
