SET LOCAL search_path = monster_data;

-- Collectors that split a source each have a part of it, with its own polls and mark. The row of the part ''
-- also says how far the whole source is rolled up and pruned.
ALTER TABLE source_polls ADD part text NOT NULL DEFAULT '',
    DROP CONSTRAINT source_polls_pkey, ADD PRIMARY KEY (cluster_id, source, time, part);
ALTER TABLE source_marks ADD part text NOT NULL DEFAULT '',
    DROP CONSTRAINT source_marks_pkey, ADD PRIMARY KEY (cluster_id, source, part);

-- The sensors of a sample, by their places in its arrays. A set's id is a hash of its sensors, so nodes of
-- one make share it, and collectors need not agree on numbers.
CREATE TABLE bmc_sensors (
    sensor_set bigint NOT NULL,
    cluster_id integer NOT NULL,
    place integer NOT NULL,
    name text NOT NULL,
    kind text NOT NULL,
    unit text,
    component text,
    metric text,
    device text,
    PRIMARY KEY (sensor_set, cluster_id, place)
);

-- One row holds all readings of a node in one poll. Each reading is in the narrowest of the three arrays that
-- holds it exactly, and NULL in the others, where it takes one bit.
CREATE TABLE bmc_samples (
    -- The poll's time. The BMC answered delay_seconds after it.
    time timestamptz NOT NULL,
    sensor_set bigint NOT NULL,
    -- The whole node's power and energy counter once more, so that energy is worked out without the arrays.
    watts double precision,
    joules double precision,
    cluster_id integer NOT NULL,
    node_id integer NOT NULL,
    interval_seconds integer NOT NULL,
    delay_seconds integer NOT NULL,
    wholes smallint[],
    thousandths integer[],
    floats double precision[]
);
CREATE UNIQUE INDEX ON bmc_samples (node_id, time);
CREATE INDEX ON bmc_samples (time);

-- The same for the metric reports that BMCs push, which have times of their own.
CREATE TABLE bmc_pushed_samples (
    time timestamptz NOT NULL,
    sensor_set bigint NOT NULL,
    cluster_id integer NOT NULL,
    node_id integer NOT NULL,
    wholes smallint[],
    thousandths integer[],
    floats double precision[]
);
CREATE UNIQUE INDEX ON bmc_pushed_samples (node_id, time, sensor_set);
CREATE INDEX ON bmc_pushed_samples (time);

CREATE TABLE hourly_sensors (
    cluster_id integer NOT NULL,
    node_id integer NOT NULL,
    hour timestamptz NOT NULL,
    samples integer NOT NULL,
    mean_watts real,
    peak_watts real,
    mean_inlet_celsius real,
    peak_inlet_celsius real,
    mean_cpu_celsius real,
    peak_cpu_celsius real,
    mean_gpu_celsius real,
    peak_gpu_celsius real
);
CREATE INDEX ON hourly_sensors (cluster_id, hour);
CREATE INDEX ON hourly_sensors (node_id, hour);

CREATE TABLE bmc_states (
    start_time timestamptz NOT NULL,
    end_time timestamptz,
    cluster_id integer NOT NULL,
    end_estimated boolean NOT NULL,
    node_id integer NOT NULL,
    address text NOT NULL,
    part text NOT NULL,
    problem text,
    error text,
    warning text,
    streaming boolean,
    stream_error text
);
CREATE UNIQUE INDEX ON bmc_states (node_id) WHERE end_time IS NULL;
CREATE INDEX ON bmc_states (node_id, end_time);

CREATE TABLE node_hardware (
    start_time timestamptz NOT NULL,
    end_time timestamptz,
    cluster_id integer NOT NULL,
    end_estimated boolean NOT NULL,
    node_id integer NOT NULL,
    manufacturer text,
    model text,
    service_tag text,
    bios_version text,
    bmc_version text,
    power_state text,
    health text
);
CREATE UNIQUE INDEX ON node_hardware (node_id) WHERE end_time IS NULL;
CREATE INDEX ON node_hardware (node_id, start_time);

-- Retention leaves these. A deleted entry that its BMC still has would be stored again, as if it were new.
CREATE TABLE bmc_events (
    time timestamptz,
    seen_time timestamptz NOT NULL,
    absent_time timestamptz,
    -- A hash of log, entry_id, raw_time and message.
    digest bigint NOT NULL,
    cluster_id integer NOT NULL,
    node_id integer NOT NULL,
    log text NOT NULL,
    entry_id text,
    raw_time text,
    severity text,
    message text,
    message_id text,
    PRIMARY KEY (node_id, digest)
);
CREATE INDEX ON bmc_events (node_id, coalesce(time, seen_time));
CREATE INDEX ON bmc_events (coalesce(time, seen_time));
