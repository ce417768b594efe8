-- Usage and its cost, for chargeback. The command, the report and the dashboards all read this.

-- A sum of which some parts may be unknown. It is NULL, and not 0, if nothing is left.
CREATE OR REPLACE FUNCTION monster_data.known_part(total anyelement, lacks_some boolean) RETURNS anyelement
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN total <> 0 OR NOT lacks_some THEN total END
$$;

-- Money from resource-seconds times their hourly rates. The first rounding keeps floating point from tipping half a cent.
CREATE OR REPLACE FUNCTION monster_data.to_cents(priced_seconds numeric, decimals integer) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN round(round(priced_seconds / 3600, 7), decimals);

CREATE OR REPLACE FUNCTION monster_data.check_grouping(group_by text[], may_read_comments boolean) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE known text[] := '{cluster,account,tree,user,qos,partition,wckey,comment,gpu_model,day,week,month}';
BEGIN
    IF (group_by <@ known) IS NOT TRUE OR (SELECT count(DISTINCT unit) > 1 FROM unnest(group_by) unit WHERE unit IN ('day', 'week', 'month')) THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'cannot group by %s: give any of %s, with only one of the last three', group_by, array_to_string(known, ', '));
    END IF;
    IF 'comment' = ANY(group_by) AND NOT may_read_comments THEN
        RAISE insufficient_privilege USING MESSAGE =
            'comments are as private as commands: use a role that was made with ''monster db reader --commands''';
    END IF;
END
$$;

-- The period is cut into slices wherever a day, week or month begins, a rate changes or an account moves.
-- Each account's cost is rounded once. Its rows get the differences of a rounded running sum, which add up to that.
CREATE OR REPLACE FUNCTION monster_data.charge_lines(
    since timestamptz, until timestamptz, group_by text[], in_clusters text[], time_zone text, in_accounts text[], in_users text[],
    in_partitions text[], in_qos text[], given_prices jsonb, with_kwh boolean, may_read_comments boolean)
RETURNS TABLE (
    cluster text, start_time timestamptz, end_time timestamptz, path text[], account text, user_name text, qos text,
    partition text, wckey text, comment text, gpu_model text, kind text, cpu_hours float8, memory_gib_hours float8,
    gpu_hours float8, billing_hours float8, shard_hours float8, kwh float8, cost numeric, currency text, rates text[],
    incomplete text[])
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan
SET jit = off SET work_mem = '64MB' SET enable_mergejoin = off AS $$
#variable_conflict use_column
DECLARE
    unit text := (SELECT min(name) FROM unnest(group_by) name WHERE name IN ('day', 'week', 'month'));
    needs_tree boolean := 'tree' = ANY(group_by) OR in_accounts IS NOT NULL;
    starts timestamptz[];
