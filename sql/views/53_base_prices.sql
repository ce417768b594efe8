-- Which rate applies to what. monster/settings/rates.py makes a price list, and this is the only place that reads one.

CREATE OR REPLACE FUNCTION monster_data.unit_name(amount text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE amount WHEN 'cpu_hours' THEN 'CPU-hour' WHEN 'memory_gib_hours' THEN 'GiB-hour' WHEN 'gpu_hours' THEN 'GPU-hour'
                   WHEN 'billing_hours' THEN 'billing-hour' END;

-- A cluster's rates, or with NULL those of all. Of those that fit, the one with the highest `precedence` counts, and of those the latest.
CREATE OR REPLACE FUNCTION monster_data.price_rules(price_list jsonb, cluster_name text)
RETURNS TABLE (
    amount text, rate numeric, partition text, qos text, gpu_model text, since timestamptz, precedence integer, description text)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT amount, rate, partition, qos, gpu_model, coalesce(since::timestamptz, '-infinity'),
           8 * num_nonnulls(qos) + 4 * num_nonnulls(gpu_model) + 2 * num_nonnulls(partition) + num_nonnulls(cluster),
           concat_ws(' ', trim_scale(rate), nullif(price_list ->> 'currency', ''), 'per', monster_data.unit_name(amount),
                     'of ' || gpu_model, 'in partition ' || partition, 'with QOS ' || qos, 'on ' || cluster, 'from ' || left(since, 10))
    FROM jsonb_to_recordset(price_list -> 'rates')
        AS r (amount text, rate numeric, cluster text, partition text, qos text, gpu_model text, since text)
    WHERE (cluster = cluster_name) IS NOT FALSE
$$;

-- The rate of one amount, and the words for it. It is 0 for an amount that the list does not price at that moment, while it
-- prices others. It is NULL where the list has no rate for this, or where it would take a QOS, partition or GPU model that is
-- not known. `has_untyped` is whether the cluster has GPUs without a model.
CREATE OR REPLACE FUNCTION monster_data.rate_for(
    price_list jsonb, cluster_name text, has_untyped boolean, wanted text, moment timestamptz, kind text, in_partition text,
    with_qos text, model text)
RETURNS TABLE (rate numeric, description text)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH rules AS (SELECT * FROM monster_data.price_rules(price_list, NULL)), own AS (
        SELECT * FROM monster_data.price_rules(price_list, cluster_name) WHERE amount = wanted AND since <= moment
    ), facts AS (
        SELECT price_list -> 'refund' ? kind AS is_refunded, monster_data.unit_name(wanted) || 's' AS units,
               -- Billing units would pay for CPUs, but Slurm gives a reservation none.
               (SELECT min(since) FROM rules WHERE amount = wanted
                OR (amount, wanted, kind) = ('billing_hours', 'cpu_hours', 'unused_reservation')) AS priced_from,
               (SELECT min(since) FROM rules) AS first_rate,
               -- Accounting names a model only if AccountingStorageTRES does.
               coalesce(model, CASE WHEN has_untyped OR kind = 'unused_reservation'
                                         OR EXISTS (SELECT FROM own WHERE gpu_model = 'unknown') THEN 'unknown' END) AS card,
               model IS NULL AND EXISTS (SELECT FROM own WHERE gpu_model IS NOT NULL) AS lacks_model
    ), best AS (
        -- A reservation has no QOS and may have no partition. For a run, a missing one may be any.
        SELECT own.*, CASE WHEN qos IS NOT NULL AND with_qos IS NULL THEN 'QOS'
                           WHEN gpu_model IS NOT NULL AND card IS NULL THEN 'model'
                           WHEN partition IS NOT NULL AND in_partition IS NULL THEN 'partition' END AS in_doubt
        FROM own, facts
        WHERE (gpu_model = card) IS NOT FALSE
          AND (qos IS NULL OR coalesce(qos = with_qos, kind <> 'unused_reservation'))
          AND (partition IS NULL OR coalesce(partition = in_partition, kind <> 'unused_reservation'))
        ORDER BY precedence DESC, since DESC LIMIT 1
    )
    SELECT CASE WHEN is_refunded OR is_free THEN 0 WHEN in_doubt IS NULL THEN rate END,
           CASE WHEN is_refunded THEN 'no charge for ' || replace(kind, '_', ' ') || 's'
                WHEN is_free THEN CASE WHEN priced_from IS NOT NULL THEN 'no charge yet for ' || units END
                WHEN in_doubt IS NOT NULL THEN 'no rate for ' || units || ' whose ' || in_doubt || ' is unknown'
                WHEN rate IS NOT NULL
                THEN description || CASE WHEN lacks_model AND gpu_model IS NULL THEN ' of no known model' ELSE '' END
                ELSE concat_ws(' ', 'no rate for', units, 'of ' || CASE WHEN wanted = 'gpu_hours' THEN model END,
                               CASE WHEN kind = 'unused_reservation' THEN 'of reservations' END, 'in partition ' || in_partition) END
    FROM facts CROSS JOIN LATERAL (SELECT coalesce(priced_from > moment AND first_rate <= moment, true) AS is_free) f
    LEFT JOIN best ON true
$$;

CREATE OR REPLACE FUNCTION monster.rates(in_clusters text[] DEFAULT NULL, price_list jsonb DEFAULT NULL)
RETURNS TABLE (
    cluster text, amount text, rate numeric, currency text, partition text, qos text, gpu_model text, start_time timestamptz,
    description text, refunded text[])
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp AS $$
    SELECT name, amount, rate, prices ->> 'currency', partition, qos, gpu_model, nullif(since, '-infinity'), description,
           ARRAY(SELECT jsonb_array_elements_text(prices -> 'refund'))
    FROM clusters c, coalesce(rates.price_list, c.price_list) prices, price_rules(prices, name)
    WHERE in_clusters IS NULL OR name = ANY(in_clusters)
    ORDER BY 1, 2, precedence, 5, 6, 7, since
$$;

CALL monster_data.describe('rates', $$
The rates that charges uses. The collector, or `monster db rates`, stores them from the settings.
in_clusters: Only these clusters. NULL is all.
price_list: Other rates than the stored ones. The commands give those of their settings here.
amount: The column of charges that it prices.
rate: The price of one such hour.
currency: What it is in.
partition: Only for this partition. NULL is any.
qos: Only for this QOS. NULL is any.
gpu_model: Only for this model. NULL is any.
start_time: From when on it applies. NULL is always.
description: The same in words, as in charges.
refunded: The kinds of line that cost nothing.
$$);
