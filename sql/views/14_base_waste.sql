-- What counts as a user's waste. The command, the report and the dashboards all go by this.

-- Whether the cluster ended a run, and not its owner. Polls see a requeue but not its cause, so none is held against a user.
CREATE OR REPLACE FUNCTION monster_data.is_lost(state text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN state IN ('NODE_FAIL', 'BOOT_FAIL', 'PREEMPTED', 'REQUEUED');

CREATE OR REPLACE FUNCTION monster_data.name_pattern(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(coalesce(name, ''), '[0-9]+', '#', 'g');

-- Jobs of one shape whose names differ only in their digits are taken to do the same work.
CREATE OR REPLACE FUNCTION monster_data.job_kind(name text, partition text, nodes integer, cpus integer, gpus integer)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN format('%s|%s|%s|%s|%s', partition, nodes, cpus, coalesce(gpus, 0), monster_data.name_pattern(name));

-- Whether a run passes a filter of accounts, given when sub_accounts has its account below them. All are below root.
CREATE OR REPLACE FUNCTION monster_data.is_in_accounts(accounts text[], during tstzmultirange, moment timestamptz)
RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN accounts IS NULL OR 'root' = ANY(accounts) OR during @> moment;
