-- The energy of each run.

-- What some nodes' runs, or all, have in the hours that are not stored, by job id and submit time.
CREATE OR REPLACE FUNCTION monster_data.unstored_runs(cluster integer, since timestamptz, until timestamptz, of_nodes integer[])
RETURNS jsonb
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off SET work_mem = '64MB' AS $$
    SELECT coalesce(jsonb_object_agg(job_id || ' ' || epoch(submit_time), sums), '{}')
    FROM (SELECT job_id, submit_time, jsonb_build_array(
                     sum(joules), sum(slurm_joules), sum(seconds), max(watts), bool_or(estimated), sum(least(seconds, 3600))) AS sums
          FROM (SELECT job_id, submit_time, sum(joules) AS joules, sum(slurm_joules) AS slurm_joules, sum(seconds) AS seconds,
                       max(watts) AS watts, bool_or(estimated) AS estimated
                FROM (SELECT job_id, submit_time, time, sum(joules) AS joules, sum(joules * from_slurm::integer) AS slurm_joules,
                             sum(seconds) AS seconds, sum(watts) AS watts, bool_or(estimated) AS estimated
                      FROM metered_parts(cluster, since, until, of_nodes) WHERE kind = 'job' GROUP BY 1, 2, 3) slots
                GROUP BY job_id, submit_time, hour(time)) hours
          GROUP BY 1, 2) runs
$$;

-- The nodes on which a run was active, and for how many node-seconds.
CREATE OR REPLACE FUNCTION monster_data.run_extent(
    cluster integer, job bigint, submitted timestamptz, started timestamptz, ended timestamptz, OUT nodes integer[], OUT node_seconds float8)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan AS $$
DECLARE seen timestamptz := (SELECT jobs_seen FROM clusters WHERE cluster_id = cluster);
BEGIN
    SELECT coalesce(array_agg(DISTINCT node_id), '{}'), sum(seconds(start_time, coalesce(end_time, seen))) INTO nodes, node_seconds
    FROM (SELECT * FROM allocations_closed WHERE end_time >= started AND end_time <= coalesce(ended, 'infinity')
          UNION ALL SELECT * FROM allocations_open) a
    WHERE (job_id, cluster_id, submit_time) = (job, cluster, submitted) AND NOT suspended;
END
$$;

-- A view cannot tell whether it is asked for one run or for thousands. So a statement works out its first few runs each from
-- their own nodes, and then all the others at once. Both ways give the same figures.
CREATE OR REPLACE FUNCTION monster_data.is_among_first_runs() RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    statement text := pg_catalog.statement_timestamp() || '/';
    asked text := coalesce(pg_catalog.current_setting('monster.runs_asked', true), '');
BEGIN
    asked := CASE WHEN pg_catalog.starts_with(asked, statement) THEN asked ELSE statement END;
    IF pg_catalog.length(asked) >= pg_catalog.length(statement) + 10 THEN
        RETURN false;
    END IF;
    PERFORM pg_catalog.set_config('monster.runs_asked', asked || '+', true);
    RETURN true;
END
$$;

CREATE OR REPLACE VIEW monster.job_energy AS
SELECT c.cluster, j.job_id, j.submit_time, e.joules / 3.6e6 AS kwh, least(coalesce(e.seconds, 0) / nullif(r.node_seconds, 0), 1) AS coverage,
       CASE WHEN e.joules IS NOT NULL THEN e.estimated OR e.seconds < 0.99 * r.node_seconds OR r.ran < 300 END AS estimated,
       e.slurm_joules / 3.6e6 AS slurm_kwh, monster_data.energy_source(e.joules, e.slurm_joules) AS source,
       e.joules / nullif(least(e.read, r.ran), 0) AS mean_watts,
       greatest(e.peak_watts, e.joules / nullif(least(e.read, r.ran), 0)) AS peak_watts,
       j.energy_joules AS accounted_joules, j.user_name, j.account, j.partition, j.start_time, j.end_time
