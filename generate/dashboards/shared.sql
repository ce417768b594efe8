-- name: cluster
SELECT cluster FROM monster.clusters ORDER BY 1

-- name: partition
SELECT partition FROM (
    SELECT '(all)' AS partition
    UNION SELECT partition FROM monster.partitions WHERE cluster = :cluster
    -- Accounting alone gives no list of partitions.
    UNION SELECT h.partition FROM monster.history_bounds b, monster.usage_hours(last_time - interval '7 days', last_time, b.cluster) h
          WHERE b.cluster = :cluster AND b.first_poll IS NULL AND b.last_time IS NOT NULL AND h.partition IS NOT NULL
) p
ORDER BY partition <> '(all)', partition

-- name: node
SELECT node FROM monster.nodes WHERE cluster = :cluster AND :node_chosen
UNION
-- A cluster that is known only from its BMCs has no other list of nodes.
SELECT node FROM monster.bmc_states WHERE cluster = :cluster AND end_time IS NULL AND :partitions IS NULL
ORDER BY 1

-- name: gaps
SELECT start_time AS time, end_time AS timeend, 'Not observed' AS text
FROM monster.unobserved(:period)
-- These are the gaps of Slurm's polls. A cluster that is known only from its BMCs would be one long gap.
WHERE EXISTS (SELECT FROM monster.clusters WHERE cluster = :cluster AND last_poll_time IS NOT NULL) OR NOT :has_bmcs
ORDER BY hours DESC LIMIT 100

-- name: pruned
SELECT :since AS time, least(detail_from, :until) AS timeend, 'Retention has deleted single jobs, polls and samples' AS text
FROM monster.retention(:cluster) WHERE :since < detail_from

-- name: with_note
WITH found AS MATERIALIZED (
{query}
)
SELECT *, '' AS "Note" FROM found
UNION ALL
SELECT found.*, ({note}) FROM (SELECT) one LEFT JOIN found ON false WHERE NOT EXISTS (SELECT FROM found)

-- name: no_power
SELECT 'No power readings here. They come from BMCs, or from Slurm''s acct_gather_energy.'

-- name: none_from_bmcs
SELECT CASE WHEN :has_bmcs THEN 'None' ELSE 'No BMCs are read for this cluster. See docs/bmcs.md.' END
