-- What the views with MonSter's names are built on. Those are in sql/queries/legacy_views.sql.

-- The id of a name that has no imported one. It is far above those, and the same in every database.
CREATE OR REPLACE FUNCTION monster_data.made_up_id(name text) RETURNS integer
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (1 << 30) + ('x' || encode(sha256(convert_to(name, 'UTF8')), 'hex'))::bit(30)::integer;

-- What queries look a node up by stays as it was imported. What its BMC says now replaces what it said then.
CREATE OR REPLACE VIEW monster_data.legacy_node_list AS
SELECT n.node_id, coalesce(n.legacy_id, n.node_id) AS nodeid, coalesce(o.hostname, n.name) AS hostname,
       CASE WHEN lower(o.servicetag) <> lower(coalesce(a.service_tag, h.service_tag)) OR o.servicetag IS NULL
            THEN coalesce(a.service_tag, h.service_tag) ELSE o.servicetag END AS servicetag,
       -- Dashboards join this to slurm.jobs.nodes. Since 2024, MonSter has had Slurm's names there.
       coalesce(nullif(o.os_ip_addr, 'None'),
                CASE (SELECT types[array_position(columns, 'value')] = 'integer'
                      FROM monster_data.legacy_tables WHERE name = 'slurm.state')
                     WHEN true THEN coalesce(nullif(o.hostname, 'None'), n.name)
                     WHEN false THEN n.name
                     ELSE coalesce(a.bmc, n.name) END) AS os_ip_addr,
       coalesce(o.bmc_ip_addr, a.bmc_address, a.bmc) AS bmc_ip_addr,
       o.uuid, o.serialnumber, coalesce(h.model, o.model) AS model,
       coalesce(h.manufacturer, o.manufacturer) AS manufacturer, o.processormodel, o.processorcount,
       o.logicalprocessorcount, o.totalsystemmemorygib, o.bmcmodel,
       coalesce(h.bmc_version, o.bmcfirmwareversion) AS bmcfirmwareversion, coalesce(h.health, o.status) AS status
FROM monster_data.nodes n
LEFT JOIN monster_data.legacy_nodes o USING (node_id)
LEFT JOIN monster_data.node_aliases a ON a.node_id = n.node_id AND a.end_time IS NULL
LEFT JOIN monster_data.node_hardware h ON h.node_id = n.node_id AND h.end_time IS NULL;

-- The metrics that an iDRAC pushes and that a polled sensor also gives. One with a `device` is of the whole component.
CREATE OR REPLACE VIEW monster_data.polled_metrics (metric, kind, unit, component, device) AS
VALUES ('SystemPowerConsumption', 'power', 'W', 'node', 'PowerMetrics'),
       ('SystemInputPower', 'power', 'W', 'node', 'PowerMetrics'),
       ('TotalCPUPower', 'power', 'W', 'cpu', 'PowerMetrics'),
       ('TotalMemoryPower', 'power', 'W', 'memory', 'PowerMetrics'),
       ('TemperatureReading', 'temperature', 'C', NULL, NULL),
       ('RPMReading', 'fan', 'RPM', NULL, NULL);

