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
SELECT node FROM monster.nodes WHERE cluster = :cluster AND :node_chosen ORDER BY 1

-- name: gaps
SELECT start_time AS time, end_time AS timeend, 'Not observed' AS text
FROM monster.unobserved(:period) ORDER BY hours DESC LIMIT 100

-- name: pruned
SELECT :since AS time, least(detail_from, :until) AS timeend, 'Retention has deleted single jobs, polls and samples' AS text
FROM monster.retention(:cluster) WHERE :since < detail_from