BEGIN
    PERFORM check_period(since, until), check_grouping(group_by, may_read_comments);
    IF NOT isfinite(since) OR NOT isfinite(until) THEN
        SELECT CASE WHEN isfinite(since) THEN since ELSE min(first_time) END,
               CASE WHEN isfinite(until) THEN until ELSE greatest(max(last_time), now()) END
        INTO since, until FROM monster.history_bounds WHERE in_clusters IS NULL OR cluster = ANY(in_clusters);
    END IF;
    IF (since < until) IS NOT TRUE THEN
        RETURN;
    END IF;
    starts := CASE WHEN unit IS NULL THEN ARRAY[since] ELSE ARRAY(SELECT start_time FROM monster.periods(since, until, unit, time_zone)) END
              || until;
    RETURN QUERY
    WITH chosen AS MATERIALIZED (
        SELECT c, cluster_id, name, coalesce(given_prices, price_list) AS prices,
               EXISTS (SELECT FROM node_configs f WHERE f.cluster_id = c.cluster_id AND '' = ANY(gpu_models)) AS has_untyped
        FROM clusters c WHERE in_clusters IS NULL OR name = ANY(in_clusters)
    ), paths AS MATERIALIZED (
        SELECT cluster_id, p.* FROM chosen, account_paths(cluster_id) p WHERE needs_tree
    ), booked AS MATERIALIZED (
        SELECT b.cluster_id, b.hour AS moment, b.account, user_name, qos, partition, wckey, comment, gpu_model,
               coalesce(kind, 'use') AS kind, cpus, memory_mib / 1024 AS memory, gpus,
               billing + coalesce(suspended_billing, 0) AS billing, shards, joules,
               concat(ROW(b.cluster_id, b.hour, coalesce(kind, 'use'), partition, qos, gpu_model)) AS price_key,
               place.path
        FROM chosen CROSS JOIN booked_between(c, ARRAY(
            SELECT DISTINCT edge
            FROM (SELECT unnest(starts) UNION ALL SELECT r.since FROM price_rules(prices, NULL) r
                  UNION ALL SELECT lower(period) FROM paths WHERE cluster_id = chosen.cluster_id) edges (edge)
            WHERE edge BETWEEN starts[1] AND until ORDER BY 1),
            CASE WHEN with_kwh THEN starts END, 'comment' = ANY(group_by)) b
        LEFT JOIN paths p ON (p.cluster_id, p.account) = (b.cluster_id, b.account) AND p.period @> b.hour
        CROSS JOIN LATERAL (SELECT coalesce(p.path, 'root'::text || array_remove(ARRAY[b.account], 'root')) AS path) place
        -- Slurm takes these names in any case, and keeps them in lower case.
        WHERE (in_accounts IS NULL OR place.path && (in_accounts || lower(in_accounts::text)::text[]))
          AND (in_users IS NULL OR user_name = ANY(in_users)) AND (in_partitions IS NULL OR partition = ANY(in_partitions))
          AND (in_qos IS NULL OR qos = ANY(in_qos || lower(in_qos::text)::text[]))
    ), tariffs AS MATERIALIZED (
        SELECT price_key, name, prices ->> 'currency' AS currency,
               coalesce((prices ->> 'decimals')::integer, 2) AS decimals, r.*
        FROM (SELECT DISTINCT price_key, cluster_id, moment, kind, partition, qos, gpu_model FROM booked) k JOIN chosen USING (cluster_id),
        LATERAL (SELECT array_agg(rate ORDER BY place) AS rate, array_agg(description ORDER BY place) AS words
                 FROM unnest('{cpu_hours,memory_gib_hours,gpu_hours,billing_hours}'::text[]) WITH ORDINALITY a (amount, place),
                      rate_for(prices, name, has_untyped, amount, moment, kind, partition, qos, gpu_model)
                 WHERE prices IS NOT NULL) r
    ), priced AS (
        SELECT cluster_id, account AS payer, CASE WHEN 'cluster' = ANY(group_by) THEN name END AS cluster,
               width_bucket(moment, starts) AS piece, CASE WHEN 'tree' = ANY(group_by) THEN path END AS path,
               CASE WHEN group_by && '{account,tree}' THEN account END AS account,
               CASE WHEN 'user' = ANY(group_by) THEN user_name END AS user_name, CASE WHEN 'qos' = ANY(group_by) THEN qos END AS qos,
               CASE WHEN 'partition' = ANY(group_by) THEN partition END AS partition,
               CASE WHEN 'wckey' = ANY(group_by) THEN wckey END AS wckey, comment,
               CASE WHEN 'gpu_model' = ANY(group_by) THEN gpu_model END AS gpu_model,
               kind, cpus, memory, gpus, billing, shards, joules, currency, decimals, words,
               CASE WHEN rate IS NOT NULL THEN coalesce(cpus::numeric * rate[1], 0) + coalesce(memory::numeric * rate[2], 0)
                   + coalesce(gpus::numeric * rate[3], 0) + coalesce(billing::numeric * rate[4], 0) END AS due,
               -- A part is known if it is nothing or free, or has both an amount and a rate. GPUs that are not known may be of any model.
               rate IS NOT NULL AND (
                   (cpus = 0 OR rate[1] = 0 OR cpus * rate[1] > 0) AND (memory = 0 OR rate[2] = 0 OR memory * rate[2] > 0)
                   AND (gpus = 0 OR (rate[3] = 0 AND (words[3] LIKE '%known model') IS NOT TRUE) OR gpus * rate[3] >= 0)
                   AND (billing = 0 OR rate[4] = 0 OR billing * rate[4] > 0)) IS NOT TRUE AS lacks_cost
        FROM booked JOIN tariffs USING (price_key)
    ), rounded AS (
        SELECT *, sum(due) OVER (
            PARTITION BY cluster_id, payer ORDER BY kind DESC, user_name, piece, path, qos, partition, wckey, comment, gpu_model
            ROWS UNBOUNDED PRECEDING) AS so_far
        FROM priced
    )
    SELECT cluster, starts[piece], starts[piece + 1], path, account, user_name, qos, partition, wckey, comment, gpu_model, kind,
           known_part(sum(cpus), bool_or(cpus IS NULL)) / 3600, known_part(sum(memory), bool_or(memory IS NULL)) / 3600,
           known_part(sum(gpus), bool_or(gpus IS NULL)) / 3600, known_part(sum(billing), bool_or(billing IS NULL)) / 3600,
           known_part(sum(shards), bool_or(shards IS NULL)) / 3600, sum(joules) / 3.6e6,
           known_part(sum(to_cents(so_far, decimals) - to_cents(so_far - due, decimals)), bool_or(lacks_cost)), currency,
           ARRAY(SELECT DISTINCT said FROM unnest(
               array_agg(DISTINCT words[1]) FILTER (WHERE cpus IS DISTINCT FROM 0) || array_agg(DISTINCT words[2]) FILTER (WHERE memory IS DISTINCT FROM 0)
               || array_agg(DISTINCT words[3]) FILTER (WHERE gpus IS DISTINCT FROM 0)
               || array_agg(DISTINCT words[4]) FILTER (WHERE billing IS DISTINCT FROM 0)) said WHERE said IS NOT NULL ORDER BY 1),
           array_remove(ARRAY[
               CASE WHEN bool_or(cpus IS NULL) THEN 'cpu_hours' END, CASE WHEN bool_or(memory IS NULL) THEN 'memory_gib_hours' END,
               CASE WHEN bool_or(gpus IS NULL) THEN 'gpu_hours' END, CASE WHEN bool_or(billing IS NULL) THEN 'billing_hours' END,
               CASE WHEN bool_or(lacks_cost) THEN 'cost' END], NULL)
    FROM rounded
    GROUP BY cluster, piece, path, account, user_name, qos, partition, wckey, comment, gpu_model, kind, currency
    ORDER BY cluster, piece, path, account, user_name, qos, partition, wckey, comment, gpu_model, kind DESC;
