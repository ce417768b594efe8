-- What counts as a user's waste. The command, the report and the dashboards all go by this.

-- Whether the cluster ended a run, and not its owner. Polls see a requeue but not its cause, so none is held against a user.
CREATE OR REPLACE FUNCTION monster_data.is_lost(state text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN state IN ('NODE_FAIL', 'BOOT_FAIL', 'PREEMPTED', 'REQUEUED');

-- Jobs whose names differ only in their numbers are taken to do the same work.
CREATE OR REPLACE FUNCTION monster_data.name_pattern(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(coalesce(name, ''), '[0-9]+', '#', 'g');
