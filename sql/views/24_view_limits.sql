-- The rules by which Slurm shares the cluster out.

CREATE OR REPLACE VIEW monster.associations AS
SELECT c.name AS cluster, a.account, a.user_name, a.partition, a.start_time, a.end_time, a.shares, a.uses_parent_shares,
       a.priority, a.is_default, a.default_qos, coalesce(a.qos, '{}') AS qos
FROM monster_data.associations a
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('associations', $$
The intervals of each association, with what it inherits filled in, as sacctmgr shows it. Its limits are in association_limits.
account: The account's name.
user_name: The user. NULL for the account's own association.
partition: The partition that it is for. NULL if it is for all.
shares: Its raw shares. NULL if it uses its parent's.
uses_parent_shares: Whether it has Fairshare=parent.
priority: What PriorityWeightAssoc weighs. NULL if none is set.
is_default: Whether this is the user's default account. NULL without a user.
default_qos: The QOS of a job that names none. NULL if none is set.
qos: The QOS that it may use.
$$);

CREATE OR REPLACE VIEW monster.association_limits AS
SELECT c.name AS cluster, a.account, a.user_name, a.partition, a.start_time, a.end_time, l.name, l.tres, l.value
FROM monster_data.associations a
JOIN monster_data.clusters c USING (cluster_id)
CROSS JOIN unnest(a.limit_names, a.limit_tres, a.limit_values) AS l (name, tres, value);

CALL monster_data.describe('association_limits', $$
One row per limit and interval of an association. What has no row is unlimited. A Grp limit also binds everything below its account.
account: The account's name.
user_name: The user. NULL for the account's own association.
partition: The partition that it is for. NULL if it is for all.
name: The limit's name in sacctmgr, such as GrpTRES or MaxJobs.
tres: The resource that it is of, such as cpu or gres/gpu. NULL for other limits.
value: The limit, with memory in MiB and time in minutes. NULL if slurmrestd does not say whether there is one.
$$);

CREATE OR REPLACE VIEW monster.qos AS
SELECT c.name AS cluster, q.name AS qos, q.start_time, q.end_time, q.priority, coalesce(q.flags, '{}') AS flags,
       coalesce(q.preempts, '{}') AS preempts, coalesce(q.preempt_mode, '{}') AS preempt_mode,
       q.preempt_exempt_seconds, q.grace_seconds, q.usage_factor, q.usage_threshold, q.limit_factor
FROM monster_data.qos q
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('qos', $$
The intervals of each QOS's definition. Its limits are in qos_limits.
qos: Its name.
priority: What PriorityWeightQOS weighs.
flags: Its flags as slurmrestd spells them, such as DENY_LIMIT.
preempts: The QOS whose jobs it may preempt.
preempt_mode: How its own jobs are preempted, such as REQUEUE. Empty if the cluster's mode holds.
preempt_exempt_seconds: Seconds for which its jobs run before they can be preempted. NULL if the cluster's setting holds.
grace_seconds: Seconds for which its jobs run on once they are preempted.
usage_factor: What its jobs' usage is multiplied by, for fair share and limits.
usage_threshold: The share of usage from which an association's jobs may not start. NULL if none is set.
limit_factor: What an association's limits on resources are multiplied by. NULL if none is set.
$$);

CREATE OR REPLACE VIEW monster.qos_limits AS
SELECT c.name AS cluster, q.name AS qos, q.start_time, q.end_time, l.name, l.tres, l.value
FROM monster_data.qos q
JOIN monster_data.clusters c USING (cluster_id)
CROSS JOIN unnest(q.limit_names, q.limit_tres, q.limit_values) AS l (name, tres, value);

CALL monster_data.describe('qos_limits', $$
One row per limit and interval of a QOS. What has no row is unlimited.
qos: The QOS's name.
name: The limit's name in sacctmgr, such as MaxTRESPerUser or MaxWall.
tres: The resource that it is of, such as cpu or gres/gpu. NULL for other limits.
value: The limit, with memory in MiB and time in minutes. NULL if slurmrestd does not say whether there is one.
$$);

CREATE OR REPLACE VIEW monster.licenses AS
SELECT c.name AS cluster, l.name AS license, l.start_time, l.end_time, l.total, l.remote
FROM monster_data.licenses l
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('licenses', $$
The intervals of how many the cluster had of each licence.
license: Its name, as jobs ask for it.
total: Number of them.
remote: Whether slurmdbd shares it out among clusters.
$$);

CREATE OR REPLACE VIEW monster.scheduler_settings AS
SELECT c.name AS cluster, s.name, s.value, s.start_time, s.end_time
FROM monster_data.scheduler_settings s
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('scheduler_settings', $$
The intervals of each setting of slurm.conf that bears on when a job starts. slurmrestd gives them from Slurm 26.05.
name: The setting's name, such as PriorityWeightAge.
value: Its value, with commas in a list. NULL if it is not set.
$$);
