-- Runs, and what they held and waited for.

CREATE OR REPLACE VIEW monster.jobs AS
SELECT c.name AS cluster, j.job_id, j.submit_time, j.array_job_id, j.array_task_id, j.name, j.state,
       j.user_name, j.account, j.partition, j.cpus, j.gpus, j.last_priority AS priority,
       j.start_time, j.end_time, j.exit_code, j.max_rss_mib,
       j.estimated OR j.start_estimated OR j.size_estimated AS estimated,
       coalesce(j.flags, '{}') AS flags, j.reason, j.exit_signal, j.derived_exit_code,
       j.memory_mib, nullif(array_to_string(j.gpu_models, ','), '') AS gpu_model, j.shards,
       j.node_count, j.node_list, j.exclusive, j.billing,
       j.requested_cpus, j.requested_memory_mib, j.requested_gpus, j.requested_tres, j.allocated_tres,
       j.array_tasks, j.array_task_count, j.array_max_running, j.het_job_id, j.het_job_offset, j.sluid,
       j.user_id, j.group_id, j.qos, j.reservation, j.wckey, j.features, j.licenses,
       j.time_limit_minutes, j.eligible_time, j.resize_time, j.preempt_time, j.restarts,
       CASE WHEN j.polled AND j.accounted THEN 'both' WHEN j.polled THEN 'polls'
            WHEN j.accounted THEN 'accounting' ELSE 'MonSter' END AS source,
       j.cancelled_by, j.elapsed_seconds, j.cpu_seconds, j.used_memory_mib, j.energy_joules,
       CASE WHEN j.resize_time IS NULL THEN j.cpu_seconds / nullif(j.elapsed_seconds * j.cpus, 0) END AS cpu_efficiency,
       CASE WHEN j.resize_time IS NULL THEN j.used_memory_mib / nullif(j.memory_mib, 0) END AS memory_efficiency,
       CASE WHEN j.resize_time IS NULL THEN j.gpu_percent / nullif(100.0::float8 * j.gpus, 0) END AS gpu_efficiency,
       j.elapsed_seconds / nullif(60.0::float8 * j.time_limit_minutes, 0) AS time_limit_use,
       j.state_description, j.cancelled_by_name, j.start_estimated,
       CASE WHEN j.end_time IS NOT NULL THEN j.details_time ELSE (
           SELECT coalesce(l.details_time, c.queue_time) FROM monster_data.listed_jobs l
           WHERE (l.job_id, l.cluster_id, l.submit_time) = (j.job_id, j.cluster_id, j.submit_time)) END AS details_time,
       j.dependency, j.required_nodes, j.nice
FROM monster_data.runs j
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('jobs', $$
One row per run of a job. Resources are those allocated or, until it starts, those asked for.
array_job_id: The id of its array.
array_task_id: Its index in that array. NULL on the row that stands for the tasks yet to start.
name: The job's name.
state: Slurm's state, or UNKNOWN for a run that left the queue unobserved.
cpus: Number of CPUs.
gpus: Number of GPUs and MIG slices. NULL where accounting does not say.
priority: The last priority seen.
start_time: When it started. NULL until it does.
end_time: When it ended. NULL until it does.
exit_code: The script's exit status.
max_rss_mib: The largest task's peak memory, in MiB, from accounting.
estimated: Whether its start, its end, its size or its number of tasks is inferred.
flags: The state's flags, such as COMPLETING.
reason: Slurm's last reason for its state.
exit_signal: The number of the signal that ended the script.
derived_exit_code: The highest exit status of its steps.
memory_mib: Memory over all its nodes, in MiB.
gpu_model: The types of its GPUs, with commas.
shards: Number of GPU shards. NULL where accounting does not say.
node_count: Number of nodes.
node_list: Its nodes, as a Slurm host list.
exclusive: Whether it has its nodes to itself. NULL where accounting does not say.
billing: Slurm's billing units.
requested_cpus: Number of CPUs asked for.
requested_memory_mib: Memory asked for, in MiB.
requested_gpus: Number of GPUs asked for. NULL where accounting does not say.
requested_tres: Slurm's ReqTRES, as written.
allocated_tres: Slurm's AllocTRES, as written.
array_tasks: The indexes of the tasks that this row stands for.
array_task_count: Number of those tasks.
array_max_running: Number of the array's tasks that may run at once.
het_job_id: The id of its heterogeneous job.
het_job_offset: Its place in that job, from 0.
sluid: Slurm's unique id, where it has one.
user_id: The user's uid.
group_id: The group's gid.
reservation: The reservation that it runs in.
wckey: Its workload characterisation key.
features: The features asked for.
licenses: The licences asked for.
time_limit_minutes: Its time limit, in minutes. NULL if it has none.
eligible_time: From when no hold, dependency or begin time kept it back.
resize_time: When it last changed size.
preempt_time: When it was preempted.
restarts: Number of earlier runs. NULL where accounting does not say.
source: Where the row comes from: polls, accounting, both, or MonSter for an imported database.
cancelled_by: The uid that cancelled it, from accounting.
elapsed_seconds: Seconds run, less suspensions. NULL until it ends.
cpu_seconds: CPU time of all steps, in seconds, from accounting.
used_memory_mib: The largest step's peak over all its tasks, in MiB, from accounting.
energy_joules: Energy, in joules, where accounting gathers it.
cpu_efficiency: CPU time as a share of the CPUs held, as seff gives it. 1 is all.
memory_efficiency: used_memory_mib as a share of memory_mib. 1 is all.
gpu_efficiency: The mean use of its GPUs, where accounting gathers it. 1 is all.
time_limit_use: elapsed_seconds as a share of the time limit. 1 is all.
state_description: Slurm's sentence about the state, which squeue prints in place of the reason.
cancelled_by_name: The name of the user who cancelled it, from accounting.
start_estimated: Whether the source did not say when it started, so that its wait is unknown.
details_time: When a poll last read its reason, priority and limits or, once it has ended, its ending. NULL if none did.
dependency: What it waits or waited for, as in afterok:58. Parts that have been met stay, if a poll saw them.
required_nodes: The nodes that it asked for by name, as a Slurm host list. From polls only.
nice: What is taken off its priority, as with sbatch --nice. From polls only.
$$);