FROM monster_data.jobs j
JOIN (SELECT p.*, jobs_seen FROM monster_data.energy_progress p JOIN monster_data.clusters USING (cluster_id) OFFSET 0) c USING (cluster_id)
CROSS JOIN LATERAL (
    SELECT coalesce(j.end_time, c.jobs_seen, j.start_time) AS ended, j.job_id || ' ' || monster_data.epoch(j.submit_time) AS run_key) t
CROSS JOIN LATERAL (
    SELECT CASE WHEN j.resize_time IS NULL AND j.suspend_time IS NULL AND coalesce(j.suspended_seconds, 0) = 0 AND j.node_count > 0
                THEN j.node_count * monster_data.seconds(j.start_time, ended)
                ELSE (monster_data.run_extent(j.cluster_id, j.job_id, j.submit_time, j.start_time, j.end_time)).node_seconds END AS node_seconds,
           CASE WHEN j.suspended_seconds IS NULL AND j.suspend_time IS NOT NULL
                THEN j.seconds_before_suspend + CASE WHEN j.state = 'SUSPENDED' THEN 0 ELSE monster_data.seconds(j.suspend_time, ended) END
                ELSE monster_data.seconds(j.start_time, ended) - coalesce(j.suspended_seconds, 0) END AS ran,
           CASE WHEN j.end_time <= c.rolled THEN NULL
                WHEN monster_data.is_among_first_runs() THEN monster_data.unstored_runs(
                    j.cluster_id, greatest(c.rolled, monster_data.hour(j.start_time)), coalesce(j.end_time, 'infinity'),
                    (monster_data.run_extent(j.cluster_id, j.job_id, j.submit_time, j.start_time, j.end_time)).nodes) -> run_key
                ELSE (SELECT jsonb_object_agg(cluster_id, monster_data.unstored_runs(cluster_id, rolled, 'infinity', NULL))
                      FROM monster_data.energy_progress) #> ARRAY[j.cluster_id::text, run_key]
           END AS unstored
    OFFSET 0) r
CROSS JOIN LATERAL (
    SELECT sum(joules) AS joules, sum(slurm_joules) AS slurm_joules, sum(seconds) AS seconds, max(peak_watts) AS peak_watts,
           bool_or(estimated) AS estimated, sum(read) AS read
    -- `seconds` are those of all its nodes together, and `read` those in which any of them can have been read.
    FROM (SELECT joules, slurm_joules, seconds, peak_watts, estimated, least(seconds, 3600) AS read FROM monster_data.hourly_job_energy h
          -- Only the job's id is written so that an index can serve it.
          WHERE h.job_id = j.job_id AND (h.cluster_id, h.submit_time) IS NOT DISTINCT FROM (j.cluster_id, j.submit_time)
            AND (hour < c.rolled) IS TRUE
          UNION ALL
          SELECT (unstored -> 0)::float8, (unstored -> 1)::float8, (unstored -> 2)::float8, (unstored -> 3)::float8,
                 (unstored -> 4)::boolean, (unstored -> 5)::float8) parts) e
WHERE j.start_time IS NOT NULL;

CALL monster_data.describe('job_energy', $$
One row for each run that started, with its share of its nodes' energy so far. Retention deletes it with the run.
kwh: The energy, in kWh. NULL if nothing is known of it, so sort with NULLS LAST.
coverage: The part of the run's node-seconds for which readings and the nodes' jobs are known, from 0 to 1.
estimated: Whether the run shared a node, has coverage under 0.99, ran for under five minutes, has times or sizes that were guessed, or was measured by Slurm's plugin.
slurm_kwh: The part of kwh that came from Slurm's plugin, which may measure only CPUs and memory.
source: bmc, slurm or mixed.
mean_watts: The mean power over all its nodes that have readings, while it ran. Hours without any are left out.
peak_watts: The highest mean of five minutes, over all its nodes.
accounted_joules: The energy that Slurm's own accounting gives, which does not split a shared node.
start_time: When the run started.
end_time: When it ended. NULL while it runs.
$$);