-- What the names of one sensor have in common, such as "System Board Fan1A", "Fan 1A" and "Fan.Embedded.1A".
CREATE OR REPLACE FUNCTION monster_data.sensor_key(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(lower(name), '^.*#|system.?board|embedded|[^a-z0-9]', '', 'g');

-- Each sensor under its names in the old tables: all of them, or one table's. A polled sensor is in a table of
-- pulled readings, and may also stand in for a pushed metric. A sensor of our own takes the names of the imported
-- one that is the same thing. This is a function so that the names are worked out once, and not for each reading.
CREATE OR REPLACE FUNCTION monster_data.legacy_sensors(in_table text)
RETURNS TABLE (
    sensor_set bigint, place integer, table_name text, metric text, is_pulled boolean,
    stands_in_for text, fqdd text, fqdd_id integer, source text, source_id integer, context text, label text, word text,
    old_schema text)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 2000 SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
    WITH sensors AS (
        SELECT name, kind, unit, component, metric, device, old_table, old_source, old_fqdd, old_context, old_label,
               old_text, old_schema, array_agg(sensor_set) AS sets, array_agg(place) AS places
        -- A set is the same in every cluster.
        FROM (SELECT DISTINCT ON (sensor_set, place) * FROM bmc_sensors
              WHERE in_table IS NULL OR in_table IN (old_table, lower(metric)) OR (old_table, metric) IS NULL) once
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13),
    series AS (
        SELECT s.*, t.*, t.table_name IN ('fans', 'temperatures', 'powercontrol') AS is_pulled,
               CASE WHEN t.table_name IN (SELECT lower(metric) FROM polled_metrics WHERE device IS NOT NULL)
                         OR (t.table_name = 'powercontrol' AND s.component = 'node') THEN ''
                    WHEN s.component = 'inlet' THEN 'inlet'
                    ELSE sensor_key(coalesce(t.own_fqdd, t.own_context)) END AS key,
               sensor_key(t.own_context) AS context_key
        FROM sensors s, LATERAL (
            -- Imported or pushed. A pushed sensor's name is its ContextID and its metric.
            SELECT coalesce(nullif(old_table, 'timeseries_metrics'), lower(metric)), coalesce(metric, old_table), false,
                   CASE WHEN old_table <> 'timeseries_metrics' THEN old_fqdd ELSE coalesce(device, old_context) END,
                   CASE WHEN old_table = 'timeseries_metrics' THEN old_context
                        ELSE left(name, nullif(strpos(name, ' ' || metric), 0) - 1) END
            WHERE coalesce(old_table, metric) IS NOT NULL
            UNION ALL
            SELECT pulled, pulled, false, replace(name, ' ', '_'), name
            FROM (VALUES ('fan', 'fans'), ('temperature', 'temperatures'), ('power', 'powercontrol')) p (kind, pulled)
            WHERE (old_table, metric) IS NULL AND p.kind = s.kind
            UNION ALL
            SELECT lower(p.metric), p.metric, true, coalesce(p.device, 'iDRAC.Embedded.1#' || replace(name, ' ', '')),
                   coalesce(p.device, regexp_replace(name, '^System Board Fan ?', 'Fan '))
            FROM polled_metrics p
            WHERE (s.old_table, s.metric) IS NULL AND (p.kind, p.unit) = (s.kind, s.unit)
              -- A name with a number is that of one socket, and not of the total.
              AND (p.device IS NULL OR (p.component = s.component AND (s.component = 'node' OR name !~ '\d')))
        ) t (table_name, own_metric, stands_in, own_fqdd, own_context)
        WHERE in_table IS NULL OR t.table_name = in_table),
    -- The series whose names others take. Imported ones come first.
    models AS MATERIALIZED (
        SELECT DISTINCT ON (table_name, any_key) table_name, any_key, own_fqdd, own_context, old_source, old_label
        FROM series, unnest(ARRAY['=' || own_fqdd, key, context_key]) any_key
        WHERE old_table IS NOT NULL OR metric IS NOT NULL
        ORDER BY table_name, any_key, old_table IS NULL, own_fqdd, own_context, old_source),
    sources AS (SELECT table_name, min(old_source) AS source FROM series GROUP BY table_name),
    named AS (
        SELECT s.sets, s.places, s.table_name, s.own_metric, s.is_pulled, s.stands_in, s.old_text, s.old_schema,
               CASE WHEN is_polled THEN coalesce(same.own_fqdd, alike.own_fqdd, s.own_fqdd) ELSE s.own_fqdd END AS fqdd,
               CASE WHEN s.old_table <> 'timeseries_metrics' THEN s.old_source
                    ELSE coalesce(same.old_source, alike.old_source, sources.source, 'monster') END AS source,
               c.context,
               coalesce(s.old_label, CASE WHEN is_polled THEN alike.old_label END,
                        concat_ws(' ', c.context, s.own_metric)) AS label
        FROM series s
        JOIN sources USING (table_name)
        LEFT JOIN models same ON (same.table_name, same.any_key) = (s.table_name, '=' || s.own_fqdd)
        LEFT JOIN models alike ON (alike.table_name, alike.any_key) = (s.table_name, s.key),
        LATERAL (SELECT (s.old_table, s.metric) IS NULL AS is_polled) p,
        LATERAL (SELECT coalesce(CASE WHEN is_polled THEN alike.own_context END, s.own_context) AS context) c
        -- Queries add up this table, so it takes no other meter than the node's and those that it had.
        WHERE NOT is_polled OR s.table_name <> 'powercontrol' OR s.component = 'node' OR alike.any_key IS NOT NULL),
    numbered AS MATERIALIZED (
        SELECT n.*, coalesce(f.id, made_up_id(n.fqdd)) AS fqdd_id, coalesce(s.id, made_up_id(n.source)) AS source_id
        FROM named n
        LEFT JOIN legacy_names f ON (f.list, f.name) = ('fqdd', n.fqdd)
        LEFT JOIN legacy_names s ON (s.list, s.name) = ('source', n.source))
    SELECT unnest(sets), unnest(places), table_name, own_metric, is_pulled,
           CASE WHEN stands_in THEN table_name END, fqdd, fqdd_id, source, source_id, context, label, old_text, old_schema
    FROM numbered
$$;

CREATE OR REPLACE FUNCTION monster_data.day_number(moment timestamptz) RETURNS integer
LANGUAGE sql STABLE PARALLEL SAFE
RETURN floor(date_part('epoch', moment) / 86400)::integer;
