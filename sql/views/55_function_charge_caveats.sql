-- What to know of a period before its charges are sent out.

CREATE OR REPLACE FUNCTION monster.charge_caveats(
    since timestamptz, until timestamptz DEFAULT now(), in_clusters text[] DEFAULT NULL)
RETURNS TABLE (cluster text, caveat text, start_time timestamptz, end_time timestamptz, hours float8, runs bigint, message text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    SELECT check_period(since, until);
    SELECT name, caveat, lower(spans), upper(spans), CASE WHEN runs IS NULL AND isfinite(lower(spans)) AND isfinite(upper(spans)) THEN hours_in(spans) END,
           runs, message
    FROM clusters c,
    -- The time since the last poll is no gap until the next is overdue.
    coalesce((SELECT time FROM polls WHERE cluster_id = c.cluster_id AND time = jobs_seen
              AND now() <= next_poll_by(time, interval_seconds * interval '1 second')), now()) present,
    LATERAL (SELECT multirange(tstzrange(since, until)) AS asked,
                    multirange(tstzrange(since, until)) - multirange(tstzrange(present, NULL)) AS past,
                    multirange(sealed_hours(pruned, sealed_from, sealed_until)) AS sealed, imported(cluster_id, since, until) AS imported,
                    observed(cluster_id, since, until, true) * observed(cluster_id, since, until) AS polled,
                    -- Only polls carry on what a running job holds.
                    accounted(cluster_id) - multirange(CASE WHEN EXISTS (SELECT FROM allocations_open WHERE cluster_id = c.cluster_id)
                                                            THEN tstzrange(jobs_seen, NULL) ELSE 'empty' END) AS accounted,
                    -- A history may well begin with a day in which no job ends.
                    least((SELECT min(hour) FROM hourly_ends WHERE cluster_id = c.cluster_id),
                          (SELECT min(end_time) FROM jobs WHERE cluster_id = c.cluster_id)) - interval '24 hours' AS jobs_from,
                    (SELECT coalesce(range_agg(tstzrange(time, time + interval_seconds * interval '1 second')), '{}') FROM polls
                     WHERE cluster_id = c.cluster_id AND time >= since AND time < until AND error LIKE '%reservations%') AS unlisted,
                    (SELECT min(start_time) FROM accounts WHERE cluster_id = c.cluster_id) AS tree_read OFFSET 0) t,
    LATERAL (
        SELECT count(*) FILTER (WHERE estimated) AS unended, count(*) FILTER (WHERE size_estimated) AS unsized
        FROM jobs WHERE cluster_id = c.cluster_id AND (estimated OR size_estimated) AND start_time < until AND end_time > since) guessed,
    LATERAL (VALUES
        (1, 'not_over', asked - past, NULL::bigint, 'This time is still to come, or to be polled.'),
        (2, 'jobs_missing', past - polled - imported - accounted - sealed, NULL,
         'Jobs may be missing, since neither polls nor accounting cover this time. Run ''monster backfill''.'),
        (3, 'jobs_purged', past * accounted * multirange(tstzrange(NULL, jobs_from)) - polled - imported - sealed, NULL,
         'Accounting has no job that ended this early. If there were any, slurmdbd has purged them.'),
        (4, 'imported', past * imported - polled - accounted - sealed, NULL,
         'Only MonSter observed this time, so its runs have no account or QOS. Run ''monster backfill''.'),
        (5, 'accounting_behind', past * polled - accounted - sealed, NULL,
         'Accounting has not confirmed this time yet, so the ends and causes of requeued runs may change.'),
        (6, 'estimated_ends', asked, unended, 'These runs have an estimated end, since Slurm gave none.'),
        (7, 'estimated_sizes', asked, unsized, 'These runs are charged for what they asked for, since accounting did not say what they held.'),
        (8, 'sealed', asked * sealed, NULL,
         'Release 0.1 pruned this time. It has no QOS, WCKey, comment or reservation, lost hours count as use, and it cannot be checked for gaps.'),
        (9, 'edge_moved', (SELECT coalesce(range_agg(tstzrange(period_edge(edge, pruned), edge)), '{}') FROM unnest(ARRAY[since, until]) edge),
         NULL, 'Retention has left only whole hours of UTC, so an edge of the period is moved back to one.'),
        (10, 'reservations_unknown', past - (polled - unlisted) - sealed, NULL,
         'Only polls know reservations, and none listed them in this time. Their unused hours may be missing or wrong.'),
        (11, 'tree_assumed', CASE WHEN tree_read IS NOT NULL THEN past * multirange(tstzrange(NULL, tree_read)) ELSE '{}' END, NULL,
         'The account tree had not been read yet, so this time has the first tree that was.'),
        (12, 'tree_unknown', CASE WHEN tree_read IS NULL THEN past ELSE '{}' END, NULL,
         'The account tree has not been read, so no account has sub-accounts. ''monster collect'' and ''monster backfill'' read it.')
    ) found (place, caveat, spans, runs, message)
    WHERE (in_clusters IS NULL OR name = ANY(in_clusters)) AND NOT isempty(spans) AND runs IS DISTINCT FROM 0
    ORDER BY name, place
$$;

CALL monster_data.describe('charge_caveats', $$
Why the charges of a period may not be final or whole. A period that is fully accounted for has no row.
in_clusters: Only these clusters. NULL is all.
caveat: not_over, jobs_missing, jobs_purged, imported, accounting_behind, estimated_ends, estimated_sizes, sealed, edge_moved, reservations_unknown, tree_assumed or tree_unknown.
start_time: The first moment that it concerns.
end_time: The last.
hours: How much of the time between them it concerns. NULL if it concerns runs.
runs: Number of runs that it concerns, of those that retention has kept. NULL if it concerns time.
message: What it means, in words.
$$);
