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