-- Apart from monster.jobs because command lines, paths and comments can be confidential.
CREATE OR REPLACE VIEW monster.job_commands AS
SELECT c.name AS cluster, j.job_id, j.submit_time, j.command, j.working_directory, j.comment
FROM monster_data.jobs j
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('job_commands', $$
What each run ran. A reader sees this only if made with --commands.
command: The script or command line.
working_directory: The directory that it ran in.
comment: The comment that it was given, as with sbatch --comment.
$$);

CREATE OR REPLACE VIEW monster.running_times AS
SELECT c.name AS cluster, j.job_id, j.submit_time,
       j.seconds_before_suspend + CASE WHEN j.state = 'SUSPENDED' THEN 0
           ELSE greatest(date_part('epoch', c.jobs_seen - greatest(j.suspend_time, j.start_time)), 0) END AS elapsed_seconds
FROM monster_data.jobs j
JOIN monster_data.clusters c USING (cluster_id)
WHERE j.end_time IS NULL AND j.start_time IS NOT NULL AND c.jobs_seen IS NOT NULL;

CALL monster_data.describe('running_times', $$
One row for each run that has started and not ended.
elapsed_seconds: Seconds run by the last poll, without suspensions.
$$);

CREATE OR REPLACE VIEW monster.allocations AS
SELECT c.name AS cluster, a.job_id, a.submit_time, n.name AS node, b.bmc, a.cpus, a.memory_mib, a.gpus,
       a.start_time, a.end_time, a.estimated OR a.end_estimated AS estimated,
       a.suspended, a.cpu_ids, nullif(array_to_string(a.gpu_models, ','), '') AS gpu_model,
       coalesce(a.gpu_indexes, '{}') AS gpu_indexes, a.shards, b.service_tag,
       CASE WHEN a.accounted THEN 'accounting' ELSE 'polls' END AS source,
       a.billing_per_cpu AS resized_billing_per_cpu
FROM monster_data.allocations a
LEFT JOIN monster_data.nodes n USING (node_id)
JOIN monster_data.clusters c ON c.cluster_id = a.cluster_id
-- No board is swapped under a running job, so the name known when it ended is the best one.
LEFT JOIN monster_data.alias_spans b
       ON b.node_id = a.node_id
      AND coalesce(a.end_time, 'infinity') > b.after AND coalesce(a.end_time, 'infinity') <= b.through;

CALL monster_data.describe('allocations', $$
The intervals in which a run held a share of a node, with Slurm's own times.
node: Slurm's name for the node. NULL where accounting names none.
cpus: Number of CPUs held on this node.
memory_mib: Memory held on this node, in MiB.
gpus: Number of GPUs and MIG slices held on this node. NULL where accounting does not say.
estimated: Whether the split over nodes or the end is inferred.
suspended: Whether the job was suspended, and so held no CPUs.
gpu_model: The types of those GPUs, with commas.
shards: Number of GPU shards held. NULL where accounting does not say.
source: Where the row comes from: polls or accounting.
resized_billing_per_cpu: Billing units for each CPU, if the run was resized afterwards. Otherwise NULL: divide the run's billing by its CPUs.
$$);

CREATE OR REPLACE VIEW monster.steps AS
SELECT c.name AS cluster, s.job_id, s.submit_time, s.step, s.name, s.state, s.start_time, s.end_time,
       s.exit_code, s.exit_signal, s.tasks, s.cpu_seconds, s.max_rss_mib, s.total_rss_mib, s.energy_joules
FROM monster_data.steps s
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('steps', $$
One row per step of a run, from accounting.
step: batch, extern, or the step's number.
name: The step's name.
state: Slurm's state.
exit_code: Its exit status.
exit_signal: The number of the signal that ended it.
tasks: Number of tasks.
cpu_seconds: CPU time, in seconds.
max_rss_mib: The largest task's peak memory, in MiB.
total_rss_mib: The tasks' peaks added up, in MiB.
energy_joules: Energy, in joules.
$$);

CREATE OR REPLACE VIEW monster.pending_reasons AS
SELECT c.name AS cluster, w.job_id, w.submit_time, w.reason, w.start_time, w.end_time,
       w.end_estimated AS estimated
FROM monster_data.waits w
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('pending_reasons', $$
The intervals in which a run waited for one reason.
$$);
