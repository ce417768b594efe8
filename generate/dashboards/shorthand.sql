-- In the other files, :NAME stands for the block of that name.

-- name: since
$__timeFrom()::timestamptz
-- name: until
$__timeTo()::timestamptz
-- name: step
'$__interval'
-- name: cluster
${cluster:sqlstring}
-- name: period
:since, :until, :cluster
-- name: end
least(:until, greatest(:since, now()))
-- name: last_day
greatest(:since, :end - interval '24 hours'), :until, :cluster
-- name: node
${node:sqlstring}
-- name: job
substring(${job:sqlstring} FROM '^ *([0-9]{1,18}) *$')::bigint
-- name: partitions
monster.chosen(ARRAY[${partition:sqlstring}]::text[])
-- name: partition
(:partitions)[1]

-- name: job_chosen
(:partitions IS NULL OR string_to_array(partition, ',') && :partitions)
-- name: node_chosen
(:partitions IS NULL OR partitions && :partitions)
-- name: named_node_chosen
(:partitions IS NULL OR node IN (SELECT node FROM monster.nodes WHERE cluster = :cluster AND partitions && :partitions))
-- name: user_chosen
(${user:sqlstring} = '' OR user_name = ${user:sqlstring})
-- name: poll_chosen
(cluster = :cluster OR cluster IS NULL) AND $__timeFilter(time)
-- name: has_bmcs
EXISTS (SELECT FROM monster.bmc_states WHERE cluster = :cluster)
-- name: polls_kept
NOT EXISTS (SELECT FROM monster.retention(:cluster) WHERE :since < detail_from)

-- name: classes
sum(allocated) AS allocated, sum(unallocatable) AS unallocatable, sum(idle) AS idle, sum(reserved) AS reserved,
       sum(maintenance) AS maintenance, sum(powered_down) AS powered_down, sum(down) AS down

-- name: run
name AS "Name", partition AS "Partition", state AS "State", exit_code AS "Exit code",
       start_time AS "From", end_time AS "Until", cpus AS "CPUs", memory_mib AS "Memory", gpus AS "GPUs",
       cpu_efficiency AS "CPU efficiency", memory_efficiency AS "Memory efficiency"

-- name: job_series
(
    SELECT greatest(min(start_time), :since) AS since, least(max(coalesce(end_time, :until)), :until) AS until,
           (array_agg(DISTINCT node))[1:32] AS nodes
    FROM monster.allocations
    WHERE cluster = :cluster AND job_id = :job AND start_time < :until AND coalesce(end_time, 'infinity') > :since
) job, monster.node_series(since, until, :cluster, :step, nodes)

-- name: gaps
(
    SELECT start_time + :step AS gap, error FROM monster.unobserved(:period) WHERE end_time - start_time >= 2 * interval :step
) gaps

-- name: missing_steps
(
    SELECT time + :step AS gap FROM (SELECT time, lead(time) OVER (ORDER BY time) AS next FROM steps) s WHERE next > time + :step
) gaps

-- name: event
time AS "Time", severity AS "Severity", message AS "Message"

-- name: event_jobs
job_ids[1]::text AS "Job", coalesce(array_to_string(job_ids[2:], ' '), 'unknown') AS "Other jobs"
