-- Fills the tables of MonSter and Omnia. Each statement is for the minutes from {first} to {last}, counted from 1970.

-- name: create
CREATE TABLE source (id serial PRIMARY KEY, source text NOT NULL);
CREATE TABLE fqdd (id serial PRIMARY KEY, fqdd text NOT NULL);
CREATE SCHEMA bench;
-- A sensor reads idle + rise * load, give or take its noise, and is rounded to a multiple of its step.
CREATE TABLE bench.sensors (
    id serial, metric text, source text, fqdd text, idle float8, rise float8, noise float8, step float8, every_seconds integer);
-- A job holds half of a node for two hours, and a sixth of these places stay empty.
CREATE FUNCTION bench.job(node integer, half integer, minute integer) RETURNS integer LANGUAGE sql IMMUTABLE
RETURN (minute + node * 7 + half * 50) / 120 % 10000 * 10000 + node * 2 + half;
CREATE FUNCTION bench.runs(job integer) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN hashint4(job) % 6 <> 0;
CREATE FUNCTION bench.load(node integer, minute integer) RETURNS float8 LANGUAGE sql IMMUTABLE
RETURN (bench.runs(bench.job(node, 0, minute))::integer + bench.runs(bench.job(node, 1, minute))::integer) * 0.45::float8

-- name: name_sensors
INSERT INTO source SELECT min(id), source FROM bench.sensors GROUP BY 2;
INSERT INTO fqdd SELECT min(id), fqdd FROM bench.sensors GROUP BY 2

-- name: slurm
CREATE TEMPORARY TABLE polls AS
SELECT to_timestamp(minute * 60.0) AS time, node, bench.load(node, minute) AS load,
       array_remove(ARRAY[CASE WHEN bench.runs(a) THEN a END, CASE WHEN bench.runs(b) THEN b END], NULL) AS jobs,
       -- Slurm refreshes a node's load and memory every few minutes.
       hashint8(minute / 5 * 1000::bigint + node) % 1000 / 1000::float8 AS noise
FROM generate_series({first}, {last}) minute, generate_series(1, {nodes}) node, bench.job(node, 0, minute) a, bench.job(node, 1, minute) b
ORDER BY 1, 2;
INSERT INTO slurm.cpu_load SELECT time, node, 6400 * load + 50 * (1 + noise) FROM polls;
INSERT INTO slurm.memory_used SELECT time, node, 9000 + 150000 * load + 3000 * noise FROM polls;
INSERT INTO slurm.memoryusage SELECT time, node, round(((9000 + 150000 * load + 3000 * noise) / 2560)::numeric, 2) FROM polls;
INSERT INTO slurm.state SELECT time, node, ARRAY[('{{IDLE,MIXED,ALLOCATED}}'::text[])[cardinality(jobs) + 1]] FROM polls;
INSERT INTO slurm.node_jobs SELECT time, node, jobs, array_fill(32, ARRAY[cardinality(jobs)]) FROM polls WHERE load > 0;
INSERT INTO slurm.jobs (job_id, name, job_state, user_id, user_name, cluster, partition, command, current_working_directory,
                        nodes, node_count, cpus, memory_per_cpu, time_limit, submit_time, eligible_time, start_time, end_time,
                        restart_cnt, exit_code, derived_exit_code)
SELECT job, 'run', '{{COMPLETED}}', 1000 + job % 37, 'user' || job % 37, 'bench', 'batch', '/home/run.sh', '/home',
       ARRAY['n' || node], 1, 32, 4000, 180, first - 300, first - 300, first - 20, last + 20, 0, 0, 0
FROM (SELECT job, node, date_part('epoch', min(time))::integer AS first, date_part('epoch', max(time))::integer AS last
      FROM polls, unnest(jobs) job GROUP BY 1, 2) runs

-- name: readings
-- Each BMC pushes by its own clock, and each kind of report has a rhythm of its own.
SELECT to_timestamp(minute * 60.0 + second) AS time, node, source_id, fqdd_id, metric, fqdd,
       round((idle + rise * load + noise * (random() + random() - 1)) / step) * step AS value
FROM (SELECT minute, node, bench.load(node, minute) AS load
      FROM generate_series({first}, {last}) minute, generate_series(1, {nodes}) node ORDER BY 1, 2 OFFSET 0) polls,
     LATERAL (SELECT sensors.*, source_id, fqdd_id, generate_series(abs(hashtext(source) + node) % every_seconds * {pushed}::integer, 59, every_seconds) AS second
              FROM bench.sensors JOIN source s (source_id) USING (source) JOIN fqdd f (fqdd_id) USING (fqdd)
              WHERE {condition}) sensors

-- name: of_monster
INSERT INTO idrac.{table} SELECT time, node, source_id, fqdd_id, value FROM ({readings}) r

-- name: of_omnia
INSERT INTO timeseries_metrics SELECT metric, fqdd, fqdd || ' ' || metric, value, 'TAG' || node, time FROM ({readings}) r

-- name: tables
SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE schemaname IN ('public', 'slurm', 'idrac')

-- name: size
-- With the indexes and the chunks, and without the catalogues.
SELECT sum(pg_total_relation_size(c.oid))::float8 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE relkind = 'r' AND nspname IN ('public', 'slurm', 'idrac', 'monster_data', '_timescaledb_internal')

-- name: compress
-- The import leaves the last chunks to the server's policy.
SELECT compress_chunk(format('%I.%I', chunk_schema, chunk_name)::regclass, if_not_compressed => true) FROM timescaledb_information.chunks
