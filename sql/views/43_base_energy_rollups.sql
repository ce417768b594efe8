-- Which hours of energy are stored and right, what makes them wrong, and how a period is read around them.

-- The hours before `frozen` have lost detail to retention, and stay as they are. Those before `rolled` are right.
CREATE OR REPLACE VIEW monster_data.energy_progress AS
SELECT cluster_id, name AS cluster, frozen,
       greatest(frozen, '-infinity', (SELECT monster_data.hour(min(since)) FROM monster_data.energy_changes e
                                      WHERE e.cluster_id = c.cluster_id)) AS rolled,
       greatest(mark, last_bmc_poll) AS last_poll
FROM monster_data.clusters c, LATERAL (
    SELECT greatest(c.pruned, max(m.pruned)) AS frozen, max(m.mark) AS last_bmc_poll
    FROM monster_data.source_marks m WHERE (m.cluster_id, m.source) = (c.cluster_id, 'bmc')) bmc;

-- Every writer of polls and runs moves its cluster's marks back to what it changed, so this hears of them all.
CREATE OR REPLACE FUNCTION monster_data.reopen_energy() RETURNS trigger
LANGUAGE plpgsql SET search_path = monster_data, pg_temp AS $$
DECLARE since timestamptz;
BEGIN
    CASE TG_ARGV[0]
    WHEN 'polls' THEN
        since := CASE WHEN NEW.mark > OLD.mark AND NEW.polls_rolled >= hour(OLD.mark) THEN OLD.mark
                      ELSE least(OLD.mark, NEW.polls_rolled) END;
        -- The first poll also tells the size of the nodes before it.
        since := CASE WHEN OLD.mark IS NULL THEN '-infinity' ELSE since - reading_reach(NEW.cluster_id, since, since) END;
    WHEN 'runs' THEN
        since := NEW.usage_rolled;
    WHEN 'accounting' THEN
        since := coalesce(OLD.accounted_until, (SELECT min(time) FROM polls WHERE cluster_id = NEW.cluster_id));
        since := CASE WHEN since < NEW.accounted_until THEN lower(
            multirange(tstzrange(since, NEW.accounted_until)) - observed(NEW.cluster_id, since, NEW.accounted_until, true)) END;
    WHEN 'readable' THEN
        -- A cluster that is being dropped gets no new row.
        INSERT INTO energy_changes SELECT OLD.start_time, cluster_id FROM energy_changes WHERE cluster_id = OLD.cluster_id LIMIT 1;
    WHEN 'backfill' THEN
        since := NEW.backfilled_from;
        NEW.backfilled := coalesce(OLD.backfilled, '{}') + multirange(tstzrange(since, NEW.backfilled_until));
    WHEN 'import' THEN
        -- Before its first end, a file has only the runs that lasted long enough. It may have changed whom they were for.
        SELECT least(min(start_time), min(end_time)), tstzrange(min(end_time), max(end_time)) INTO since, NEW.period
        FROM jobs WHERE (cluster_id, import_id) = (NEW.cluster_id, NEW.import_id) HAVING count(end_time) > 0;
    END CASE;
    INSERT INTO energy_changes SELECT since, NEW.cluster_id WHERE since IS NOT NULL;
    RETURN NEW;
END
$$;

CREATE OR REPLACE TRIGGER reopen_energy_for_polls BEFORE UPDATE OF mark ON monster_data.clusters
FOR EACH ROW WHEN (NEW.mark IS NOT NULL) EXECUTE FUNCTION monster_data.reopen_energy('polls');

-- Neither rolling usage up nor a poll without jobs changes a run.
CREATE OR REPLACE TRIGGER reopen_energy_for_runs BEFORE UPDATE OF usage_rolled ON monster_data.clusters
FOR EACH ROW WHEN ((NEW.usage_rolled > OLD.usage_rolled
                    OR (NEW.mark > OLD.mark AND NEW.jobs_seen = OLD.jobs_seen AND NEW.usage_rolled = OLD.usage_rolled)) IS NOT TRUE)
EXECUTE FUNCTION monster_data.reopen_energy('runs');

