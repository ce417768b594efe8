-- What part of a card a shard is. Only a poll of the nodes says.

-- The cards of a node that lend shards, by model, from a gres string such as `gpu:a100:2(S:0),gpu:t4:2,shard:t4:8`.
-- Shards without a model are spread over all cards. Cards are numbered in the order of the string.
CREATE OR REPLACE FUNCTION monster_data.lending_gpus(gres text, shard_gpus integer)
RETURNS TABLE (gpu_model text, indexes int8multirange, gpus_per_shard float8)
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    WITH entries AS (
        SELECT part[1] AS name, coalesce(part[2], '') AS model, position,
               part[3]::bigint * CASE part[4] WHEN 'K' THEN 1024 ELSE 1 END AS amount
        FROM regexp_matches(
            regexp_replace(gres, ':\(null\)|:no_consume|\([^)]*\)', '', 'g'),
            '(?:^|,)(gpu|shard)(?::([^:,]+))?:(\d{1,9})(K?)(?=,|$)', 'g') WITH ORDINALITY AS found (part, position)
    ), cards AS (
        SELECT model, amount, (sum(amount) OVER (ORDER BY position))::bigint AS through FROM entries WHERE name = 'gpu'
    ), shards AS (
        SELECT model, sum(amount) AS amount, count(*) OVER () AS kinds
        FROM entries WHERE name = 'shard' AND amount > 0 GROUP BY model
    )
    SELECT c.model, range_agg(int8range(c.through - c.amount, c.through)),
           coalesce(CASE WHEN s.kinds = 1 THEN shard_gpus END, sum(sum(c.amount)) OVER (PARTITION BY s.model))::float8
               / s.amount
    FROM shards s JOIN cards c ON s.model IN ('', c.model)
    GROUP BY s.model, s.amount, s.kinds, c.model
$$;

-- The model and size of a shard that was held on a node, by the node's shards of that time or else its first.
-- Node 0 is any node of the job's partitions. The cards held, or the job's TRES, choose among several models.
-- Each result is NULL unless all the cards that are left agree on it.
CREATE OR REPLACE FUNCTION monster_data.shard_size(
    cluster integer, node integer, moment timestamptz, held_indexes integer[], job_partitions text, tres text)
RETURNS monster_data.shard
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = monster_data, pg_temp
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    size shard;
    named_model text := substring(tres FROM 'gres/shard:([^=,]+)=');
BEGIN
    SELECT CASE WHEN min(l.gpu_model) = max(l.gpu_model) THEN min(l.gpu_model) END,
           CASE WHEN min(l.gpus_per_shard) = max(l.gpus_per_shard) THEN min(l.gpus_per_shard) END
    INTO size
    FROM ((SELECT gres, shard_gpus FROM node_configs WHERE node_id = node AND shards > 0
           ORDER BY CASE WHEN start_time <= moment THEN start_time END DESC NULLS LAST, start_time LIMIT 1)
          UNION
          SELECT gres, shard_gpus FROM node_configs
          WHERE node = 0 AND cluster_id = cluster AND shards > 0
            AND (partitions && string_to_array(job_partitions, ',') OR job_partitions IS NULL)) f,
         lending_gpus(f.gres, f.shard_gpus) l
    WHERE (l.indexes @> held_indexes[1]::bigint) IS NOT FALSE AND (l.gpu_model IN ('', named_model)) IS NOT FALSE;
    RETURN size;
END
$$;

-- The same by the names that the views give.
CREATE OR REPLACE FUNCTION monster_data.named_shard_size(
    cluster text, node text, moment timestamptz, held_indexes integer[], job_partitions text, tres text)
RETURNS monster_data.shard
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = monster_data, pg_temp AS $$
    SELECT s.*
    FROM clusters c LEFT JOIN nodes n ON (n.name, n.cluster_id) = (node, c.cluster_id),
         shard_size(c.cluster_id, coalesce(n.node_id, 0), moment, held_indexes, job_partitions, tres) s
    WHERE c.name = cluster
$$;

-- The same for a whole run: the mean over its nodes or, until it has any, by the nodes of its partitions.
CREATE OR REPLACE FUNCTION monster_data.run_shard_size(
    cluster integer, job bigint, submitted timestamptz, job_partitions text, tres text)
RETURNS monster_data.shard
LANGUAGE plpgsql STABLE PARALLEL SAFE SET plan_cache_mode = force_generic_plan AS $$
DECLARE size monster_data.shard;
BEGIN
    SELECT min(s.gpu_model),
           CASE WHEN bool_and(s.gpus_per_shard IS NOT NULL) THEN sum(weight * s.gpus_per_shard) / sum(weight) END
    INTO size
    FROM (SELECT) run
    LEFT JOIN monster_data.allocations a ON (a.job_id, a.cluster_id, a.submit_time) = (job, cluster, submitted) AND a.shards > 0
    CROSS JOIN coalesce(a.shards, 1) weight
    CROSS JOIN monster_data.shard_size(cluster, coalesce(a.node_id, 0), a.start_time, a.gpu_indexes, job_partitions, tres) s;
    RETURN size;
END
$$;

-- The first poll that shows a node's shards sizes those that accounting gave earlier, so their hours are rolled up again.
CREATE OR REPLACE FUNCTION monster_data.reopen_unsized_shards() RETURNS trigger
LANGUAGE plpgsql SET search_path = monster_data, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM node_configs WHERE node_id = NEW.node_id AND shards > 0 AND start_time < NEW.start_time) THEN
        UPDATE clusters c SET usage_rolled = greatest(pruned, unsized.hour)
        FROM (SELECT min(hour) AS hour FROM hourly_usage WHERE cluster_id = NEW.cluster_id AND shards > 0 AND gpus IS NULL) unsized
        WHERE c.cluster_id = NEW.cluster_id AND unsized.hour < usage_rolled;
    END IF;
    RETURN NULL;
END
$$;

CREATE OR REPLACE TRIGGER reopen_unsized_shards AFTER INSERT ON monster_data.node_configs
FOR EACH ROW WHEN (NEW.shards > 0) EXECUTE FUNCTION monster_data.reopen_unsized_shards();
