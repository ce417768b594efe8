-- What questions about a period need. Each index is of rare rows, so that it costs a poll next to nothing.

SET LOCAL search_path = monster_data;

-- With these, what overlaps a period is found without reading all that ended after it.
CREATE INDEX ON allocations_closed (end_time, start_time) WHERE end_time - start_time > interval '24 hours';
CREATE INDEX ON jobs (end_time, submit_time) WHERE end_time - submit_time > interval '24 hours';
CREATE INDEX ON jobs (end_time, submit_time) WHERE array_max_running > 0;
CREATE INDEX ON node_capacities_closed (end_time, start_time)
    WHERE spare_class IN ('down', 'maintenance', 'powered_down');

-- An imported file may not say what memory or GPUs its jobs held.
ALTER TABLE hourly_usage ALTER memory_mib DROP NOT NULL, ALTER gpus DROP NOT NULL;

-- Percentiles do not add up, so each run's waits are kept, in seconds, under the hour in which it started.
CREATE TABLE hourly_starts (
    cluster_id integer NOT NULL,
    hour timestamptz NOT NULL,
    partition text,
    up_to_cpus bigint,
    submit_waits integer[] NOT NULL,
    eligible_waits integer[]
);
CREATE INDEX ON hourly_starts (cluster_id, hour);

-- Whole runs, in resource-seconds, under the hour in which they ended.
CREATE TABLE hourly_ends (
    cluster_id integer NOT NULL,
    hour timestamptz NOT NULL,
    partition text,
    account text,
    user_name text,
    state text NOT NULL,
    runs bigint NOT NULL,
    cpus double precision,
    gpus double precision,
    measured_cpus double precision,
    unused_cpus double precision,
    measured_memory_mib double precision,
    unused_memory_mib double precision,
    measured_gpus double precision,
    unused_gpus double precision,
    unused_limit_cpus double precision,
    energy_joules double precision,
    billing double precision
);
CREATE INDEX ON hourly_ends (cluster_id, hour);
