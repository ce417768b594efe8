SET LOCAL search_path = monster_data;

-- How many of the node's cards lend shards. NULL where only its gres string tells.
ALTER TABLE node_configs ADD shard_gpus integer;

CREATE TYPE shard AS (gpu_model text, gpus_per_shard double precision);

-- The new columns stay NULL in the hours that retention has already frozen.
ALTER TABLE hourly_usage ALTER cpus DROP NOT NULL, ADD shards double precision;
ALTER TABLE hourly_starts ADD unknown_waits integer;
ALTER TABLE hourly_ends ADD shards double precision, ADD accounted_runs bigint;
ALTER TABLE hourly_capacity ADD overallocated double precision;
CREATE INDEX ON hourly_usage (cluster_id, hour) WHERE shards > 0 AND gpus IS NULL;

-- Every hour that still has its detail is rolled up again.
UPDATE clusters c
SET polls_rolled = greatest(pruned, least(
        polls_rolled, (SELECT min(hour) FROM hourly_coverage WHERE cluster_id = c.cluster_id))),
    usage_rolled = greatest(pruned, least(
        usage_rolled, (SELECT min(hour) FROM hourly_usage WHERE cluster_id = c.cluster_id),
        (SELECT min(hour) FROM hourly_starts WHERE cluster_id = c.cluster_id),
        (SELECT min(hour) FROM hourly_ends WHERE cluster_id = c.cluster_id)));

-- What reliability needs of the detail, which retention moves here.

-- Outages are known from this time on. What retention deleted before these tables were there is gone.
ALTER TABLE clusters ADD outages_from timestamptz;
UPDATE clusters SET outages_from = pruned;

-- The observed parts of an hour. NULL if that is all of it, or none.
ALTER TABLE hourly_coverage ADD node_spans tstzmultirange, ADD job_spans tstzmultirange;

-- The intervals in which a node was out of service, each with the reason that it had at its end.
CREATE TABLE pruned_downtime (
    start_time timestamptz NOT NULL,
    end_time timestamptz NOT NULL,
    cluster_id integer NOT NULL,
    node_id integer NOT NULL,
    end_estimated boolean NOT NULL,
    condition text NOT NULL,
    reason text,
    reason_user text
);
CREATE INDEX ON pruned_downtime (cluster_id, end_time);

-- What monster_data.failure said of a node that went down, while its polls and jobs were still there.
CREATE TABLE pruned_failures (
    time timestamptz NOT NULL,
    cluster_id integer NOT NULL,
    node_id integer NOT NULL,
    after_gap boolean NOT NULL,
    job_ids bigint[],
    lost_cpu_hours double precision,
    PRIMARY KEY (node_id, time)
);
