-- name: cluster
SELECT cluster_id, clock_lead, address FROM monster_data.clusters WHERE name = %s

-- name: lock_mark
-- The update changes nothing, but locks the row.
INSERT INTO monster_data.source_marks AS m (cluster_id, source, part) VALUES (%(cluster_id)s, %(source)s, %(part)s)
ON CONFLICT (cluster_id, source, part) DO UPDATE SET mark = m.mark
RETURNING mark

-- name: was_logged
-- A good poll is wanted wherever no good one is near it. A failed one is not wanted beside any.
SELECT EXISTS (
    SELECT FROM monster_data.source_polls
    WHERE (cluster_id, source, part) = (%(cluster_id)s, %(source)s, %(part)s) AND (error IS NULL OR %(error)s::text IS NOT NULL)
      AND time BETWEEN to_timestamp(%(time)s - %(margin)s) AND to_timestamp(%(time)s + %(margin)s))

-- name: add_poll
-- A good poll replaces a failed one of the same second.
WITH logged AS (
    INSERT INTO monster_data.source_polls (cluster_id, source, part, time, duration_seconds, interval_seconds, error)
    VALUES (%(cluster_id)s, %(source)s, %(part)s, to_timestamp(%(time)s), %(duration_seconds)s, %(interval_seconds)s, %(error)s)
    ON CONFLICT (cluster_id, source, time, part) DO UPDATE
    SET duration_seconds = excluded.duration_seconds, error = excluded.error)
UPDATE monster_data.source_marks
SET mark = greatest(mark, to_timestamp(%(time)s)),
    observed = greatest(observed, CASE WHEN %(observed)s THEN to_timestamp(%(time)s) END)
WHERE (cluster_id, source, part) = (%(cluster_id)s, %(source)s, %(part)s)

-- name: last_observed
SELECT (SELECT observed FROM monster_data.source_marks JOIN monster_data.clusters USING (cluster_id)
        WHERE name = %s AND source = %s AND part = %s)
