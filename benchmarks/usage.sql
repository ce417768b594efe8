-- name: add_policy
-- The 40 accounts of energy.sql are in 5 departments, and five reservations stand.
INSERT INTO monster_data.accounts (cluster_id, end_estimated, start_time, name, parent)
SELECT 1, false, mark - interval '40 days', tree.name, parent
FROM monster_data.clusters,
     (SELECT 'a' || n, 'd' || mod(n, 5) FROM generate_series(0, 39) n
      UNION ALL SELECT 'd' || n, 'root' FROM generate_series(0, 4) n UNION ALL SELECT 'root', NULL) tree (name, parent);
INSERT INTO monster_data.reservations (cluster_id, end_estimated, start_time, reserved_from, reserved_until, name, nodes, accounts, tres)
SELECT 1, false, mark - interval '40 days', mark - interval '40 days', mark + interval '1 day', 'r' || n, ARRAY['n' || n], 'a1,a' || n + 1, 'cpu=64'
FROM monster_data.clusters, generate_series(1, 5) n;
UPDATE monster_data.clusters SET backfilled = multirange(tstzrange(mark - interval '40 days', mark));
ANALYZE monster_data.accounts, monster_data.reservations

-- name: move_account
-- Within an hour of the last day, which has its detail.
WITH left_parent AS (
    UPDATE monster_data.accounts SET end_time = (SELECT mark - interval '12 hours' FROM monster_data.clusters) WHERE name = 'a0' RETURNING *)
INSERT INTO monster_data.accounts (cluster_id, end_estimated, start_time, name, parent)
SELECT 1, false, end_time, name, 'd1' FROM left_parent

-- name: charges
SELECT * FROM charges(%(since)s, %(until)s, '{tree,user}', price_list => %(prices)s, with_kwh => %(with_kwh)s)

-- name: hours
SELECT account, user_name, sum(cpu_hours) FROM usage_hours(%(since)s, %(until)s) GROUP BY 1, 2
