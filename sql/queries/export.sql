-- name: columns
SELECT c.relname::text, a.attname::text, format_type(a.atttypid, NULL)
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
WHERE c.relnamespace = 'monster'::regnamespace AND c.relkind = 'v' AND a.attnum > 0
ORDER BY c.relname, a.attnum

-- name: zone
SELECT set_config('TimeZone', %s, false)

-- name: rows
SELECT {columns} FROM {view} WHERE {conditions}

-- name: cast
{column}::{type}

-- name: month
to_char({start}, 'YYYY-MM')

-- name: first_known
coalesce({columns})

-- name: count
count(*)

-- name: of_cluster
cluster = {cluster}

-- name: begun_by
{start} < {until}

-- name: from_moment
{start} >= {since}

-- name: lasting_to
-- The last term is for what began and ended in the period's first second.
(end_time IS NULL OR end_time >= {since} AND (end_time > {since} OR {start} >= {since}))
