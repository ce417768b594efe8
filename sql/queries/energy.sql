-- name: reopen
INSERT INTO monster_data.energy_changes
SELECT time - monster_data.reading_reach(%(cluster_id)s, time, time), %(cluster_id)s FROM to_timestamp(%(time)s) time

-- name: add_lock
INSERT INTO monster_data.source_marks (cluster_id, source)
SELECT cluster_id, 'energy' FROM monster_data.clusters WHERE name = %s
ON CONFLICT DO NOTHING

-- name: try_lock
-- No writer takes this row, but `db drop-cluster` waits for it.
SELECT cluster_id FROM monster_data.source_marks m JOIN monster_data.clusters c USING (cluster_id)
WHERE c.name = %s AND m.source = 'energy' FOR UPDATE OF m SKIP LOCKED

-- name: take_changes
-- Leaves one row for those that it sees, and gives that row's address and hour, and the end of the hours that no reading
-- is still to come for. A change that is committed after this has a row of its own, which stays.
WITH taken AS (
    DELETE FROM monster_data.energy_changes WHERE cluster_id = %(cluster_id)s
), kept AS (
    INSERT INTO monster_data.energy_changes
    SELECT rolled, cluster_id FROM monster_data.energy_progress WHERE cluster_id = %(cluster_id)s RETURNING ctid)
SELECT (SELECT ctid::text FROM kept), greatest(rolled, to_timestamp(0)),
       monster_data.hour(last - monster_data.reading_reach(cluster_id, last, last))
FROM monster_data.energy_progress, timestamptz_smaller(last_poll, coalesce(to_timestamp(%(before)s), last_poll)) last
WHERE cluster_id = %(cluster_id)s

-- name: advance
UPDATE monster_data.energy_changes SET since = to_timestamp(%(until)s) WHERE ctid = %(address)s::tid

-- name: first_hour
-- The first hour that has readings, or that is stored although its readings have moved.
SELECT least(monster_data.skip_unmetered(%(cluster_id)s, to_timestamp(%(since)s), to_timestamp(%(until)s)),
             (SELECT min(hour) FROM monster_data.hourly_cluster_energy
              WHERE cluster_id = %(cluster_id)s AND hour >= to_timestamp(%(since)s)))

-- name: readings_per_hour
SELECT (SELECT count(*) FROM monster_data.nodes WHERE cluster_id = %(cluster_id)s) * 3600 / least(60, (
    SELECT interval_seconds FROM monster_data.source_polls
    WHERE (cluster_id, source) = (%(cluster_id)s, 'bmc') AND time >= to_timestamp(%(since)s) ORDER BY time LIMIT 1), (
    SELECT interval_seconds FROM monster_data.polls
    WHERE cluster_id = %(cluster_id)s AND time >= to_timestamp(%(since)s) ORDER BY time LIMIT 1))

-- name: changed_hours
-- Notes what the hours are about to be made from, and gives the first and the end of those for which that is new.
WITH found AS (
    SELECT hour, coalesce(digest, 0) AS digest
    FROM generate_series(to_timestamp(%(since)s), to_timestamp(%(until)s - 1), '1 hour') hour
    LEFT JOIN monster_data.energy_digests(%(cluster_id)s, to_timestamp(%(since)s), to_timestamp(%(until)s)) USING (hour)
), changed AS (
    INSERT INTO monster_data.energy_inputs AS i SELECT hour, digest, %(cluster_id)s FROM found
    ON CONFLICT (cluster_id, hour) DO UPDATE SET digest = excluded.digest WHERE i.digest <> excluded.digest
    RETURNING hour)
SELECT min(hour), max(hour) + interval '1 hour' FROM changed

-- name: distrust_if_changed
-- A write between noting the inputs and reading them leaves the digests in doubt.
DELETE FROM monster_data.energy_inputs
WHERE cluster_id = %(cluster_id)s AND hour >= to_timestamp(%(since)s) AND hour < to_timestamp(%(until)s)
  AND hour >= (SELECT monster_data.hour(min(since)) FROM monster_data.energy_changes
               WHERE cluster_id = %(cluster_id)s AND ctid <> %(address)s::tid)

-- name: idle_digest
SELECT bit_xor(hashtextextended(ROW(monster_data.epoch(hour), node_id, from_slurm, watts)::text, 0))
FROM monster_data.hourly_idle_watts
WHERE cluster_id = %(cluster_id)s AND hour >= to_timestamp(%(since)s) AND hour < to_timestamp(%(until)s)

-- name: forget_later_inputs
-- Later hours may have been split by these hours' idle watts.
DELETE FROM monster_data.energy_inputs
WHERE cluster_id = %(cluster_id)s AND hour >= to_timestamp(%(until)s) AND hour < to_timestamp(%(until)s) + monster_data.idle_memory()

-- name: slot_seconds
-- Polls that are an hour or more apart say nothing of five minutes, so each hour is then one slot.
SELECT CASE WHEN 3600 > ANY(
    SELECT interval_seconds FROM monster_data.polls WHERE cluster_id = %(cluster_id)s AND time >= earliest AND time <= latest
    UNION ALL
    SELECT interval_seconds FROM monster_data.source_polls
    WHERE (cluster_id, source) = (%(cluster_id)s, 'bmc') AND time >= earliest AND time <= latest) THEN 300 ELSE 3600 END
