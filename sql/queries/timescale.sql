-- name: extension
SELECT current_setting('timescaledb.license', true),
       (SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'timescaledb'),
       EXISTS (SELECT FROM pg_available_extensions WHERE name = 'timescaledb')
       AND current_setting('timescaledb.disable_load', true) IS NOT NULL

-- name: create_extension
CREATE EXTENSION IF NOT EXISTS timescaledb

-- name: hypertables
SELECT hypertable_name, compression_enabled
FROM timescaledb_information.hypertables
WHERE hypertable_schema = 'monster_data'

-- name: create_hypertable
SELECT {extension}.create_hypertable(
    %(table)s::regclass, %(column)s::name, chunk_time_interval => %(chunk)s::interval,
    create_default_indexes => false, migrate_data => true)

-- name: compress
-- All of TimescaleDB 2 takes these names. Their successors, for the "columnstore", need 2.18.
ALTER TABLE {table} SET (
    timescaledb.compress, timescaledb.compress_segmentby = {segment_by}, timescaledb.compress_orderby = {order_by})

-- name: add_compression_policy
-- The server compresses a chunk a day after its end, by when late polls have arrived.
SELECT {extension}.add_compression_policy(%(table)s::regclass, interval '1 day', if_not_exists => true)

-- name: allow_large_deletes
-- For the session. Past this limit, a poll that mends compressed rows would fail at every try.
SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'timescaledb.max_tuples_decompressed_per_dml_transaction'

-- name: old_chunks
SELECT hypertable_name::text, date_part('epoch', range_start), date_part('epoch', range_end)
FROM timescaledb_information.chunks
WHERE hypertable_schema = 'monster_data' AND range_end <= to_timestamp(%s)
ORDER BY range_end

-- name: uncompressed_chunks
SELECT format('%%I.%%I', chunk_schema, chunk_name)
FROM timescaledb_information.chunks JOIN timescaledb_information.hypertables USING (hypertable_schema, hypertable_name)
WHERE hypertable_schema = 'monster_data' AND hypertable_name = ANY(%s::name[]) AND compression_enabled
  AND (NOT is_compressed OR range_end > to_timestamp(%s))
  AND range_end <= least(to_timestamp(%s), now() - interval '1 day')
ORDER BY range_end

-- name: compress_chunk
SELECT {extension}.compress_chunk(%s::regclass, if_not_compressed => true)

-- name: limit_lock_waits
-- Writers queue behind a wait for a lock. Each statement must see all that was committed before it.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL lock_timeout = '200ms'

-- name: lock_out_writers
LOCK TABLE ONLY {table} IN SHARE ROW EXCLUSIVE MODE NOWAIT

-- name: has_rows
SELECT EXISTS (SELECT FROM {table} WHERE {column} >= to_timestamp(%(start)s) AND {column} < to_timestamp(%(end)s))

-- name: drop_chunk
SELECT {extension}.drop_chunks(
    ('monster_data.' || %(table)s)::regclass, older_than => to_timestamp(%(end)s), newer_than => to_timestamp(%(start)s))
