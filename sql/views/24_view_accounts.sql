-- The account tree.

CREATE OR REPLACE VIEW monster.accounts AS
SELECT c.name AS cluster, a.name AS account, a.parent, a.start_time, a.end_time
FROM monster_data.accounts a
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('accounts', $$
The intervals of each account's place in the tree. One that was deleted before any poll saw it ends as it begins.
account: The account's name.
parent: The account above it. NULL for root.
$$);

-- Each account's parent over all time. A place holds until the next one begins, and the first reaches back for ever.
CREATE OR REPLACE FUNCTION monster_data.account_places(cluster integer)
RETURNS TABLE (account text, parent text, period tstzrange)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT name, parent, tstzrange(CASE WHEN row_number() OVER later = 1 THEN '-infinity' ELSE start_time END,
                                   coalesce(lead(start_time) OVER later, 'infinity'))
    FROM monster_data.accounts WHERE cluster_id = cluster
    WINDOW later AS (PARTITION BY name ORDER BY start_time, end_time)
    UNION ALL
    -- Those that are known only as another's parent.
    SELECT name, NULL, tstzrange('-infinity', 'infinity')
    FROM (SELECT parent FROM monster_data.accounts WHERE cluster_id = cluster AND parent IS NOT NULL
          EXCEPT SELECT name FROM monster_data.accounts WHERE cluster_id = cluster) AS unlisted (name)
$$;

-- The path from root down to each account, for each stretch of time in which it held. An account's periods cover all
-- time without overlap. Where the way up ends short of root, at an unknown parent or in a cycle, root comes next.
CREATE OR REPLACE FUNCTION monster_data.account_paths(cluster integer)
RETURNS TABLE (account text, path text[], period tstzrange)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH RECURSIVE places AS MATERIALIZED (
        SELECT * FROM monster_data.account_places(cluster) WHERE NOT isempty(period)
    ), climbed AS (
        SELECT account, ARRAY[account] AS path, parent, period FROM places
        UNION ALL
        SELECT c.account, p.account || c.path, p.parent, c.period * p.period
        FROM climbed c JOIN places p ON p.account = c.parent AND p.period && c.period
        WHERE c.parent <> ALL(c.path)
    )
    SELECT account, CASE WHEN path[1] = 'root' THEN path ELSE 'root'::text || path END, unnest(range_agg(period))
    FROM climbed WHERE parent IS NULL OR parent = ANY(path)
    GROUP BY 1, 2
$$;
