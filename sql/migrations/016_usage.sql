SET LOCAL search_path = monster_data;

-- The rates of the settings, in the form that monster_data.price_rules reads.
ALTER TABLE clusters ADD price_list jsonb;

-- These stay NULL in the hours that release 0.1 has sealed. Comments may differ for each run, so only `commented` is here.
ALTER TABLE hourly_usage
    ADD suspended_billing double precision, ADD qos text, ADD wckey text, ADD kind text, ADD commented boolean;

-- The part of hourly_usage and hourly_booked_energy that is `commented`, for the hours that retention has frozen.
-- Until then, the runs themselves are read.
CREATE TABLE hourly_comments (LIKE hourly_usage, comment text, joules double precision);
CREATE INDEX ON hourly_comments (cluster_id, hour);

-- hourly_job_energy, added up as hourly_usage is.
CREATE TABLE hourly_booked_energy (
    hour timestamptz NOT NULL,
    joules double precision NOT NULL,
    cluster_id integer NOT NULL,
    commented boolean NOT NULL,
    partition text,
    account text,
    user_name text,
    gpu_model text,
    qos text,
    wckey text,
    kind text NOT NULL
);
CREATE INDEX ON hourly_booked_energy (cluster_id, hour);

-- The parts of each hour for which runs were in a reservation.
CREATE TABLE hourly_reserved (
    cluster_id integer NOT NULL,
    hour timestamptz NOT NULL,
    start_time timestamptz NOT NULL,
    end_time timestamptz NOT NULL,
    reservation text NOT NULL,
    with_gpus boolean NOT NULL,
    runs bigint NOT NULL
);
CREATE INDEX ON hourly_reserved (cluster_id, hour);

-- Both are of rare rows.
CREATE INDEX ON jobs (end_time) WHERE reservation IS NOT NULL;
CREATE INDEX ON jobs (end_time) WHERE (estimated OR size_estimated) AND start_time IS NOT NULL;

-- Every hour that still has its detail is rolled up again.
UPDATE clusters c
SET usage_rolled = greatest(pruned, least(usage_rolled, (SELECT min(hour) FROM hourly_usage WHERE cluster_id = c.cluster_id)));
INSERT INTO energy_changes SELECT '-infinity', cluster_id FROM clusters;
