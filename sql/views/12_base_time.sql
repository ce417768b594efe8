-- Arithmetic on times, periods and steps.

-- The seconds between two times. Never negative, and NULL if either time is.
CREATE OR REPLACE FUNCTION monster_data.seconds(since timestamptz, until timestamptz) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN until < since THEN 0 ELSE date_part('epoch', until - since) END;

CREATE OR REPLACE FUNCTION monster_data.hour(moment timestamptz) RETURNS timestamptz
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN date_bin('1 hour', moment, timestamptz '2000-01-01 00:00Z');

-- Where retention has left only whole hours, a period's edge moves back to one. Adjacent periods still add up.
CREATE OR REPLACE FUNCTION monster_data.period_edge(moment timestamptz, pruned timestamptz) RETURNS timestamptz
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN moment < pruned THEN monster_data.hour(moment) ELSE moment END;

-- The frozen hours whose runs were deleted without a trace, so that no load may change them.
CREATE OR REPLACE FUNCTION monster_data.sealed_hours(pruned timestamptz, sealed_from timestamptz, sealed_until timestamptz)
RETURNS tstzrange
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN coalesce(sealed_from, '-infinity') < coalesce(sealed_until, pruned)
            THEN tstzrange(sealed_from, coalesce(sealed_until, pruned)) ELSE 'empty' END;

-- A step, rounded up to whole hours.
CREATE OR REPLACE FUNCTION monster_data.whole_hours(step interval) RETURNS interval
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN float8larger(ceil(date_part('epoch', step) / 3600), 1) * interval '1 hour';

CREATE OR REPLACE FUNCTION monster_data.check_period(since timestamptz, until timestamptz) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF (since <= until) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            'there is no period from %L to %L: give its start, and then its end', since, until);
    END IF;
END
$$;

-- Warns if a period begins before `kept_from`, from which on the detail is still there.
CREATE OR REPLACE FUNCTION monster_data.warn_if_pruned(cluster text, since timestamptz, kept_from timestamptz) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF since < kept_from THEN
        RAISE WARNING 'retention has deleted the detail of % before %, so this leaves that time out', cluster, kept_from;
    END IF;
END
$$;

-- The same for every cluster, as a condition that always holds.
CREATE OR REPLACE FUNCTION monster_data.warn_if_any_pruned(since timestamptz) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = monster_data, pg_temp AS $$
    SELECT warn_if_pruned(name, since, pruned) FROM clusters;
    SELECT true
$$;

-- The start of the step that holds a moment. Steps of a week begin on Monday.
CREATE OR REPLACE FUNCTION monster_data.step_of(moment timestamptz, step interval) RETURNS timestamptz
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN date_bin(step, moment, timestamptz '2000-01-03 00:00Z');

-- The seconds that a period has in each step.
CREATE OR REPLACE FUNCTION monster_data.by_step(since timestamptz, until timestamptz, step interval)
RETURNS TABLE (start_time timestamptz, seconds double precision)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT start_time, date_part('epoch', least(until, start_time + step) - greatest(since, start_time))
    FROM generate_series(monster_data.step_of(since, step), until - interval '1 microsecond', step) start_time
    WHERE until > since
$$;

CREATE OR REPLACE FUNCTION monster_data.by_hour(since timestamptz, until timestamptz)
RETURNS TABLE (hour timestamptz, seconds double precision)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM monster_data.by_step(since, until, interval '1 hour')
$$;

CREATE OR REPLACE FUNCTION monster_data.hours_in(spans tstzmultirange) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT coalesce(sum(monster_data.seconds(lower(span), upper(span))), 0) / 3600 FROM unnest(spans) span);

-- The observed hours of an interval. Most lie clear of any gap, which is quick to tell.
CREATE OR REPLACE FUNCTION monster_data.observed_hours(observed tstzmultirange, since timestamptz, until timestamptz)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN until <= since THEN 0
            WHEN observed @> tstzrange(since, until) THEN monster_data.seconds(since, until) / 3600
            ELSE monster_data.hours_in(observed * multirange(tstzrange(since, until))) END;
