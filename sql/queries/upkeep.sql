-- name: cluster_tables
SELECT table_name::text
FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
WHERE table_schema = 'monster_data' AND table_type = 'BASE TABLE' AND column_name = 'cluster_id'

-- name: delete_cluster_rows
DELETE FROM {table} WHERE cluster_id = %s
