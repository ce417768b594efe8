-- name: troubles
SELECT cluster, node, problem, error, warning, stream_error
FROM monster.bmc_status
WHERE cluster = coalesce(%s, cluster)
ORDER BY cluster, node
