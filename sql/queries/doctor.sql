-- name: unnamed_failure
-- The error of the last poll that failed before its cluster was known, unless a later poll was good.
SELECT error FROM (SELECT cluster, error FROM monster.polls ORDER BY time DESC LIMIT 1) last
WHERE cluster IS NULL AND error IS NOT NULL
