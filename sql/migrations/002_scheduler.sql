-- What sdiag and sshare say. Columns are named as the fields of Diagnostics and FairShare.

SET LOCAL search_path = monster_data;

CREATE TABLE diagnostics (
    time timestamptz NOT NULL,
    slurm_time timestamptz NOT NULL,
    counting_since timestamptz NOT NULL,
    jobs_started bigint NOT NULL,
    threads bigint,
    agent_queue bigint,
    dbd_queue bigint,
    last_cycle_microseconds bigint,
    mean_cycle_microseconds bigint,
    cycles_per_minute bigint,
    last_backfill_microseconds bigint,
    mean_backfill_microseconds bigint,
    mean_backfill_depth bigint,
    backfilled_since_start bigint,
    backfilled_since_reset bigint,
    backfilled_components bigint,
    cluster_id integer NOT NULL
);
CREATE INDEX ON diagnostics (time);

CREATE TABLE fair_shares (
    time timestamptz NOT NULL,
    normalized_shares double precision,
    effective_usage double precision,
    factor double precision,
    cluster_id integer NOT NULL,
    account text NOT NULL,
    parent text
);
CREATE INDEX ON fair_shares (time);
