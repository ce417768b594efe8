SET LOCAL search_path = monster_data;

-- The node's `nodeid` in the views with MonSter's names, where that is not its node_id.
-- The sequence of node_id is kept beyond all of these, so a later node clashes with none.
ALTER TABLE nodes ADD legacy_id integer;
CREATE UNIQUE INDEX ON nodes (coalesce(legacy_id, node_id));

-- A node's row in the table `nodes` of an imported database.
CREATE TABLE legacy_nodes (
    node_id integer PRIMARY KEY,
    cluster_id integer NOT NULL,
    nodeid integer NOT NULL,
    servicetag text,
    uuid text,
    serialnumber text,
    hostname text,
    model text,
    manufacturer text,
    processormodel text,
    processorcount text,
    logicalprocessorcount text,
    totalsystemmemorygib text,
    bmc_ip_addr text,
    bmcmodel text,
    bmcfirmwareversion text,
    status text,
    os_ip_addr text
);

-- The next two tables are of the whole database, as the views are.

-- The imported tables, whose columns the views of the same names follow.
CREATE TABLE legacy_tables (
    name text PRIMARY KEY,
    columns text[] NOT NULL,
    types text[] NOT NULL
);

-- The imported rows of the tables fqdd, source and metrics_definition, which `list` names.
CREATE TABLE legacy_names (
    list text NOT NULL,
    name text NOT NULL,
    -- NULL if another name had the old id already.
    id integer,
    old_row jsonb NOT NULL,
    PRIMARY KEY (list, name),
    UNIQUE (list, id)
);

-- When a node's values of a metric were pushed. Each value covers the ten minutes after it, so that they join up.
-- An import has rows of its own, so that it never waits for a collector.
CREATE TABLE pushed_spans (
    node_id integer NOT NULL,
    cluster_id integer NOT NULL,
    imported boolean NOT NULL,
    -- In lower case.
    metric text NOT NULL,
    spans tstzmultirange NOT NULL,
    PRIMARY KEY (node_id, metric, imported)
);

-- Whether `nodes` means public.nodes to this reader, as MonSter's queries expect.
ALTER TABLE readers ADD old_queries boolean NOT NULL DEFAULT false;
