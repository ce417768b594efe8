-- What is asked of a database of MonSter or Omnia. It may be PostgreSQL 12, or a replica.

-- name: session
-- Compiling would cost each slice more than it saves.
SET default_transaction_read_only = on;
SET search_path = pg_catalog;
SET timezone = 'UTC';
SET work_mem = '64MB';
SELECT set_config(name, 'off', false) FROM pg_settings WHERE name = 'jit'

-- name: identity
SELECT d.datname::text, concat((SELECT system_identifier FROM pg_control_system()), '/', d.oid)
FROM pg_database d WHERE d.datname = current_database()

-- name: now
SELECT floor(date_part('epoch', now()))::bigint

-- name: catalogue
-- Leaves out partitions, chunks, and the tables of PostgreSQL, of extensions and of monster.
SELECT n.nspname::text, c.relname::text, c.relkind = 'v',
       has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'),
       c.relkind = 'r' AND NOT c.relhassubclass AND NOT bool_or(a.attname IN ('timestamp', 'time') AND EXISTS (
           SELECT FROM pg_index WHERE indrelid = c.oid AND indkey[0] = a.attnum)),
       array_agg(a.attname::text ORDER BY a.attnum), array_agg(format_type(a.atttypid, NULL) ORDER BY a.attnum)
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.relkind IN ('r', 'p', 'v')
  AND n.nspname !~ '^(pg_|_?timescaledb|information_schema$|monster$|monster_data$)'
  AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
  AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))
GROUP BY n.oid, n.nspname, c.oid, c.relname, c.relkind, c.relhassubclass
ORDER BY 1, 2

-- name: between
-- The bounds are constants, so that the planner leaves out the other chunks.
(SELECT * FROM {table} WHERE {time} >= {since} AND {time} < {until})

-- name: between_pages
(SELECT * FROM {table} WHERE ctid >= {first}::tid AND ctid < {end}::tid AND {time} >= {since} AND {time} < {until})

-- name: page_times
-- The first and the last time in each of up to 4,096 ranges of pages. It needs PostgreSQL 14 to be quick.
SELECT page, page + pages, floor(date_part('epoch', first)), floor(date_part('epoch', last))
FROM (SELECT pg_relation_size({name}::regclass) / current_setting('block_size')::integer AS size) s,
     greatest(size / 4096 + 1, 16) pages, generate_series(0, size, pages) page,
     LATERAL (SELECT min({time}) AS first, max({time}) AS last FROM {table}
              WHERE ctid >= format('(%s,0)', page)::tid AND ctid < format('(%s,0)', page + pages)::tid) t
WHERE first IS NOT NULL

-- name: count
SELECT count(*) FROM {table}

-- name: count_up_to
SELECT count(*) FROM (SELECT FROM {rows} t LIMIT {limit}) t

-- name: count_outside
SELECT (SELECT count(*) FROM {table} WHERE {time} < {since}) + (SELECT count(*) FROM {table} WHERE {time} >= {until})
       + (SELECT count(*) FROM {table} WHERE {time} IS NULL)

-- name: extent
SELECT floor(date_part('epoch', (SELECT {time} FROM {rows} t ORDER BY 1 LIMIT 1)))::bigint,
       floor(date_part('epoch', (SELECT {time} FROM {rows} t ORDER BY 1 DESC LIMIT 1)))::bigint

-- name: nodes
SELECT to_jsonb(n) FROM public.nodes n ORDER BY nodeid
