-- name: state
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

-- name: compress_in_time
-- The server compresses a chunk a day after its end, by when late polls have arrived.
SELECT {extension}.add_compression_policy(%(table)s::regclass, interval '1 day', if_not_exists => true)

-- name: allow_large_deletes
-- For the session. Past this limit, a poll that mends compressed rows would fail at every try.
SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'timescaledb.max_tuples_decompressed_per_dml_transaction'

-- name: drop_chunks
SELECT {extension}.drop_chunks(%s::regclass, older_than => to_timestamp(%s))
