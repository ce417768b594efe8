-- name: add_deleted_accounts
-- An account that a poll has seen has its place already.
INSERT INTO monster_data.accounts (cluster_id, start_time, end_time, end_estimated, name, parent)
SELECT %(cluster_id)s, to_timestamp(%(time)s), to_timestamp(%(time)s), true, name, parent
FROM unnest(%(names)s::text[], %(parents)s::text[]) AS deleted (name, parent)
WHERE name NOT IN (SELECT name FROM monster_data.accounts WHERE cluster_id = %(cluster_id)s)