FROM to_timestamp(%(since)s - 3600) earliest, to_timestamp(%(until)s + 3600) latest

-- name: fill
WITH parts AS MATERIALIZED (
    SELECT *, monster_data.hour(time) AS hour, joules * from_slurm::integer AS slurm_joules,
           monster_data.epoch(time) %% 3600 / 300 + 1 AS slot
    FROM monster_data.energy_parts(
        %(cluster_id)s, to_timestamp(%(since)s), to_timestamp(%(until)s), to_timestamp(%(since)s), NULL, %(slot_seconds)s)
), sums AS MATERIALIZED (
    SELECT hour, node_id, kind, partition, account, user_name, sum(joules) AS joules, sum(slurm_joules) AS slurm_joules,
           coalesce(sum(joules) FILTER (WHERE kind = 'job'), 0) AS job_joules,
           coalesce(sum(joules) FILTER (WHERE kind = 'idle'), 0) AS idle_joules,
           coalesce(sum(joules) FILTER (WHERE kind = 'unknown'), 0) AS unknown_joules,
           sum(seconds) FILTER (WHERE kind <> 'job') AS seconds, max(peak_watts) AS peak_watts,
           ARRAY[{slot_sums}]::real[] AS watts
    FROM parts WHERE kind <> 'baseline'
    GROUP BY GROUPING SETS ((hour), (hour, node_id), (hour, kind, partition, account, user_name))
), of_cluster AS (
    INSERT INTO monster_data.hourly_cluster_energy
    SELECT hour, joules, slurm_joules, seconds, %(cluster_id)s, watts FROM sums WHERE node_id IS NULL AND kind IS NULL ORDER BY hour
), of_nodes AS (
    INSERT INTO monster_data.hourly_node_energy
    SELECT hour, job_joules, idle_joules, unknown_joules, slurm_joules, seconds, peak_watts, %(cluster_id)s, node_id, watts
    FROM sums WHERE node_id IS NOT NULL ORDER BY hour
), of_users AS (
    INSERT INTO monster_data.hourly_user_energy
    SELECT hour, joules, slurm_joules, %(cluster_id)s, kind, partition, account, user_name, watts
    FROM sums WHERE kind IS NOT NULL ORDER BY hour
), of_jobs AS (
    INSERT INTO monster_data.hourly_job_energy
    SELECT hour, job_id, submit_time, sum(joules), sum(slurm_joules), sum(seconds), max(watts), %(cluster_id)s, bool_or(estimated)
    FROM (SELECT hour, job_id, submit_time, sum(joules) AS joules, sum(slurm_joules) AS slurm_joules, sum(seconds) AS seconds,
                 sum(watts) AS watts, bool_or(estimated) AS estimated
          FROM parts WHERE kind = 'job' GROUP BY 1, 2, 3, slot) slots
    GROUP BY 1, 2, 3 ORDER BY 1, 2)
INSERT INTO monster_data.hourly_idle_watts
SELECT hour, watts, %(cluster_id)s, node_id, from_slurm FROM parts WHERE kind = 'baseline'

-- name: book
-- How a run is booked does not change its energy, so this is apart from `fill`, which takes far longer.
INSERT INTO monster_data.hourly_booked_energy
SELECT hour, joules, cluster_id, commented, partition, account, user_name, gpu_model, qos, wckey, kind
FROM monster_data.booked_energy(%(cluster_id)s, to_timestamp(%(since)s), to_timestamp(%(until)s), true, false) ORDER BY hour

-- name: slot_sum
sum(watts) FILTER (WHERE slot = {slot} OR %(slot_seconds)s = 3600)

-- name: is_frozen
SELECT coalesce(frozen > to_timestamp(%(since)s), false) FROM monster_data.energy_progress WHERE cluster_id = %(cluster_id)s

-- name: first_unrolled_hour
SELECT monster_data.skip_unmetered(cluster_id, rolled, to_timestamp(%(until)s))
FROM monster_data.energy_progress WHERE cluster_id = %(cluster_id)s

-- name: prune
-- A run that lasts keeps its early hours.
WITH inputs AS (
    DELETE FROM monster_data.energy_inputs WHERE cluster_id = %(cluster_id)s AND hour < to_timestamp(%(until)s)
), idle AS (
    DELETE FROM monster_data.hourly_idle_watts
    WHERE cluster_id = %(cluster_id)s AND hour < to_timestamp(%(until)s) - monster_data.idle_memory())
DELETE FROM monster_data.hourly_job_energy e
WHERE cluster_id = %(cluster_id)s AND hour < to_timestamp(%(until)s) AND NOT EXISTS (
    SELECT FROM monster_data.jobs j WHERE (j.job_id, j.cluster_id, j.submit_time) = (e.job_id, e.cluster_id, e.submit_time) OFFSET 0)
