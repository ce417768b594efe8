SET LOCAL search_path = monster_data;

-- The databases of MonSter or Omnia that were imported into a cluster, numbered from 1 in each cluster.
CREATE TABLE old_databases (
    cluster_id integer NOT NULL,
    old_database integer NOT NULL,
    -- The server's system identifier and the database's oid, which a replica shares.
    identity text NOT NULL,
    name text NOT NULL,
    -- When an import last stored a slice, and whether it has more to come.
    import_time timestamptz NOT NULL DEFAULT now(),
    importing boolean NOT NULL DEFAULT true,
    PRIMARY KEY (cluster_id, old_database),
    UNIQUE (cluster_id, identity)
);

-- The rows of each table before this time are converted, and the next import does not read them.
CREATE TABLE old_tables (
    cluster_id integer NOT NULL,
    old_database integer NOT NULL,
    name text NOT NULL,
    read_until timestamptz NOT NULL,
    PRIMARY KEY (cluster_id, old_database, name)
);

-- The times for which an old collector saw nodes and jobs. It stored no capacity and no queue, so its polls are
-- not in `polls`, from which those figures are averaged. Spans never touch, and retention leaves them.
CREATE TABLE imported_spans (
    cluster_id integer NOT NULL,
    start_time timestamptz NOT NULL,
    end_time timestamptz NOT NULL,
    PRIMARY KEY (cluster_id, end_time)
);

-- NULL in monster's own samples. In an old collector's, whether that poll also saw the jobs.
ALTER TABLE samples ADD imported_saw_jobs boolean;
-- An old collector stored no node's size, so the share of its memory that was in use cannot be worked out.
ALTER TABLE samples ADD imported_memory_percent_x100 integer[];

-- Which node each nodeid of an old database was found to be, so that every import puts its rows in one place.
CREATE TABLE old_node_matches (
    cluster_id integer NOT NULL,
    old_database integer NOT NULL,
    nodeid integer NOT NULL,
    node_id integer NOT NULL,
    PRIMARY KEY (cluster_id, old_database, nodeid)
);
