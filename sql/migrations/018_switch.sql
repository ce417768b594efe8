SET LOCAL search_path = monster_data;

-- The databases of MonSter or Omnia that were imported into a cluster, numbered from 1 in each cluster.
CREATE TABLE old_databases (
    cluster_id integer NOT NULL,
    old_database integer NOT NULL,
    -- The server's system identifier and the database's oid, which a replica shares.
    identity text NOT NULL,
    name text NOT NULL,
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