END
$$;

-- This runs as its caller, so that it can tell what that role may read. Its body is parsed when it is made.
CREATE OR REPLACE FUNCTION monster.charges(
    since timestamptz, until timestamptz DEFAULT now(), group_by text[] DEFAULT '{account}', in_clusters text[] DEFAULT NULL,
    time_zone text DEFAULT current_setting('TimeZone'), in_accounts text[] DEFAULT NULL, in_users text[] DEFAULT NULL,
    in_partitions text[] DEFAULT NULL, in_qos text[] DEFAULT NULL, price_list jsonb DEFAULT NULL, with_kwh boolean DEFAULT true)
RETURNS TABLE (
    cluster text, start_time timestamptz, end_time timestamptz, path text[], account text, user_name text, qos text,
    partition text, wckey text, comment text, gpu_model text, kind text, cpu_hours float8, memory_gib_hours float8,
    gpu_hours float8, billing_hours float8, shard_hours float8, kwh float8, cost numeric, currency text, rates text[],
    incomplete text[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM monster_data.charge_lines(
        since, until, group_by, in_clusters, time_zone, in_accounts, in_users, in_partitions, in_qos, price_list, with_kwh,
        has_column_privilege('monster.job_commands'::text, 'comment'::text, 'SELECT'));
END;

CALL monster_data.describe('charges', $$
Usage and its cost, as `monster usage` shows them. The rows add up in any way. A column that is not grouped by is NULL.
group_by: Any of cluster, account, tree, user, qos, partition, wckey, comment and gpu_model, and one of day, week and month. Only a role that may read job_commands can group by comment.
in_clusters: Only these clusters. NULL is all.
time_zone: Whose days, weeks and months. The default is the session's.
in_accounts: Only these accounts, and those below them at the time. NULL is all.
in_users: Only these users. NULL is all.
in_partitions: Only these partitions. NULL is all.
in_qos: Only these QOS. NULL is all.
price_list: Other rates than the stored ones. The commands give those of their settings here.
with_kwh: Whether to work out kwh.
start_time: The start of the day, week or month, or else of the period.
end_time: Its end.
path: With tree, the accounts from root down to this one. One that moved has a row for each place.
user_name: The job's user. NULL for an account's own share of a reservation.
partition: The job's partition, or the reservation's.
wckey: The job's WCKey.
comment: The job's comment.
gpu_model: The type of the GPUs held. CPUs and memory go with a job's first type on each node.
kind: use, unused_reservation, node_failure or preemption. The last two are the runs that ended so.
cpu_hours: CPUs times hours.
memory_gib_hours: GiB times hours.
gpu_hours: GPUs times hours. A MIG slice is a GPU, and a shard is its part of a card.
billing_hours: Slurm's billing units times hours. As in sreport, and unlike in usage_hours, they go on while a job is suspended.
kwh: The energy of the jobs, where it was measured. It is not part of the cost.
cost: In the currency, to two decimals, or to none for one such as JPY. Each account's is rounded once, so every grouping has the same total. NULL without rates.
currency: What the cost is in.
rates: The rates that this row was priced at, in words, and what had none.
incomplete: The columns that leave something out, because it is unknown or has no rate. Such a column is NULL if nothing is left.
$$);
