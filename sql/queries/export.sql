-- name: columns
-- The columns of every view, with their types.
SELECT c.relname::text, a.attname::text, format_type(a.atttypid, NULL)
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
WHERE c.relnamespace = 'monster'::regnamespace AND c.relkind = 'v' AND a.attnum > 0
ORDER BY c.relname, a.attnum

-- name: set_zone
SELECT set_config('TimeZone', %s, false)

-- name: moments
-- The rows of a view whose time is in a period. A filter that is NULL passes all.
SELECT {columns} FROM {view}
WHERE ({cluster} IS NULL OR {cluster_column} = {cluster})
  AND ({since} IS NULL OR {start} >= {since})
  AND ({until} IS NULL OR {start} < {until})

-- name: intervals
-- The same for a view with end_time: the rows that overlap the period.
SELECT {columns} FROM {view}
WHERE ({cluster} IS NULL OR {cluster_column} = {cluster})
  -- The last term is for what began and ended in the period's first second.
  AND ({since} IS NULL OR end_time IS NULL OR end_time >= {since} AND (end_time > {since} OR {start} >= {since}))
  AND ({until} IS NULL OR {start} < {until})

-- name: count
-- This and the rest are single columns, to fill in above.
count(*)

-- name: cast
{column}::{type}

-- name: month
to_char({start}, 'YYYY-MM')

-- name: first_known
coalesce({columns})
