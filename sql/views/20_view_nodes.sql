-- What each node is, and what it goes by.

CREATE OR REPLACE VIEW monster.nodes AS
SELECT c.name AS cluster, n.name AS node, f.hostname, a.bmc, a.service_tag, f.cpus, f.memory_mib, f.gpus,
       a.bmc_address, s.state, coalesce(s.flags, '{}') AS flags, s.reason,
       coalesce(f.partitions, '{}') AS partitions,
       nullif(array_to_string(f.gpu_models, ','), '') AS gpu_model, f.shards,
       coalesce(f.features, '{}') AS features, f.sockets, f.cores, f.threads, f.address, f.boot_time,
       monster_data.node_type(f.cpus, f.memory_mib, f.gpu_models, f.gpu_counts) AS node_type,
       a.bmc_system, a.rack, a.purchased, a.warranty_end, f.weight
FROM monster_data.nodes n
JOIN monster_data.clusters c USING (cluster_id)
JOIN monster_data.node_configs f ON f.node_id = n.node_id AND f.end_time IS NULL
LEFT JOIN monster_data.node_states_open s ON s.node_id = n.node_id
LEFT JOIN monster_data.node_aliases a ON a.node_id = n.node_id AND a.end_time IS NULL;

CALL monster_data.describe('nodes', $$
The nodes that Slurm lists now.
cpus: Number of CPUs configured.
memory_mib: Memory configured, in MiB.
gpus: Number of GPUs and MIG slices.
state: Slurm's base state, such as MIXED.
flags: The state's flags, such as DRAIN.
reason: Why the node is out of service.
gpu_model: The types of its GPUs, with commas.
shards: Number of GPU shards.
features: Slurm's features.
bmc_system: Which of its BMC's systems the node is, where that has several.
rack: The rack that it stands in.
purchased: The day on which it was bought.
warranty_end: The last day of its warranty.
weight: Slurm's Weight. Of the nodes that fit a job, those with the lowest are taken first.
$$);

CREATE OR REPLACE VIEW monster.node_configs AS
SELECT c.name AS cluster, n.name AS node, f.start_time, f.end_time, f.hostname, f.address,
       f.cpus, f.system_cpus, f.sockets, f.cores, f.threads, f.memory_mib, f.system_memory_mib,
       f.gpus, nullif(array_to_string(f.gpu_models, ','), '') AS gpu_model, f.shards, f.gres,
       coalesce(f.features, '{}') AS features, coalesce(f.partitions, '{}') AS partitions,
       f.architecture, f.operating_system, f.slurm_version, f.boot_time,
       monster_data.node_type(f.cpus, f.memory_mib, f.gpu_models, f.gpu_counts) AS node_type, f.shard_gpus,
       f.weight
FROM monster_data.node_configs f
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = f.cluster_id;

CALL monster_data.describe('node_configs', $$
The intervals of each node's hardware, software and partitions. A reboot begins a new one.
cpus: Number of CPUs configured.
system_cpus: Number of those CPUs kept for the system.
memory_mib: Memory configured, in MiB.
system_memory_mib: The part of it kept for the system, in MiB.
gpus: Number of GPUs and MIG slices.
gpu_model: The types of its GPUs, with commas.
shards: Number of GPU shards.
gres: Slurm's Gres, as written.
features: Slurm's features.
architecture: The processor's architecture.
operating_system: The kernel's name and version.
slurm_version: The version of its slurmd.
shard_gpus: Number of its GPUs that can lend shards. NULL where Slurm does not say.
weight: Slurm's Weight. Of the nodes that fit a job, those with the lowest are taken first.
$$);

CREATE OR REPLACE VIEW monster.node_gpu_models AS
SELECT c.name AS cluster, n.name AS node, f.start_time, f.end_time,
       coalesce(f.gpu_models, '{}') AS gpu_models, coalesce(f.gpu_counts, '{}') AS gpu_counts
FROM monster_data.node_configs f
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = f.cluster_id;

CALL monster_data.describe('node_gpu_models', $$
Interval of a node's configuration, with its GPUs by model.
gpu_models: The models. An untyped GPU has an empty name.
gpu_counts: GPUs of each model.
$$);

