-- Labels and conversions of single values.

-- A job's size class: its CPUs, rounded up to a power of 4.
CREATE OR REPLACE FUNCTION monster_data.up_to_cpus(cpus integer) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 1::bigint << 2 * width_bucket(
    cpus, '{2,5,17,65,257,1025,4097,16385,65537,262145,1048577,4194305,16777217,67108865,268435457}'::integer[]);

-- A label for a node's hardware. Nodes of one make report slightly different memory, so it is rounded.
CREATE OR REPLACE FUNCTION monster_data.node_type(cpus integer, memory_mib integer, models text[], counts integer[])
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN concat_ws(', ', cpus || ' CPUs', round(memory_mib / 1024.0) || ' GiB', (
    SELECT string_agg(count || ' x ' || coalesce(nullif(model, ''), 'GPU'), ', ')
    FROM unnest(models, counts) g (model, count)));

-- Cuts a value to fit MonSter's INT4 columns. least() alone would turn NULL into the maximum.
CREATE OR REPLACE FUNCTION monster_data.clamp_int4(value bigint) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN value > 2147483647 THEN 2147483647 WHEN value < -2147483648 THEN -2147483648 ELSE value END;

CREATE OR REPLACE FUNCTION monster_data.epoch_int4(moment timestamptz) RETURNS integer
LANGUAGE sql STABLE PARALLEL SAFE
RETURN monster_data.clamp_int4(date_part('epoch', moment)::bigint);
