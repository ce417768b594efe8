-- name: role
SELECT (SELECT rolsuper OR pg_has_role(oid, (SELECT nspowner FROM pg_namespace WHERE nspname = 'monster_data'), 'MEMBER')
        FROM pg_roles WHERE rolname = %s)

-- name: create_role
CREATE ROLE {role} LOGIN PASSWORD {verifier};
ALTER ROLE {role} IN DATABASE {database} SET default_transaction_read_only = on;
ALTER ROLE {role} IN DATABASE {database} SET jit = off

-- name: admit
GRANT CONNECT ON DATABASE {database} TO {role};
INSERT INTO monster_data.readers VALUES ({name}, {old_queries})
ON CONFLICT (role_name) DO UPDATE SET old_queries = excluded.old_queries

-- name: readers
-- A role that was dropped, or shut out of the schema, is a reader no more.
SELECT r.rolname::text, old_queries FROM monster_data.readers JOIN pg_roles r ON r.rolname = role_name
WHERE has_schema_privilege(r.oid, 'monster', 'USAGE')
ORDER BY 1

-- name: grant_schema
GRANT USAGE ON SCHEMA {schema} TO {role}

-- name: grant_view
GRANT SELECT ON {view} TO {role}

-- name: revoke_view
REVOKE SELECT ON {view} FROM {role}

-- name: grants
-- What others than the owner may do with a view, its columns or a function.
SELECT a.privilege_type || coalesce(' (' || quote_ident(o.attname) || ')', ''), o.attname,
       CASE WHEN a.grantee = 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END, a.is_grantable
FROM (SELECT relacl, relowner, NULL::name FROM pg_class WHERE oid = %(oid)s AND %(is_view)s
      UNION ALL
      SELECT attacl, relowner, attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
      WHERE c.oid = %(oid)s AND %(is_view)s
      UNION ALL
      SELECT coalesce(proacl, acldefault('f', proowner)), proowner, NULL FROM pg_proc
      WHERE oid = %(oid)s AND NOT %(is_view)s) o (acl, owner, attname),
     aclexplode(o.acl) a
WHERE a.grantee <> o.owner

-- name: grant
GRANT {privilege} ON {kind} {identity} TO {role}

-- name: grant_with_option
GRANT {privilege} ON {kind} {identity} TO {role} WITH GRANT OPTION

-- name: revoke
REVOKE {privilege} ON {kind} {identity} FROM {role}

-- name: set_owner
ALTER {kind} {identity} OWNER TO {role}
