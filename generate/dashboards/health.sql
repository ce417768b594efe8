-- name: summary
SELECT (SELECT observed_share FROM monster.coverage(:period)) AS "Observed",
       date_part('epoch', :until - max(time) FILTER (WHERE ok)) AS "Since the last good poll",
       CASE WHEN :polls_kept THEN count(*) FILTER (WHERE ok) END AS "Good",
       CASE WHEN :polls_kept THEN count(*) FILTER (WHERE NOT ok) END AS "Failed",
       max(duration_seconds) AS "Slowest"
FROM monster.polls WHERE :poll_chosen

-- name: duration
SELECT $__timeGroupAlias(time, $__interval), avg(duration_seconds) AS "mean", max(duration_seconds) AS "longest"
FROM monster.polls WHERE :poll_chosen AND ok GROUP BY 1
UNION ALL
SELECT $__timeGroup(gap, $__interval) AS time, NULL, NULL FROM :gaps
ORDER BY 1, 2

-- name: trouble
SELECT $__timeGroupAlias(time, $__interval), count(*) FILTER (WHERE NOT ok) AS "failed polls",
       max(rejected) AS "rejected records", max(clamped) AS "clamped values"
FROM monster.polls WHERE :poll_chosen GROUP BY 1
UNION ALL
SELECT $__timeGroup(gap, $__interval) AS time, NULL, NULL, NULL FROM :gaps WHERE error IS NULL
ORDER BY 1, 2

-- name: gaps
SELECT start_time AS "From", end_time AS "Until", hours AS "Length", coalesce(error, 'no poll is stored') AS "Why"
FROM monster.unobserved(:period) ORDER BY 1 DESC LIMIT 500

-- name: errors
SELECT max(time) AS "Last", min(time) AS "First", count(*) AS "Polls", error AS "Error"
FROM monster.polls WHERE :poll_chosen AND NOT ok GROUP BY error ORDER BY 1 DESC LIMIT 100

-- name: rejected
SELECT time AS "First seen", kind AS "Kind", identity AS "Record", reason AS "Reason"
FROM monster.rejected_records WHERE cluster = :cluster AND time <= :until ORDER BY 1 DESC LIMIT 100

-- name: unmapped
SELECT node AS "Node", hostname AS "Hostname", array_to_string(partitions, ', ') AS "Partitions"
FROM monster.nodes WHERE cluster = :cluster AND bmc IS NULL AND :node_chosen ORDER BY 1

-- name: scheduler
SELECT $__timeGroupAlias(time, $__interval), max(last_cycle_microseconds) AS "main",
       max(last_backfill_microseconds) AS "backfill"
FROM monster.scheduler WHERE cluster = :cluster AND $__timeFilter(time) GROUP BY 1
UNION ALL
SELECT $__timeGroup(gap, $__interval) AS time, NULL, NULL FROM :gaps
ORDER BY 1, 2