CREATE OR REPLACE TRIGGER reopen_energy_for_accounting BEFORE UPDATE OF accounted_until ON monster_data.clusters
FOR EACH ROW EXECUTE FUNCTION monster_data.reopen_energy('accounting');

CREATE OR REPLACE TRIGGER reopen_energy_for_readable_period AFTER DELETE ON monster_data.unreadable_periods
FOR EACH ROW EXECUTE FUNCTION monster_data.reopen_energy('readable');

CREATE OR REPLACE TRIGGER reopen_energy_for_backfill BEFORE UPDATE OF backfilled_until ON monster_data.clusters
FOR EACH ROW WHEN (NEW.backfilled_from < NEW.backfilled_until) EXECUTE FUNCTION monster_data.reopen_energy('backfill');

CREATE OR REPLACE TRIGGER reopen_energy_for_import BEFORE UPDATE OF added ON monster_data.imports
FOR EACH ROW EXECUTE FUNCTION monster_data.reopen_energy('import');

-- The first hour of a period that readings can bear on.
CREATE OR REPLACE FUNCTION monster_data.first_metered_hour(cluster integer, since timestamptz, until timestamptz)
RETURNS timestamptz
LANGUAGE sql STABLE SET search_path = monster_data, pg_temp AS $$
    SELECT timestamptz_larger(hour(since), hour(first_reading(
        cluster, since - reading_reach(cluster, since, since), until)))
$$;

-- The same within two weeks of polls, or else the end of that search, so that one transaction never reads years.
CREATE OR REPLACE FUNCTION monster_data.skip_unmetered(cluster integer, since timestamptz, until timestamptz) RETURNS timestamptz
LANGUAGE sql STABLE SET search_path = monster_data, pg_temp AS $$
    SELECT least(first_metered_hour(cluster, since, search_end), search_end)
    FROM least(until, interval '336 hours' + hour(least(
        (SELECT min(time) FROM polls WHERE cluster_id = cluster AND time >= since),
        (SELECT min(time) FROM source_polls WHERE (cluster_id, source) = (cluster, 'bmc') AND time >= since)))) search_end
$$;

-- The clusters asked for, each with the period and the whole hours of it that are stored and right.
-- An endless period becomes the time from the first reading's hour to the last poll.
CREATE OR REPLACE FUNCTION monster_data.energy_periods(period_start timestamptz, period_end timestamptz, in_cluster text)
RETURNS TABLE (
    cluster_id integer, cluster text, since timestamptz, until timestamptz, stored_from timestamptz, stored_until timestamptz,
    rolled timestamptz, last_poll timestamptz)
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = monster_data, pg_temp AS $$
DECLARE frozen timestamptz;
BEGIN
    PERFORM check_period(period_start, period_end);
    FOR cluster_id, cluster, frozen, rolled, last_poll IN
        SELECT p.cluster_id, p.cluster, p.frozen, p.rolled, p.last_poll FROM energy_progress p
        WHERE p.cluster = coalesce(in_cluster, p.cluster) AND p.last_poll IS NOT NULL ORDER BY 1
    LOOP
        until := CASE WHEN isfinite(period_end) THEN period_end
                      ELSE greatest(last_poll, CASE WHEN isfinite(period_start) THEN period_start END) END;
        since := CASE WHEN isfinite(period_start) THEN period_start ELSE least(until, coalesce(
            (SELECT min(hour) FROM hourly_cluster_energy h WHERE h.cluster_id = energy_periods.cluster_id AND hour < rolled),
            first_metered_hour(cluster_id, rolled, until))) END;
        since := period_edge(date_trunc('second', since), frozen);
        until := period_edge(date_trunc('second', until), frozen);
        stored_from := least(next_hour(since), until);
        stored_until := greatest(stored_from, least(hour(until), rolled));
        IF stored_from = stored_until THEN
            stored_from := since;
            stored_until := since;
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;

-- The energy of a period from the detail, for which no time is spent on hours that cannot have readings.
CREATE OR REPLACE FUNCTION monster_data.metered_parts(
    cluster integer, since timestamptz, until timestamptz, of_nodes integer[] DEFAULT NULL, slot_seconds integer DEFAULT 300)
