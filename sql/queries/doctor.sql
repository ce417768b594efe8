-- name: unnamed_failure
-- The error of the last poll that failed before its cluster was known, unless a later poll was good.
SELECT error FROM (SELECT cluster, error FROM monster.polls ORDER BY time DESC LIMIT 1) last
WHERE cluster IS NULL AND error IS NOT NULL

-- name: last_polls
SELECT c.name, 'slurm', '', date_part('epoch', c.jobs_seen), p.interval_seconds, p.error
FROM monster_data.clusters c,
     LATERAL (SELECT * FROM monster_data.polls WHERE cluster_id = c.cluster_id ORDER BY time DESC LIMIT 1) p
UNION ALL
SELECT c.name, m.source, m.part, date_part('epoch', m.observed), p.interval_seconds, p.error
FROM monster_data.source_marks m
JOIN monster_data.clusters c USING (cluster_id)
JOIN monster_data.source_polls p ON (p.cluster_id, p.source, p.part, p.time) = (m.cluster_id, m.source, m.part, m.mark)
WHERE m.part <> '(imported)'
ORDER BY 1, 2, 3
