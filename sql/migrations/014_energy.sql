SET LOCAL search_path = monster_data;

-- The periods of which accounting has given every run, besides the time up to clusters.accounted_until.
ALTER TABLE clusters ADD backfilled tstzmultirange;
ALTER TABLE imports ADD period tstzrange;
UPDATE imports i SET period = j.period
FROM (SELECT cluster_id, import_id, tstzrange(min(end_time), max(end_time)) AS period
      FROM jobs WHERE import_id IS NOT NULL AND end_time IS NOT NULL GROUP BY 1, 2) j
WHERE (i.cluster_id, i.import_id) = (j.cluster_id, j.import_id);

-- A part of a node's energy in a slot of time. Its kind is job, idle or unknown, and these add up to what was measured.
-- A node's covered seconds are those of its idle and unknown parts, which are there even if they have no energy.
-- A part of the kind baseline has only `watts`: the idle power that the node showed in the hour at `time`.
CREATE TYPE energy_part AS (
    time timestamptz,
    node_id integer,
    kind text,
    from_slurm boolean,
    job_id bigint,
    submit_time timestamptz,
    partition text,
    account text,
    user_name text,
    estimated boolean,
    joules double precision,
    seconds double precision,
    -- The joules over the node's covered seconds in the slot.
    watts double precision,
    -- The node's highest reading, and the baseline by which it was split.
    peak_watts double precision,
    idle_watts double precision
);

-- Writers only add rows here, so they never wait for the rollup. The stored hours are right up to the earliest row.
CREATE TABLE energy_changes (
    since timestamptz NOT NULL,
    cluster_id integer NOT NULL
);
CREATE INDEX ON energy_changes (cluster_id, since);
INSERT INTO energy_changes SELECT '-infinity', cluster_id FROM clusters;

-- A hash of what each stored hour was worked out from. An hour is made again only if that has changed.
CREATE TABLE energy_inputs (
    hour timestamptz NOT NULL,
    digest bigint NOT NULL,
    cluster_id integer NOT NULL,
    PRIMARY KEY (cluster_id, hour)
);

-- In these rollups, `seconds` are the node-seconds with readings, and `watts` has the mean of each five minutes.

CREATE TABLE hourly_node_energy (
    hour timestamptz NOT NULL,
    job_joules double precision NOT NULL,
    idle_joules double precision NOT NULL,
    unknown_joules double precision NOT NULL,
    slurm_joules double precision NOT NULL,
    seconds double precision NOT NULL,
    peak_watts double precision,
    cluster_id integer NOT NULL,
    node_id integer NOT NULL,
    watts real[] NOT NULL
);
CREATE INDEX ON hourly_node_energy (cluster_id, hour);

CREATE TABLE hourly_cluster_energy (
    hour timestamptz NOT NULL,
    joules double precision NOT NULL,
    slurm_joules double precision NOT NULL,
    seconds double precision NOT NULL,
    cluster_id integer NOT NULL,
    watts real[] NOT NULL,
    PRIMARY KEY (cluster_id, hour)
);

CREATE TABLE hourly_user_energy (
    hour timestamptz NOT NULL,
    joules double precision NOT NULL,
    slurm_joules double precision NOT NULL,
    cluster_id integer NOT NULL,
    kind text NOT NULL,
    partition text,
    account text,
    user_name text,
    watts real[] NOT NULL
);
CREATE INDEX ON hourly_user_energy (cluster_id, hour);

-- Retention deletes these with their runs.
CREATE TABLE hourly_job_energy (
    hour timestamptz NOT NULL,
    job_id bigint NOT NULL,
    submit_time timestamptz NOT NULL,
    joules double precision NOT NULL,
    slurm_joules double precision NOT NULL,
    seconds double precision NOT NULL,
    peak_watts real NOT NULL,
    cluster_id integer NOT NULL,
    estimated boolean NOT NULL
);
CREATE INDEX ON hourly_job_energy (job_id);
CREATE INDEX ON hourly_job_energy (cluster_id, hour);

-- What a node drew while it was on and empty, in the hours in which it was.
CREATE TABLE hourly_idle_watts (
    hour timestamptz NOT NULL,
    watts double precision NOT NULL,
    cluster_id integer NOT NULL,
    node_id integer NOT NULL,
    from_slurm boolean NOT NULL,
    PRIMARY KEY (node_id, from_slurm, hour)
);
CREATE INDEX ON hourly_idle_watts (cluster_id, hour);
