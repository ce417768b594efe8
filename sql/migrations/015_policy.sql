SET LOCAL search_path = monster_data;

ALTER TABLE jobs ADD comment text, ADD dependency text, ADD required_nodes text, ADD nice integer;

-- Slurm marks a user's default WCKey with a *, which only some sources passed on.
UPDATE jobs SET wckey = nullif(substr(wckey, 2), '') WHERE wckey LIKE '*%';
UPDATE import_undo SET content = content || jsonb_build_object('wckey', nullif(substr(content ->> 'wckey', 2), ''))
WHERE source_table = 'jobs' AND content ->> 'wckey' LIKE '*%';

ALTER TABLE node_configs ADD weight bigint;

ALTER TABLE partitions
    ADD priority_job_factor integer,
    ADD min_nodes integer,
    ADD max_nodes integer,
    ADD max_cpus_per_node integer,
    ADD max_memory_per_cpu_mib integer,
    ADD max_memory_per_node_mib integer,
    ADD allowed_accounts text[],
    ADD denied_accounts text[],
    ADD allowed_qos text[],
    ADD denied_qos text[],
    ADD preempt_mode text,
    ADD grace_seconds integer;

CREATE TEMPORARY TABLE named_period (
    start_time timestamptz NOT NULL,
    end_time timestamptz,
    cluster_id integer NOT NULL,
    end_estimated boolean NOT NULL,
    name text NOT NULL
) ON COMMIT DROP;

-- Three lists of one length. A limit that is not listed is unlimited, and one whose value is NULL is unknown.
CREATE TEMPORARY TABLE limited (limit_names text[], limit_tres text[], limit_values bigint[]) ON COMMIT DROP;

-- The account tree. An account that was deleted before any poll saw it has one interval, which is empty.
CREATE TABLE accounts (LIKE named_period, parent text);
CREATE UNIQUE INDEX ON accounts (cluster_id, name) WHERE end_time IS NULL;

-- The name is ACCOUNT|USER|PARTITION.
CREATE TABLE associations (
    LIKE named_period,
    LIKE limited,
    account text NOT NULL,
    user_name text,
    partition text,
    shares bigint,
    uses_parent_shares boolean NOT NULL,
    priority bigint,
    is_default boolean,
    default_qos text,
    qos text[]
);
CREATE UNIQUE INDEX ON associations (cluster_id, name) WHERE end_time IS NULL;
CREATE INDEX ON associations (account);

CREATE TABLE qos (
    LIKE named_period,
    LIKE limited,
    priority bigint,
    flags text[],
    preempts text[],
    preempt_mode text[],
    preempt_exempt_seconds bigint,
    grace_seconds bigint,
    usage_factor double precision,
    usage_threshold double precision,
    limit_factor double precision
);
CREATE UNIQUE INDEX ON qos (cluster_id, name) WHERE end_time IS NULL;

CREATE TABLE licenses (LIKE named_period, total bigint, remote boolean);
CREATE UNIQUE INDEX ON licenses (cluster_id, name) WHERE end_time IS NULL;

CREATE TABLE scheduler_settings (LIKE named_period, value text);
CREATE UNIQUE INDEX ON scheduler_settings (cluster_id, name) WHERE end_time IS NULL;

-- The fair shares have the tree so far. Only each day's first reading and the very last are read, which is quick
-- however many there are. An account's place holds until a reading shows another, or until the next poll.
INSERT INTO accounts (start_time, end_time, cluster_id, end_estimated, name, parent)
WITH readings AS (
    SELECT DISTINCT c.cluster_id, (
        SELECT min(time) FROM fair_shares
        WHERE cluster_id = c.cluster_id AND time >= day AND time < day + interval '24 hours') AS time
    FROM clusters c,
         LATERAL (SELECT min(time), max(time) FROM fair_shares WHERE cluster_id = c.cluster_id) AS span (first, last),
         LATERAL (SELECT generate_series(first, last, interval '24 hours') UNION SELECT last) AS days (day)
), places AS (
    SELECT r.cluster_id, r.time, f.account, f.parent, row_number() OVER in_order AS number,
           lag(f.parent) OVER in_order AS last_parent
    FROM readings r,
         LATERAL (SELECT DISTINCT ON (account) account, parent FROM fair_shares
                  WHERE cluster_id = r.cluster_id AND time = r.time) f
    WINDOW in_order AS (PARTITION BY r.cluster_id, f.account ORDER BY r.time)
)
SELECT time, lead(time) OVER (PARTITION BY cluster_id, account ORDER BY time), cluster_id, true, account, parent
FROM places WHERE number = 1 OR parent IS DISTINCT FROM last_parent;
