-- What sdiag and sshare say.

CREATE OR REPLACE VIEW monster.scheduler AS
SELECT c.name AS cluster, d.time, nullif(d.counting_since, 'epoch') AS counting_since, d.jobs_started,
       d.threads, d.agent_queue, d.dbd_queue,
       d.last_cycle_microseconds, d.mean_cycle_microseconds, d.cycles_per_minute,
       d.last_backfill_microseconds, d.mean_backfill_microseconds, d.mean_backfill_depth,
       d.backfilled_since_start, d.backfilled_since_reset, d.backfilled_components
FROM monster_data.diagnostics d
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('scheduler', $$
One row per poll: slurmctld's own counters, as sdiag prints them.
time: When the poll began.
counting_since: When the counts and means were reset: midnight UTC, a restart or sdiag -r.
jobs_started: Jobs started since counting_since.
threads: Server threads at work in slurmctld.
agent_queue: Outgoing RPCs that wait to be sent.
dbd_queue: Messages that wait for slurmdbd.
last_cycle_microseconds: The last main scheduling cycle, in microseconds.
mean_cycle_microseconds: The mean main cycle since counting_since, in microseconds.
cycles_per_minute: Main cycles a minute, since counting_since.
last_backfill_microseconds: The last backfill cycle, in microseconds.
mean_backfill_microseconds: The mean backfill cycle since counting_since, in microseconds.
mean_backfill_depth: Jobs examined in the mean backfill cycle since counting_since.
backfilled_since_start: Jobs backfilled since slurmctld started.
backfilled_since_reset: Jobs backfilled since counting_since.
backfilled_components: Components of heterogeneous jobs backfilled since slurmctld started.
$$);

CREATE OR REPLACE VIEW monster.fair_shares AS
SELECT c.name AS cluster, f.time, f.account, f.parent, f.normalized_shares, f.effective_usage, f.factor
FROM monster_data.fair_shares f
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('fair_shares', $$
One row per account, every five minutes at most: its line of sshare.
time: When the poll began that asked Slurm or, if the answer took longer than that poll, the next one.
account: The account's name.
parent: The account above it. NULL for root.
normalized_shares: NormShares, a fraction from 0 to 1: of the parent under Fair Tree, else of the cluster.
effective_usage: EffectvUsage, a fraction from 0 to 1 of the same whole as normalized_shares.
factor: FairShare, from 0 (overserved) to 1. NULL under Fair Tree, which ranks only users. Before Slurm 25.11 it is worked out for FairShareDampeningFactor=1.
$$);