RETURNS SETOF monster_data.energy_part
LANGUAGE plpgsql STABLE ROWS 10000 SET search_path = monster_data, pg_temp SET work_mem = '128MB' AS $$
DECLARE
    progress energy_progress := (SELECT p FROM energy_progress p WHERE p.cluster_id = metered_parts.cluster);
    first timestamptz;
BEGIN
    until := least(until, progress.last_poll + interval '1 hour');
    IF since < until AND progress.last_poll IS NOT NULL THEN
        first := first_metered_hour(cluster, greatest(least(progress.rolled, since), since - idle_memory()), next_hour(until));
    END IF;
    IF first IS NOT NULL THEN
        RETURN QUERY SELECT * FROM energy_parts(cluster, greatest(since, first), until, first, of_nodes, slot_seconds) WHERE kind <> 'baseline';
    END IF;
END
$$;

-- What a period has around its stored hours.
CREATE OR REPLACE FUNCTION monster_data.unstored_parts(
    cluster integer, since timestamptz, until timestamptz, stored_from timestamptz, stored_until timestamptz)
RETURNS SETOF monster_data.energy_part
LANGUAGE sql STABLE AS $$
    SELECT * FROM monster_data.metered_parts(cluster, since, stored_from)
    UNION ALL
    SELECT * FROM monster_data.metered_parts(cluster, stored_until, until)
$$;

-- A part's watts at their place among the twelve slots of its hour.
CREATE OR REPLACE FUNCTION monster_data.in_slot(moment timestamptz, watts float8) RETURNS real[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN array_fill(watts::real, ARRAY[1], ARRAY[(monster_data.epoch(moment) % 3600 / 300 + 1)::integer]);

-- A hash, for each hour of a period, of all that its energy depends on, besides earlier hours' idle watts.
-- Readings and polls are only ever added, so it is enough to count them.
CREATE OR REPLACE FUNCTION monster_data.energy_digests(cluster integer, since timestamptz, until timestamptz)
RETURNS TABLE (hour timestamptz, digest bigint)
LANGUAGE plpgsql STABLE SET search_path = monster_data, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off
SET work_mem = '64MB' AS $$
#variable_conflict use_column
DECLARE
    reach interval := reading_reach(cluster, since, until);
    earliest timestamptz := since - reach;
    latest timestamptz := until + reach;
    known int8multirange := jobs_known(cluster, since, until);
BEGIN
    RETURN QUERY
    WITH facts (spans, fact) AS (
        SELECT multirange(int8range(epoch(time - reach), epoch(time + reach), '[]')), ROW(source, epoch(time), readings)::text
        FROM (SELECT 'bmc' AS source, time, count(*) AS readings FROM bmc_samples
              WHERE cluster_id = cluster AND time >= earliest AND time <= latest GROUP BY time
              UNION ALL
              SELECT 'slurm', time, 1 FROM polls WHERE cluster_id = cluster AND saw_nodes AND time >= earliest AND time <= latest) r
        UNION ALL
        SELECT multirange(int8range(t0, t1)),
               ROW(node_id, job_id, epoch(submit_time), partition, account, user_name, share, exclusive, accounted, estimated)::text
        FROM node_shares(cluster, since, until, NULL)
        UNION ALL
        SELECT spans, node_id::text FROM nodes_listed(cluster, since, until, NULL)
        UNION ALL
        SELECT spans, 'off ' || node_id FROM nodes_off(cluster, since, until, NULL)
        UNION ALL
        SELECT known, 'known'
    )
    SELECT to_timestamp(start), bit_xor(hashtextextended(concat(spans * multirange(int8range(start, start + 3600)), fact), 0))
    FROM (SELECT *, 3600 * generate_series(greatest(lower(spans), epoch(since)) / 3600, (least(upper(spans), epoch(until)) - 1) / 3600) AS start
          FROM facts WHERE NOT isempty(spans)) f
    WHERE spans && int8range(start, start + 3600)
    GROUP BY start;
END
$$;

-- Which source some energy came from.
CREATE OR REPLACE FUNCTION monster_data.energy_source(whole float8, from_slurm float8) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN from_slurm = 0 THEN 'bmc' WHEN from_slurm >= whole * (1 - 1e-9::float8) THEN 'slurm'
            WHEN from_slurm > 0 THEN 'mixed' END;
