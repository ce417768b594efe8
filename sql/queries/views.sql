-- name: has_list
SELECT EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = ('monster_data', 'view_objects'))

-- name: list
SELECT identity, stands_in_for FROM monster_data.view_objects

-- name: clear_list
DELETE FROM monster_data.view_objects

-- name: add_to_list
INSERT INTO monster_data.view_objects (identity, stands_in_for) SELECT * FROM unnest(%s::text[], %s::text[])

-- name: versions
-- From the catalog, which a reader may use too, and which locks none of monster's tables.
SELECT coalesce((
    SELECT obj_description(c.oid, 'pg_class') FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE (n.nspname, c.relname) = ('monster_data', 'view_objects')), '[]')::jsonb

-- name: record_versions
COMMENT ON TABLE monster_data.view_objects IS {versions}

-- name: objects
-- Every view, function and trigger that may be monster's, with the fields of a ViewObject.
WITH found (class, oid, name, owner, columns, arguments, defaults, declaration, result, volatility) AS (
    SELECT c.tableoid, c.oid, n.nspname || '.' || c.relname, c.relowner,
           (SELECT jsonb_agg(ARRAY[attname::text, format_type(atttypid, atttypmod)] ORDER BY attnum)
            FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
           NULL::jsonb, 0, '', '', ''
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind = 'v'
      AND CASE WHEN n.nspname IN ('monster', 'monster_data') THEN true
               WHEN n.nspname ~ '^(public$|slurm$|idrac)' THEN pg_has_role(c.relowner, 'USAGE') END
    UNION ALL
    SELECT p.tableoid, p.oid, n.nspname || '.' || p.proname, p.proowner,
           coalesce(a.outputs,
                    (SELECT jsonb_agg(ARRAY[attname::text, format_type(atttypid, atttypmod)] ORDER BY attnum)
                     FROM pg_attribute JOIN pg_type t ON t.typrelid = attrelid
                     WHERE t.oid = p.prorettype AND attnum > 0 AND NOT attisdropped),
                    jsonb_build_array(ARRAY['result', format_type(p.prorettype, NULL)])),
           a.inputs, p.pronargdefaults, '(' || pg_get_function_arguments(p.oid) || ')', pg_get_function_result(p.oid),
           CASE p.provolatile WHEN 'i' THEN 'IMMUTABLE' WHEN 's' THEN 'STABLE' ELSE 'VOLATILE' END
    FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace,
    LATERAL (SELECT jsonb_agg(pair ORDER BY position) FILTER (WHERE mode IN ('o', 'b', 't')) AS outputs,
                    jsonb_agg(pair ORDER BY position) FILTER (WHERE coalesce(mode, 'i') IN ('i', 'b', 'v')) AS inputs
             FROM unnest(coalesce(p.proallargtypes, p.proargtypes::oid[]), p.proargnames, p.proargmodes)
                  WITH ORDINALITY each (type, name, mode, position),
             LATERAL (SELECT ARRAY[coalesce(name, ''), format_type(type, NULL)] AS pair) named) a
    WHERE n.nspname IN ('monster', 'monster_data')
    UNION ALL
    SELECT t.tableoid, t.oid, t.tgname, c.relowner, NULL, NULL, 0, '', '', ''
    FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = 'monster_data' AND NOT t.tgisinternal)
SELECT f.oid::bigint, o.type, o.identity, f.name::text, f.owner::regrole::text,
       coalesce(columns, '[]'), coalesce(arguments, '[]'), defaults, declaration, result, volatility
FROM found f, pg_identify_object(f.class, f.oid, 0) o
ORDER BY o.identity

-- name: reads_own_tables
SELECT pg_get_viewdef(%s::oid) LIKE '%%monster_data.%%'

-- name: dependents
-- What is built on a view, its row type or a function: its name, its text and the view's column that it reads.
WITH used (class, oid, is_type) AS (
    SELECT CASE %(kind)s WHEN 'view' THEN 'pg_class' WHEN 'trigger' THEN 'pg_trigger' ELSE 'pg_proc' END::regclass,
           %(oid)s::oid, false
    UNION ALL
    SELECT 'pg_type', unnest(ARRAY[t.oid, t.typarray]), true FROM pg_class c JOIN pg_type t ON t.oid = c.reltype
    WHERE c.oid = %(oid)s::oid AND %(kind)s = 'view')
SELECT o.type || ' ' || o.identity,
       CASE WHEN u.is_type THEN NULL
            WHEN r.oid IS NOT NULL THEN pg_get_ruledef(r.oid)
            WHEN d.classid = 'pg_proc'::regclass THEN pg_get_function_sqlbody(d.objid) END,
       (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (d.refobjid, d.refobjsubid))
FROM used u JOIN pg_depend d ON (d.refclassid, d.refobjid) = (u.class, u.oid) AND d.deptype IN ('n', 'a')
LEFT JOIN pg_rewrite r ON d.classid = r.tableoid AND d.objid = r.oid AND r.rulename = '_RETURN',
pg_identify_object(CASE WHEN r.oid IS NULL THEN d.classid ELSE 'pg_class'::regclass END, coalesce(r.ev_class, d.objid), 0) o
WHERE (u.class, u.oid) IS DISTINCT FROM ('pg_class'::regclass, r.ev_class)

-- name: drop
DROP {kind} {identity}

-- name: empty_view
CREATE OR REPLACE VIEW {name} AS SELECT {columns} WHERE false

-- name: empty_function
CREATE OR REPLACE FUNCTION {name}{declaration} RETURNS {result}
LANGUAGE plpgsql AS $$ BEGIN RAISE 'monster is being upgraded'; END $$

-- name: move_to_own_schema
ALTER {kind} {identity} SET SCHEMA monster_data

-- name: rename
ALTER {kind} {identity} RENAME TO {new_name}

-- name: forward_view
CREATE OR REPLACE VIEW {name} AS SELECT {columns} FROM {target}

-- name: forward_function
-- Parsed now, so that a caller needs no right on the target's schema.
CREATE OR REPLACE FUNCTION {name}{declaration} RETURNS {result} LANGUAGE sql {volatility}
BEGIN ATOMIC SELECT {columns} FROM {target}({arguments}) AS result; END

-- name: functions_in_text
-- The SQL functions whose body is a string, of which PostgreSQL does not know what they use.
SELECT p.oid::bigint, o.identity,
       coalesce((SELECT substr(setting, length('search_path=') + 1) FROM unnest(p.proconfig) setting
                 WHERE starts_with(setting, 'search_path=')), 'monster, public')
FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang, pg_identify_object(p.tableoid, p.oid, 0) o
WHERE l.lanname = 'sql' AND p.prosqlbody IS NULL AND o.schema NOT IN ('pg_catalog', 'information_schema')
  AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'e'))
  -- Parsing a constant can run a domain's check, so a superuser parses no ordinary role's text.
  AND (current_setting('is_superuser') = 'off' OR (SELECT rolsuper FROM pg_roles WHERE oid = p.proowner))

-- name: prepare_check
SELECT set_config('search_path', %s, true), set_config('check_function_bodies', 'on', true),
       set_config('transaction_read_only', 'on', true)

-- name: check_function
-- This only parses the body.
SELECT pg_catalog.fmgr_sql_validator(%s::pg_catalog.oid)
