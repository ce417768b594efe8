-- name: add_old_database
INSERT INTO monster_data.old_databases (cluster_id, old_database, identity, name)
SELECT %(cluster_id)s, coalesce(max(old_database), 0) + 1, %(identity)s, %(name)s
FROM monster_data.old_databases WHERE cluster_id = %(cluster_id)s
ON CONFLICT (cluster_id, identity) DO UPDATE SET name = excluded.name, import_time = now(), importing = true
RETURNING old_database

-- name: read_until
SELECT t.name, date_part('epoch', t.read_until)::bigint
FROM monster_data.old_tables t
JOIN monster_data.old_databases d USING (cluster_id, old_database)
JOIN monster_data.clusters c USING (cluster_id)
WHERE c.name = %s AND d.identity = %s

-- name: frozen_time
SELECT date_part('epoch', max(greatest(c.pruned, m.pruned)))::bigint
FROM monster_data.clusters c LEFT JOIN monster_data.source_marks m USING (cluster_id)
WHERE c.name = %(cluster)s

-- name: note_importing
UPDATE monster_data.old_databases SET import_time = now(), importing = %s WHERE cluster_id = %s AND old_database = %s

-- name: is_importing
-- An import that was killed and never resumed must not stop retention for good.
SELECT EXISTS (SELECT FROM monster_data.old_databases
               WHERE cluster_id = %s AND importing AND import_time > now() - interval '7 days')

-- name: note_read
INSERT INTO monster_data.old_tables AS t (cluster_id, old_database, name, read_until)
SELECT %s, %s, unnest(%s::text[]), to_timestamp(%s)
ON CONFLICT (cluster_id, old_database, name) DO UPDATE SET read_until = greatest(t.read_until, excluded.read_until)

-- name: try_lock
-- The key follows those of leader_lock.sql.
SELECT pg_try_advisory_lock(1836019318, hashtext(%s))

-- name: stored_nodes
-- Each node with the other names that it last had, whether Slurm has named it, and its nodeids in an old database.
SELECT n.name, f.hostname, f.address, a.bmc, a.bmc_address, a.service_tag, h.service_tag, f.node_id IS NOT NULL,
       ARRAY(SELECT nodeid FROM monster_data.old_node_matches m JOIN monster_data.old_databases d USING (cluster_id, old_database)
             WHERE m.node_id = n.node_id AND d.identity = %s)
FROM monster_data.nodes n
JOIN monster_data.clusters c USING (cluster_id)
LEFT JOIN LATERAL (SELECT * FROM monster_data.node_configs WHERE node_id = n.node_id ORDER BY start_time DESC LIMIT 1) f ON true
LEFT JOIN LATERAL (SELECT * FROM monster_data.node_aliases WHERE node_id = n.node_id ORDER BY start_time DESC LIMIT 1) a ON true
LEFT JOIN LATERAL (SELECT * FROM monster_data.node_hardware WHERE node_id = n.node_id ORDER BY start_time DESC LIMIT 1) h ON true
WHERE c.name = %s

-- name: rename_node
UPDATE monster_data.nodes SET name = %s WHERE cluster_id = %s AND name = %s

-- name: imported_node_lists
SELECT DISTINCT node_list FROM monster_data.jobs WHERE cluster_id = %s AND NOT polled AND node_list IS NOT NULL

-- name: replace_node_lists
UPDATE monster_data.jobs SET node_list = given.new FROM unnest(%s::text[], %s::text[]) given (old, new)
WHERE cluster_id = %s AND NOT polled AND node_list = given.old

-- name: note_matches
INSERT INTO monster_data.old_node_matches SELECT %s, %s, * FROM unnest(%s::integer[], %s::integer[])
ON CONFLICT DO NOTHING

-- name: add_aliases
-- A node without any gets one that lasts. Otherwise the old names, where they differ, hold until its first alias.
INSERT INTO monster_data.node_aliases (cluster_id, node_id, start_time, end_time, end_estimated, bmc_address, service_tag)
SELECT %(cluster_id)s, old.node_id, to_timestamp(%(since)s), first.start_time, first.start_time IS NOT NULL,
       coalesce(old.bmc_address, first.bmc_address), coalesce(old.service_tag, first.service_tag)
FROM unnest(%(node_ids)s::integer[], %(addresses)s::text[], %(tags)s::text[]) old (node_id, bmc_address, service_tag)
LEFT JOIN LATERAL (SELECT * FROM monster_data.node_aliases WHERE node_id = old.node_id ORDER BY start_time LIMIT 1) first ON true
WHERE (first.start_time <= to_timestamp(%(since)s)) IS NOT TRUE
  AND (lower(old.service_tag) <> lower(coalesce(first.service_tag, ''))
       OR lower(old.bmc_address) <> lower(coalesce(first.bmc_address, first.bmc, '')))

-- name: count_change
-- A collector then reads the open intervals again.
UPDATE monster_data.clusters SET revision = revision + 1 WHERE cluster_id = %s

-- name: own_spans
-- The time for which monster's own polls stand. The next may be on its way.
SELECT lower(span), upper(span)
FROM unnest(monster_data.observed(%(cluster_id)s, to_timestamp(%(since)s), to_timestamp(%(until)s))) span
UNION ALL
SELECT time, time + interval_seconds * interval '1 second'
FROM monster_data.polls p JOIN monster_data.clusters c USING (cluster_id) WHERE cluster_id = %(cluster_id)s AND time = mark

-- name: pruned
SELECT pruned FROM monster_data.clusters WHERE cluster_id = %s

-- name: first_polled
SELECT node_id, min(start_time) FROM monster_data.node_configs WHERE cluster_id = %s GROUP BY node_id

-- name: imported_samples
SELECT time, sample_block, listed FROM monster_data.samples
WHERE cluster_id = %(cluster_id)s AND time >= to_timestamp(%(since)s) AND time < to_timestamp(%(until)s) + interval '1 minute'
  AND imported_saw_jobs IS NOT NULL

-- name: take_last_states
-- Takes out the intervals that end where some nodes' next ones begin, to be stored again with them.
DELETE FROM monster_data.node_states_closed s
USING unnest(%(node_ids)s::integer[], %(starts)s::bigint[]) next (node_id, start)
WHERE s.cluster_id = %(cluster_id)s AND s.node_id = next.node_id AND s.end_estimated
  AND s.end_time BETWEEN to_timestamp(%(first)s) AND to_timestamp(%(last)s)
  AND s.start_time < to_timestamp(start) AND s.end_time BETWEEN to_timestamp(start - 60) AND to_timestamp(start + 60)
RETURNING s.node_id, s.start_time, s.end_time, s.end_estimated, s.state, s.flags

-- name: add_spans
-- Joins the spans that have no gap between them: a poll may come half a minute late.
WITH near AS (
    DELETE FROM monster_data.imported_spans
    WHERE cluster_id = %(cluster_id)s AND end_time >= to_timestamp(%(since)s - 120)
      AND start_time <= to_timestamp(%(until)s + 120)
    RETURNING start_time, end_time
)
INSERT INTO monster_data.imported_spans
SELECT %(cluster_id)s, lower(span), upper(span) - interval '31 seconds'
FROM unnest((SELECT range_agg(tstzrange(start_time, end_time + interval '31 seconds')) FROM (
    SELECT * FROM near
    UNION ALL
    SELECT to_timestamp(s), to_timestamp(e) FROM unnest(%(starts)s::bigint[], %(ends)s::bigint[]) given (s, e)) spans)) span
