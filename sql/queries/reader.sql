-- name: role
SELECT (SELECT rolsuper OR pg_has_role(oid, (SELECT nspowner FROM pg_namespace WHERE nspname = 'monster_data'), 'MEMBER')
        FROM pg_roles WHERE rolname = %s)

-- name: create_role
CREATE ROLE {role} LOGIN PASSWORD {verifier};
ALTER ROLE {role} IN DATABASE {database} SET default_transaction_read_only = on;
ALTER ROLE {role} IN DATABASE {database} SET jit = off

-- name: admit
GRANT CONNECT ON DATABASE {database} TO {role};
INSERT INTO monster_data.readers VALUES ({name}) ON CONFLICT DO NOTHING

-- name: readers
-- A role that was dropped, or shut out of the schema, is a reader no more.
SELECT r.rolname::text FROM monster_data.readers JOIN pg_roles r ON r.rolname = role_name
WHERE has_schema_privilege(r.oid, 'monster', 'USAGE')
ORDER BY 1

-- name: rights
-- Each of the named views that reads monster's tables, with who but its owner may select from it.
SELECT n.nspname || '.' || c.relname,
       (SELECT coalesce(jsonb_object_agg(coalesce(r.rolname, 'public'), a.is_grantable), '{}')
        FROM aclexplode(c.relacl) a LEFT JOIN pg_roles r ON r.oid = a.grantee
        WHERE a.privilege_type = 'SELECT' AND a.grantee <> c.relowner)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname || '.' || c.relname = ANY(%s) AND c.relkind = 'v'
  AND (n.nspname = 'monster' OR pg_get_viewdef(c.oid) LIKE '%%monster_data.%%')

-- name: grant_schema
GRANT USAGE ON SCHEMA {schema} TO {role}

-- name: grant_view
GRANT SELECT ON {view} TO {role}

-- name: grant_view_with_option
GRANT SELECT ON {view} TO {role} WITH GRANT OPTION

-- name: revoke_view
REVOKE SELECT ON {view} FROM {role}
