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
