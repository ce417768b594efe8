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

-- These gain columns, which CREATE OR REPLACE cannot give them.
DROP FUNCTION IF EXISTS
    monster.usage_hours, monster.outcomes, monster.allocations_during, monster.capacity_hours,
    monster.wait_percentiles, queued_runs;

-- Every hour that still has its detail is rolled up again.
UPDATE clusters c
SET polls_rolled = greatest(pruned, least(
        polls_rolled, (SELECT min(hour) FROM hourly_coverage WHERE cluster_id = c.cluster_id))),
    usage_rolled = greatest(pruned, least(
        usage_rolled, (SELECT min(hour) FROM hourly_usage WHERE cluster_id = c.cluster_id),
        (SELECT min(hour) FROM hourly_starts WHERE cluster_id = c.cluster_id),
        (SELECT min(hour) FROM hourly_ends WHERE cluster_id = c.cluster_id)));
