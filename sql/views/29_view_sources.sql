-- How the polls of each source went.

CREATE OR REPLACE VIEW monster.source_polls AS
SELECT c.name AS cluster, p.source, p.time, p.error IS NULL AS ok, p.error, p.duration_seconds, p.interval_seconds,
       nullif(p.part, '') AS part
FROM (SELECT cluster_id, source, time, error, duration_seconds, interval_seconds, part FROM monster_data.source_polls
      UNION ALL
      SELECT cluster_id, 'slurm', time, error, duration_seconds, interval_seconds, '' FROM monster_data.polls) p
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('source_polls', $$
One row per poll of any source, good or failed. The view polls says more of those of slurm.
source: What was polled: slurm, accounting, shares or bmc.
ok: Whether nothing failed.
error: What failed.
duration_seconds: Seconds from the first request to the write.
interval_seconds: Seconds until the next poll was due.
part: The setting bmc.nodes of a collector that polls only some BMCs.
$$);

CREATE OR REPLACE VIEW monster.source_gaps AS
SELECT c.name AS cluster, g.source, g.time + g.step AS start_time, g.next AS end_time,
       (SELECT error FROM monster_data.source_polls p
        WHERE (p.cluster_id, p.source, p.part) = (g.cluster_id, g.source, g.part) AND p.time > g.time AND p.time < g.next
        ORDER BY p.time LIMIT 1) AS error, nullif(g.part, '') AS part
FROM (SELECT cluster_id, source, part, time, interval_seconds * interval '1 second' AS step,
             lead(time) OVER (PARTITION BY cluster_id, source, part ORDER BY time) AS next
      FROM monster_data.source_polls WHERE error IS NULL) g
JOIN monster_data.clusters c USING (cluster_id)
WHERE g.next > monster_data.next_poll_by(g.time, g.step)
UNION ALL
SELECT cluster, 'slurm', start_time, end_time, error, NULL FROM monster.gaps;

CALL monster_data.describe('source_gaps', $$
The times between two good polls for which a source was not observed.
source: What was polled: slurm, accounting, shares or bmc.
end_time: The poll that ended it.
error: The first error in it. NULL if no collector ran.
part: The setting bmc.nodes of a collector that polls only some BMCs.
$$);
