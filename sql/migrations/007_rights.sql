SET LOCAL search_path = monster_data;

-- The roles of `monster db reader`, which are granted the views that a later release adds.
CREATE TABLE readers (role_name text PRIMARY KEY);

-- Release 0.1 gave its readers default privileges, which open any view that is made in the schema.
DO $$
DECLARE
    given record;
BEGIN
    FOR given IN
        SELECT d.defaclrole::regrole AS creator, r.rolname AS reader
        FROM pg_default_acl d CROSS JOIN aclexplode(d.defaclacl) a JOIN pg_roles r ON r.oid = a.grantee
        WHERE d.defaclnamespace = 'monster'::regnamespace AND d.defaclobjtype = 'r' AND a.privilege_type = 'SELECT'
    LOOP
        INSERT INTO readers VALUES (given.reader) ON CONFLICT DO NOTHING;
        -- Those of another role apply only to what that role makes, and only it can revoke them.
        IF pg_has_role(given.creator, 'USAGE') THEN
            EXECUTE format('ALTER DEFAULT PRIVILEGES FOR ROLE %s IN SCHEMA monster REVOKE SELECT ON TABLES FROM %I',
                           given.creator, given.reader);
        END IF;
    END LOOP;
END
$$;

-- The views, functions and triggers that monster made, as pg_identify_object names them. All others are users'.
-- The table's comment lists the digests of the views that were applied, since a reader can read no table here.
CREATE TABLE view_objects (
    identity text PRIMARY KEY,
    -- For an earlier form that is kept for a user's object: the name of the view or function that it reads.
    stands_in_for text
);