CREATE OR REPLACE FUNCTION monster.job_power(
    of_job bigint, submitted timestamptz DEFAULT NULL, step interval DEFAULT NULL, in_cluster text DEFAULT NULL)
RETURNS TABLE (cluster text, job_id bigint, submit_time timestamptz, "time" timestamptz, watts float8, source text)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = monster_data, pg_temp SET jit = off AS $$
#variable_conflict use_column
DECLARE
    run record;
    slot integer;
    stored_until timestamptz;
BEGIN
    FOR run IN
        SELECT DISTINCT ON (j.cluster_id) j.cluster_id, p.cluster, j.submit_time, j.start_time, j.end_time, ended, rolled, frozen
        FROM jobs j JOIN energy_progress p USING (cluster_id) JOIN clusters c USING (cluster_id),
             coalesce(j.end_time, c.jobs_seen, j.start_time) ended
        WHERE j.job_id = of_job AND j.submit_time = coalesce(submitted, j.submit_time) AND p.cluster = coalesce(in_cluster, p.cluster)
          AND j.start_time IS NOT NULL
        ORDER BY j.cluster_id, j.submit_time DESC
    LOOP
        DECLARE extent record := run_extent(run.cluster_id, of_job, run.submit_time, run.start_time, run.end_time);
        BEGIN
            -- By default there are up to 120 steps, and a run with very many readings has hours, which are stored.
            SELECT coalesce(min(length), 3600) INTO slot FROM unnest('{1,5,10,30,60,120,300,600,900,1800}'::integer[]) length
            WHERE length >= coalesce(date_part('epoch', step), CASE WHEN extent.node_seconds > 2000 * 3600 THEN 3600
                                                                    ELSE greatest(seconds(run.start_time, run.ended) / 120, 10) END);
            stored_until := greatest(CASE WHEN slot = 3600 THEN run.rolled ELSE run.frozen END, hour(run.start_time));
            RETURN QUERY
            SELECT run.cluster, of_job, run.submit_time, greatest(time, run.start_time), watts, energy_source(joules, slurm_joules)
            FROM (SELECT hour AS time, joules, slurm_joules,
                         joules / least(seconds, seconds(greatest(hour, run.start_time), least(hour + interval '1 hour', run.ended))) AS watts
                  FROM hourly_job_energy h
                  WHERE (h.job_id, h.cluster_id, h.submit_time) = (of_job, run.cluster_id, run.submit_time) AND hour < stored_until
                    AND hour < run.ended
                  UNION ALL
                  SELECT time, sum(joules), sum(slurm_joules), sum(joules) / max(seconds)
                  FROM (SELECT time, sum(joules) AS joules, sum(joules * from_slurm::integer) AS slurm_joules, sum(seconds) AS seconds
                        FROM metered_parts(run.cluster_id, stored_until, run.ended, extent.nodes, slot) p
                        WHERE (p.job_id, p.submit_time) = (of_job, run.submit_time) GROUP BY time, node_id) nodes
                  GROUP BY time) steps
            ORDER BY time;
        END;
    END LOOP;
END
$$;

CALL monster_data.describe('job_power', $$
One run's share of its nodes' power over time. A step without readings, or in which it was suspended, has no row.
Where retention has deleted the readings, the steps are hours.
of_job: The raw job id.
submitted: The run's submit_time. NULL is the job's last run.
step: The length of a step. It is rounded up to one that divides an hour, and is an hour at most. NULL chooses one.
time: The start of the step, or of the run.
watts: The mean power in the step, over all its nodes.
source: bmc, slurm or mixed. Slurm's plugin may measure only CPUs and memory.
$$);
