-- Reads one stored poll back.

-- name: poll_until
SELECT time, interval_seconds, saw_jobs, api_version, slurm_version, error, rejected
FROM monster.polls WHERE cluster = %(cluster)s AND saw_nodes AND time <= %(time)s ORDER BY time DESC LIMIT 1

-- name: poll_after
SELECT time, interval_seconds, saw_jobs, api_version, slurm_version, error, rejected
FROM monster.polls WHERE cluster = %(cluster)s AND saw_nodes AND time > %(time)s ORDER BY time LIMIT 1

-- name: in_force
-- The intervals of a view that hold at a time.
-- Two branches, since with OR the server would not pass over the chunks that ended earlier.
SELECT {columns} FROM {view} WHERE cluster = %(cluster)s AND start_time <= %(time)s AND end_time IS NULL
UNION ALL
SELECT {columns} FROM {view} WHERE cluster = %(cluster)s AND start_time <= %(time)s AND end_time > %(time)s

-- name: of_poll
SELECT {columns} FROM {view} WHERE cluster = %(cluster)s AND time = %(time)s

-- name: samples
SELECT node, round(cpu_load * 100)::integer AS cpu_load_x100, memory_used_mib, power_watts
FROM monster.node_samples WHERE cluster = %(cluster)s AND time = %(time)s