CREATE OR REPLACE VIEW monster.node_aliases AS
SELECT c.name AS cluster, n.name AS node, a.bmc, a.bmc_address, a.service_tag, a.start_time, a.end_time,
       a.bmc_system, a.rack, a.purchased, a.warranty_end
FROM monster_data.node_aliases a
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = a.cluster_id;

CALL monster_data.describe('node_aliases', $$
The intervals of each node's BMC names, rack and dates, as the hosts file gave them.
bmc_system: Which of its BMC's systems the node is, where that has several.
rack: The rack that it stands in.
purchased: The day on which it was bought.
warranty_end: The last day of its warranty.
$$);

-- The host of NAME:PORT, [IPV6]:PORT or [IPV6]. NULL for anything else.
CREATE OR REPLACE FUNCTION monster_data.without_port(address text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN address LIKE '[%' THEN substring(address FROM '^\[([^]]*:[^]]*)\](?::\d+)?$')
            WHEN address LIKE '%:%' THEN substring(address FROM '^([^:]+):\d+$') END;

-- The names that the mapping and the BMCs give. While the mapping has a tag, it alone says whose that is.
CREATE OR REPLACE VIEW monster_data.hardware_names AS
SELECT node_id, given.kind, given.name, after, through
FROM monster_data.alias_spans, LATERAL (
    VALUES ('BMC name', bmc), ('BMC address', bmc_address), ('service tag', service_tag),
           ('BMC host', monster_data.without_port(bmc_address)),
           ('BMC host', monster_data.without_port(nullif(bmc, bmc_address)))) given (kind, name)
UNION ALL
SELECT t.node_id, 'reported service tag', t.service_tag, lower(span), upper(span)
FROM (SELECT DISTINCT cluster_id, node_id, service_tag FROM monster_data.node_hardware WHERE service_tag IS NOT NULL) t
LEFT JOIN (SELECT cluster_id, lower(service_tag) AS tag, range_agg(tstzrange(after, through)) AS spans
           FROM monster_data.alias_spans JOIN monster_data.nodes USING (node_id)
           WHERE service_tag IS NOT NULL GROUP BY 1, 2) mapped
       ON (mapped.cluster_id, mapped.tag) = (t.cluster_id, lower(t.service_tag))
CROSS JOIN LATERAL (
    -- A tag holds until the BMC gives another.
    SELECT range_agg(span) AS spans
    FROM (SELECT service_tag, tstzrange(CASE WHEN row_number() OVER w = 1 THEN '-infinity' ELSE start_time END,
                                        lead(start_time, 1, 'infinity') OVER w) AS span
          FROM monster_data.node_hardware WHERE node_id = t.node_id AND service_tag IS NOT NULL
          WINDOW w AS (ORDER BY start_time)) h
    WHERE service_tag = t.service_tag) reported
CROSS JOIN unnest(reported.spans - coalesce(mapped.spans, '{}')) span;

CREATE OR REPLACE VIEW monster.node_names AS
SELECT c.name AS cluster, n.name AS node, k.kind, k.name,
       nullif(k.after, '-infinity') AS start_time, nullif(k.through, 'infinity') AS end_time
FROM (SELECT node_id, 'Slurm name' AS kind, name, timestamptz '-infinity' AS after, timestamptz 'infinity' AS through
      FROM monster_data.nodes
      UNION ALL
      SELECT node_id, 'hostname', hostname,
             coalesce(lag(end_time) OVER (PARTITION BY node_id ORDER BY start_time), '-infinity'),
             coalesce(end_time, 'infinity')
      FROM monster_data.node_configs
      UNION ALL
      SELECT * FROM monster_data.hardware_names) k
JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c USING (cluster_id)
WHERE k.name IS NOT NULL;

CALL monster_data.describe('node_names', $$
Each name that a node has gone by, and when.
kind: Slurm name, hostname, BMC name, BMC address, BMC host (either of those without its port), service tag, or reported service tag (the BMC's own, while the mapping gives it to no node).
name: The name.
start_time: Since when. NULL for the first one known, which also names the time before.
end_time: Until when. NULL while it lasts.
$$);
