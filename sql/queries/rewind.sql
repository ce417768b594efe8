-- name: slurm_polls_around
SELECT (SELECT max(time) FROM monster_data.polls WHERE cluster_id = %(cluster_id)s AND saw_nodes AND time <= present),
       (SELECT min(time) FROM monster_data.polls WHERE cluster_id = %(cluster_id)s AND saw_nodes AND time > present)
FROM to_timestamp(%(now)s) present

-- name: source_polls_around
SELECT max(time) FILTER (WHERE time <= present), min(time) FILTER (WHERE time > present)
FROM monster_data.source_polls, to_timestamp(%(now)s) present
WHERE cluster_id = %(cluster_id)s AND source = %(source)s AND part = %(part)s

-- name: source_polls
UPDATE monster_data.source_polls SET time = time - make_interval(secs => %(seconds)s)
WHERE cluster_id = %(cluster_id)s AND source = %(source)s AND time > to_timestamp(%(now)s)

-- name: source_mark
UPDATE monster_data.source_marks
SET mark = CASE WHEN mark > to_timestamp(%(now)s) THEN mark - shift ELSE mark END,
    observed = CASE WHEN observed > to_timestamp(%(now)s) THEN observed - shift ELSE observed END,
    rolled = greatest(pruned, timestamptz_smaller(rolled, monster_data.hour(to_timestamp(%(settled)s))))
FROM make_interval(secs => %(seconds)s) shift
WHERE cluster_id = %(cluster_id)s AND source = %(source)s

-- name: series
-- Here and below, rows are deleted and inserted, since an update cannot move a hypertable's row to another chunk.
WITH ahead AS (DELETE FROM {table} WHERE cluster_id = %(cluster_id)s AND time > to_timestamp(%(now)s) RETURNING *)
INSERT INTO {table}
SELECT moved.*
FROM ahead, jsonb_populate_record(
    NULL::{table}, to_jsonb(ahead) || jsonb_build_object('time', time - make_interval(secs => %(seconds)s))) moved
ON CONFLICT DO NOTHING

-- name: intervals
WITH ahead AS (
    DELETE FROM {table}
    WHERE cluster_id = %(cluster_id)s AND greatest(start_time, end_time) > to_timestamp(%(now)s) RETURNING *)
INSERT INTO {table}
SELECT moved.*
FROM ahead, make_interval(secs => %(seconds)s) shift,
     LATERAL (SELECT CASE WHEN start_time > to_timestamp(%(now)s) THEN start_time - shift ELSE start_time END) s (time),
     jsonb_populate_record(NULL::{table}, to_jsonb(ahead) || jsonb_build_object(
         'start_time', s.time, 'end_time', timestamptz_larger(end_time - shift, s.time))) moved

-- name: rollup
DELETE FROM {table} WHERE cluster_id = %(cluster_id)s AND hour > to_timestamp(%(now)s)

-- name: allocations
WITH ahead AS (
    DELETE FROM monster_data.allocations_closed
    WHERE cluster_id = %(cluster_id)s AND end_estimated AND end_time > to_timestamp(%(now)s) RETURNING *)
INSERT INTO monster_data.allocations_closed
SELECT moved.*
FROM ahead, jsonb_populate_record(NULL::monster_data.allocations_closed, to_jsonb(ahead) || jsonb_build_object(
    'end_time', greatest(end_time - make_interval(secs => %(seconds)s), start_time))) moved

-- name: jobs
UPDATE monster_data.jobs
SET end_time = greatest(end_time - make_interval(secs => %(seconds)s), start_time, submit_time)
WHERE cluster_id = %(cluster_id)s AND polled AND estimated AND end_time > to_timestamp(%(now)s)

-- name: listed_jobs
UPDATE monster_data.listed_jobs SET details_time = details_time - make_interval(secs => %(seconds)s)
WHERE cluster_id = %(cluster_id)s AND details_time > to_timestamp(%(now)s)

-- name: cluster
-- Accounting and the rollups go back to before the first poll that has moved.
UPDATE monster_data.clusters c
SET mark = mark - shift, slurm_time = NULL, clock_lead = 0, revision = revision + 1,
    jobs_seen = CASE WHEN jobs_seen > present THEN jobs_seen - shift ELSE jobs_seen END,
    queue_time = CASE WHEN queue_time > present THEN queue_time - shift ELSE queue_time END,
    accounted_until = timestamptz_smaller(accounted_until, settled),
    polls_rolled = greatest(pruned, least(polls_rolled, monster_data.hour(settled))),
    usage_rolled = greatest(pruned, least(usage_rolled, monster_data.hour(settled)))
FROM make_interval(secs => %(seconds)s) shift, to_timestamp(%(now)s) present, to_timestamp(%(settled)s) settled
WHERE cluster_id = %(cluster_id)s
