-- What the other views build on.

CREATE OR REPLACE VIEW monster_data.allocations AS
SELECT * FROM monster_data.allocations_open UNION ALL SELECT * FROM monster_data.allocations_closed;

CREATE OR REPLACE VIEW monster_data.node_states AS
SELECT * FROM monster_data.node_states_open UNION ALL SELECT * FROM monster_data.node_states_closed;

CREATE OR REPLACE VIEW monster_data.node_capacities AS
SELECT * FROM monster_data.node_capacities_open UNION ALL SELECT * FROM monster_data.node_capacities_closed;

CREATE OR REPLACE VIEW monster_data.waits AS
SELECT * FROM monster_data.waits_open UNION ALL SELECT * FROM monster_data.waits_closed;

-- Each alias also stands for the unmapped time before it, so a mapping given late names the past too.
CREATE OR REPLACE VIEW monster_data.alias_spans AS
SELECT node_id, bmc, bmc_address, service_tag,
       coalesce(lag(end_time) OVER (PARTITION BY node_id ORDER BY start_time), '-infinity') AS after,
       coalesce(end_time, 'infinity') AS through
FROM monster_data.node_aliases;

CREATE OR REPLACE VIEW monster_data.node_samples AS
SELECT n.cluster_id, n.node_id, n.name, s.time,
       s.cpu_load_x100[n.node_id % 64 + 1] AS cpu_load_x100,
       s.memory_used_mib[n.node_id % 64 + 1] AS memory_used_mib,
       s.power_watts[n.node_id % 64 + 1] AS power_watts
FROM monster_data.samples s
JOIN monster_data.nodes n USING (cluster_id, sample_block)
WHERE s.listed & (1::bigint << (n.node_id % 64)) <> 0;

CREATE OR REPLACE VIEW monster_data.runs AS
SELECT j.*, coalesce(l.priority, j.priority) AS last_priority
FROM monster_data.jobs j
LEFT JOIN monster_data.listed_jobs l USING (job_id, cluster_id, submit_time);

-- For MonSter's INT4 columns. least() alone would turn NULL into the maximum.
CREATE OR REPLACE FUNCTION monster_data.clamp_int4(value bigint) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN value > 2147483647 THEN 2147483647 WHEN value < -2147483648 THEN -2147483648 ELSE value END;

CREATE OR REPLACE FUNCTION monster_data.epoch_int4(moment timestamptz) RETURNS integer
LANGUAGE sql STABLE PARALLEL SAFE
RETURN monster_data.clamp_int4(date_part('epoch', moment)::bigint);
