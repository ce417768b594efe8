-- name: clusters
SELECT cluster FROM monster.clusters ORDER BY cluster
