SET LOCAL search_path = monster_data;

-- A file of accounting may have no column for these.
ALTER TABLE jobs
    ALTER gpus DROP NOT NULL, ALTER shards DROP NOT NULL, ALTER requested_gpus DROP NOT NULL,
    ALTER restarts DROP NOT NULL, ALTER exclusive DROP NOT NULL;
ALTER TABLE allocations_open ALTER gpus DROP NOT NULL, ALTER shards DROP NOT NULL;
ALTER TABLE allocations_closed ALTER gpus DROP NOT NULL, ALTER shards DROP NOT NULL;

-- How far the file's times were last found to be ahead of Slurm's own.
ALTER TABLE imports ADD offset_seconds integer;
