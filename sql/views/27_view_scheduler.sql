CREATE OR REPLACE VIEW monster.scheduler AS
SELECT c.name AS cluster, d.time, nullif(d.counting_since, 'epoch') AS counting_since, d.jobs_started,
       d.threads, d.agent_queue, d.dbd_queue,
       d.last_cycle_microseconds, d.mean_cycle_microseconds, d.cycles_per_minute,
       d.last_backfill_microseconds, d.mean_backfill_microseconds, d.mean_backfill_depth,
       d.backfilled_since_start, d.backfilled_since_reset, d.backfilled_components
FROM monster_data.diagnostics d
JOIN monster_data.clusters c USING (cluster_id);

COMMENT ON VIEW monster.scheduler IS 'One row per poll: slurmctld''s own counters, as sdiag prints them.';
COMMENT ON COLUMN monster.scheduler.cluster IS 'The cluster''s name.';
COMMENT ON COLUMN monster.scheduler.time IS 'When the poll began.';
COMMENT ON COLUMN monster.scheduler.counting_since IS 'When the counts and means were reset: midnight UTC, a restart or sdiag -r.';
COMMENT ON COLUMN monster.scheduler.jobs_started IS 'Jobs started since counting_since.';
COMMENT ON COLUMN monster.scheduler.threads IS 'Server threads at work in slurmctld.';
COMMENT ON COLUMN monster.scheduler.agent_queue IS 'Outgoing RPCs that wait to be sent.';
COMMENT ON COLUMN monster.scheduler.dbd_queue IS 'Messages that wait for slurmdbd.';
COMMENT ON COLUMN monster.scheduler.last_cycle_microseconds IS 'The last main scheduling cycle, in microseconds.';
COMMENT ON COLUMN monster.scheduler.mean_cycle_microseconds IS 'The mean main cycle since counting_since, in microseconds.';
COMMENT ON COLUMN monster.scheduler.cycles_per_minute IS 'Main cycles a minute, since counting_since.';
COMMENT ON COLUMN monster.scheduler.last_backfill_microseconds IS 'The last backfill cycle, in microseconds.';
COMMENT ON COLUMN monster.scheduler.mean_backfill_microseconds IS 'The mean backfill cycle since counting_since, in microseconds.';
COMMENT ON COLUMN monster.scheduler.mean_backfill_depth IS 'Jobs examined in the mean backfill cycle since counting_since.';
COMMENT ON COLUMN monster.scheduler.backfilled_since_start IS 'Jobs backfilled since slurmctld started.';
COMMENT ON COLUMN monster.scheduler.backfilled_since_reset IS 'Jobs backfilled since counting_since.';
COMMENT ON COLUMN monster.scheduler.backfilled_components IS 'Components of heterogeneous jobs backfilled since slurmctld started.';

CREATE OR REPLACE VIEW monster.fair_shares AS
SELECT c.name AS cluster, f.time, f.account, f.parent, f.normalized_shares, f.effective_usage, f.factor
FROM monster_data.fair_shares f
JOIN monster_data.clusters c USING (cluster_id);

COMMENT ON VIEW monster.fair_shares IS 'One row per account, every five minutes at most: its line of sshare.';
COMMENT ON COLUMN monster.fair_shares.cluster IS 'The cluster''s name.';
COMMENT ON COLUMN monster.fair_shares.time IS 'When the poll began that asked Slurm or, if the answer took longer than that poll, the next one.';
COMMENT ON COLUMN monster.fair_shares.account IS 'The account''s name.';
COMMENT ON COLUMN monster.fair_shares.parent IS 'The account above it. NULL for root.';
COMMENT ON COLUMN monster.fair_shares.normalized_shares IS 'NormShares, a fraction from 0 to 1: of the parent under Fair Tree, else of the cluster.';
COMMENT ON COLUMN monster.fair_shares.effective_usage IS 'EffectvUsage, a fraction from 0 to 1 of the same whole as normalized_shares.';
COMMENT ON COLUMN monster.fair_shares.factor IS 'FairShare, from 0 (overserved) to 1. NULL under Fair Tree, which ranks only users.';
