-- What is stored, and how collecting went.

CALL monster_data.describe('schema_version', $$
How far the schema has been migrated.
version: Number of migrations applied.
$$);

CREATE OR REPLACE VIEW monster.clusters AS
SELECT name AS cluster, mark AS last_poll_time, pruned AS pruned_until FROM monster_data.clusters;

CALL monster_data.describe('clusters', $$
One row for each stored cluster.
last_poll_time: The last poll that gave data. NULL if there is only accounting.
pruned_until: Retention has deleted the detail before this time.
$$);

CREATE OR REPLACE VIEW monster.history_bounds AS
SELECT name AS cluster,
       least((SELECT min(hour) FROM monster_data.hourly_usage h WHERE h.cluster_id = c.cluster_id), usage_rolled,
             (SELECT min(hour) FROM monster_data.hourly_coverage h WHERE h.cluster_id = c.cluster_id), polls_rolled)
           AS first_time,
       greatest(mark, jobs_seen, (SELECT max(end_time) FROM monster_data.jobs j WHERE j.cluster_id = c.cluster_id))
           AS last_time,
       first_poll, jobs_seen,
       least(first_poll, (SELECT min(end_time) FROM monster_data.jobs j WHERE j.cluster_id = c.cluster_id),
             (SELECT min(hour) FROM monster_data.hourly_ends h WHERE h.cluster_id = c.cluster_id AND hour < pruned))
           AS whole_from
FROM monster_data.clusters c, LATERAL (
    SELECT (SELECT min(start_time) FROM monster_data.node_configs f WHERE f.cluster_id = c.cluster_id) AS first_poll) p;

CALL monster_data.describe('history_bounds', $$
How far each cluster's history reaches.
first_time: The hour in which the history begins, from polls or accounting.
last_time: The last moment of which anything is known.
first_poll: The first poll that saw nodes. NULL if there is only accounting.
jobs_seen: When jobs were last seen. What still runs is counted up to then.
whole_from: The first poll or the first end of a run. Before it, only the jobs that lasted long enough are known.
$$);

-- With an outer join, a search for the polls of no cluster would read them all.
CREATE OR REPLACE VIEW monster.polls AS
SELECT cluster, time, error IS NULL AS ok, error, api_version, duration_seconds,
       rejected, clamped, saw_nodes, saw_jobs, interval_seconds, slurm_version, unreadable_fields
FROM (SELECT c.name AS cluster, p.* FROM monster_data.polls p JOIN monster_data.clusters c USING (cluster_id)
      UNION ALL SELECT NULL, * FROM monster_data.polls WHERE cluster_id IS NULL) p;

CALL monster_data.describe('polls', $$
One row per poll, good or failed.
cluster: The cluster's name. NULL if the poll failed before anything named it.
ok: Whether nothing failed.
error: What failed.
api_version: The version of slurmrestd's API.
duration_seconds: Seconds from the first request to the write.
rejected: Number of records that could not be read.
clamped: Number of values that were cut to fit their columns.
saw_nodes: Whether it gave the nodes.
saw_jobs: Whether it gave the jobs.
interval_seconds: Seconds until the next poll was due.
slurm_version: Slurm's release.
unreadable_fields: Number of fields that could not be read, in records that were kept.
$$);

CREATE OR REPLACE VIEW monster.rejected_records AS
SELECT c.name AS cluster, r.time, r.kind, r.identity, r.reason,
       CASE WHEN has_table_privilege('monster.job_commands'::regclass, 'SELECT') THEN r.excerpt END AS excerpt
FROM monster_data.rejections r
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('rejected_records', $$
The latest records and fields that could not be read, each once.
kind: What it was, such as job, node or job field.
identity: The record's id or name if that is legible, or the field's name.
reason: What was wrong with it.
excerpt: Its beginning. NULL for a role that may not read job_commands.
$$);

CREATE OR REPLACE VIEW monster.gaps AS
SELECT c.name AS cluster, lower(span) AS start_time, upper(span) AS end_time,
       (SELECT error FROM monster_data.polls p
        WHERE p.cluster_id = g.cluster_id AND p.time > g.time AND p.time < g.next ORDER BY p.time LIMIT 1) AS error
FROM (SELECT cluster_id, time, interval_seconds * interval '1 second' AS step,
             lead(time) OVER (PARTITION BY cluster_id ORDER BY time) AS next
      FROM (SELECT cluster_id, time, interval_seconds FROM monster_data.polls WHERE saw_jobs
            UNION ALL
            -- The first and the last poll of each imported span. What lies between them is taken out below.
            SELECT cluster_id, unnest(ARRAY[start_time, end_time - interval '1 minute']), 60
            FROM monster_data.imported_spans) p) g
JOIN monster_data.clusters c USING (cluster_id)
CROSS JOIN unnest(multirange(tstzrange(least(g.time + g.step, g.next), g.next)) - (
    SELECT coalesce(range_agg(tstzrange(s.start_time, s.end_time)), '{}') FROM monster_data.imported_spans s
    WHERE s.cluster_id = g.cluster_id AND s.end_time > g.time AND s.start_time < g.next)) span
WHERE g.next > monster_data.next_poll_by(g.time, g.step);

CALL monster_data.describe('gaps', $$
The times between two polls for which jobs were not observed. The function unobserved is faster, and
also gives a gap that still lasts.
end_time: The poll that ended it.
error: The first error in it. NULL if no collector ran.
$$);
