-- name: role
SELECT (SELECT rolsuper OR pg_has_role(oid, (SELECT nspowner FROM pg_namespace WHERE nspname = 'monster_data'), 'MEMBER')
        FROM pg_roles WHERE rolname = %s)

-- name: create_role
CREATE ROLE {role} LOGIN PASSWORD {verifier};
ALTER ROLE {role} IN DATABASE {database} SET search_path = monster, public;
ALTER ROLE {role} IN DATABASE {database} SET default_transaction_read_only = on;
ALTER ROLE {role} IN DATABASE {database} SET jit = off

-- name: legacy_views
SELECT schemaname::text, viewname::text FROM pg_views
WHERE schemaname || '.' || viewname = ANY(%s) AND definition LIKE '%%monster_data.%%'

-- name: grant
GRANT CONNECT ON DATABASE {database} TO {role};
GRANT USAGE ON SCHEMA monster TO {role};
GRANT SELECT ON ALL TABLES IN SCHEMA monster TO {role};
-- For the views of later releases.
ALTER DEFAULT PRIVILEGES IN SCHEMA monster GRANT SELECT ON TABLES TO {role}

-- name: grant_view
GRANT USAGE ON SCHEMA {schema} TO {role};
GRANT SELECT ON {view} TO {role}

-- name: hide_commands
REVOKE SELECT ON monster.job_commands FROM {role}
