-- Templates that store/bulk.py and store/intervals.py fill with the names of tables and columns.

-- name: column_types
SELECT c.relname, a.attname, a.atttypid::integer, t.typcategory = 'A'
FROM pg_attribute a
JOIN pg_class c ON c.oid = a.attrelid
JOIN pg_type t ON t.oid = a.atttypid
WHERE c.relnamespace = 'monster_data'::regnamespace AND c.relkind = 'r' AND a.attnum > 0

-- name: copy
COPY {table} ({columns}) FROM STDIN (FORMAT binary)

-- name: create_stage
CREATE TEMPORARY TABLE IF NOT EXISTS {stage} ON COMMIT DELETE ROWS AS SELECT {columns} FROM {table} WITH NO DATA

-- name: clear_stage
DELETE FROM {stage}

-- name: open_intervals
SELECT start_time, {columns} FROM {table} WHERE cluster_id = %s AND end_time IS NULL

-- name: delete_open_intervals
-- One look-up by key for each row. A join can be quadratic while the table has no statistics yet.
DELETE FROM {table} WHERE ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM {table} WHERE cluster_id = %s AND end_time IS NULL AND ({keys}) = ({staged_keys}))
    FROM {stage} staged))
