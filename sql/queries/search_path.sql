-- name: stored
-- The search path that is set for a role in this database, by PostgreSQL's order of precedence.
-- Without a role, the one that is set for all.
SELECT (
    SELECT substr(setting, length('search_path=') + 1)
    FROM pg_db_role_setting s CROSS JOIN unnest(s.setconfig) setting
    WHERE starts_with(setting, 'search_path=')
      AND s.setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
      AND s.setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = %s))
    ORDER BY s.setrole = 0, s.setdatabase = 0
    LIMIT 1)

-- name: would_hide_tables
-- Whether somebody else's table has the name of a view in schema monster, as MonSter's nodes has.
SELECT EXISTS (
    SELECT FROM pg_class theirs JOIN pg_views ours ON ours.viewname = theirs.relname AND ours.schemaname = 'monster'
    WHERE theirs.relnamespace = to_regnamespace('public') AND theirs.relkind IN ('r', 'p', 'f', 'm', 'v')
      AND (theirs.relkind <> 'v' OR pg_get_viewdef(theirs.oid) NOT LIKE '%monster_data.%'))

-- name: choose
SELECT set_config('search_path', %s, true)

-- name: set_for_role
ALTER ROLE {role} IN DATABASE {database} SET search_path FROM CURRENT

-- name: set_for_database
ALTER DATABASE {database} SET search_path FROM CURRENT

-- name: for_an_administrator
ALTER ROLE {role} IN DATABASE {database} SET search_path = monster, public

-- name: public_for_an_administrator
ALTER ROLE {role} IN DATABASE {database} SET search_path = public
