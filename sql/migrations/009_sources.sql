SET LOCAL search_path = monster_data;

-- Sources

ALTER TABLE clusters RENAME source TO address;

-- The poll log of every source but slurmctld, whose polls have more to say and so a table of their own.
CREATE TABLE source_polls (
    time timestamptz NOT NULL,
    duration_seconds double precision NOT NULL,
    cluster_id integer NOT NULL,
    interval_seconds integer NOT NULL,
    source text NOT NULL,
    error text,
    PRIMARY KEY (cluster_id, source, time)
);

-- Whoever writes a source's polls locks its row here.
CREATE TABLE source_marks (
    cluster_id integer NOT NULL,
    source text NOT NULL,
    -- The high-water mark, which is the time of the last poll; and the time of the last good one.
    mark timestamptz,
    observed timestamptz,
    PRIMARY KEY (cluster_id, source)
);
