SET LOCAL search_path = monster_data;

ALTER TABLE jobs ADD comment text, ADD dependency text, ADD required_nodes text, ADD nice integer;

ALTER TABLE node_configs ADD weight bigint;

-- The account tree. An account that was deleted before any poll saw it has one interval, which is empty.
CREATE TABLE accounts (
    start_time timestamptz NOT NULL,
    end_time timestamptz,
    cluster_id integer NOT NULL,
    end_estimated boolean NOT NULL,
    name text NOT NULL,
    -- NULL for root.
    parent text
);
CREATE UNIQUE INDEX ON accounts (cluster_id, name) WHERE end_time IS NULL;
