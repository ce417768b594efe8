-- Comments for psql's \d+ and \df+, from which docs/schema.md is made.

-- `description` is a summary, and then a line `name: meaning` for each column or argument.
CREATE OR REPLACE FUNCTION monster_data.meanings(description text) RETURNS TABLE (name text, meaning text)
LANGUAGE sql IMMUTABLE AS $$
    SELECT line[1], line[2] FROM regexp_matches(description, '^(\w+): (.+)$', 'gn') line
$$;

CREATE OR REPLACE FUNCTION monster_data.usual_meanings() RETURNS text
LANGUAGE sql IMMUTABLE RETURN $$
since: The start of the period, which it includes.
until: The end of the period, which it leaves out.
in_cluster: Only this cluster. NULL is all.
by_partition: Rows for each partition in place of the cluster's. Partitions overlap, so do not add these up.
cluster: The cluster's name.
node: Slurm's name for the node.
node_type: The node's CPUs, memory and GPUs, as a label.
hostname: The operating system's name for the node.
address: Slurm's NodeAddr.
bmc: The name of the node's management controller. NULL if unmapped.
bmc_address: The address of that controller.
service_tag: The vendor's serial number.
sockets: Number of sockets.
cores: Cores per socket.
threads: Threads per core.
boot_time: When the node last started.
partitions: The partitions that the node is in.
job_id: The raw job id.
submit_time: When the run was submitted or requeued. With cluster and job_id it names a run.
user_name: The job's user.
account: The account charged.
partition: The job's partition. One that never started may list several, with commas.
qos: The quality of service.
time: When the poll was made.
hour: The start of the hour.
start_time: When the interval began.
end_time: When it ended. NULL while it lasts.
estimated: Whether it ended unobserved, so perhaps before end_time.
resource: node, cpu, memory (in MiB) or gpu.
gpu_model: The GPU's type in Slurm. NULL if it has none, or without GPUs.
cpu_ids: scontrol's CPU_IDs.
gpu_indexes: The indexes of the cards, where a poll saw them.
up_to_cpus: The job's size class: its CPUs, rounded up to 1, 4, 16, 64 and so on.
cpu_hours: CPUs times hours. NULL where accounting does not give the CPUs.
memory_mib_hours: MiB times hours. NULL if known for none of the jobs.
gpu_hours: GPUs times hours. A MIG slice is a GPU. NULL if known for none of the jobs.
shard_hours: GPU shards times hours. NULL where accounting does not say.
billing_hours: Slurm's billing units times hours. NULL if Slurm gave none.
job_hours: Jobs times hours, with arrays expanded.
observed_hours: Hours for which nodes were observed.
jobs_observed_hours: Hours for which jobs were observed too.
total: The sum of the seven classes, in the resource's unit.
allocated: Held by jobs, in the resource's unit.
idle: Free for a job, in the resource's unit.
unallocatable: Free but of no use to a job, or kept for the system, in the resource's unit.
reserved: Free within a reservation, in the resource's unit.
maintenance: Free within a maintenance reservation, in the resource's unit.
powered_down: On nodes that are switched off to save power, in the resource's unit.
down: Not allocated, on nodes that are down, drained or draining, in the resource's unit.
lacking_cpus: The part of unallocatable on nodes that are out of CPUs.
lacking_memory: The part of unallocatable on nodes that are short of memory.
lacking_gpus: The part of unallocatable on nodes that are out of GPUs.
held_exclusively: The part of unallocatable on nodes that a job has to itself.
overallocated: Held on top of allocated, by jobs that share cores or beyond what is configured. Not part of total.
sinfo_other: The part of total that sinfo calls "other".
allocated_hours: Resource-hours held by jobs.
idle_hours: Resource-hours free for a job.
unallocatable_hours: Resource-hours free but of no use to a job, or kept for the system.
reserved_hours: Resource-hours free within a reservation.
maintenance_hours: Resource-hours free within a maintenance reservation.
powered_down_hours: Resource-hours switched off to save power.
down_hours: Resource-hours not allocated, on nodes that were down, drained or draining.
overallocated_hours: Resource-hours that jobs held on top of allocated_hours, as when Slurm oversubscribes. Not part of any total.
reason: Slurm's reason.
jobs: Number of jobs, with arrays expanded.
reason_kind: What the reason comes to: see the function reason_kind.
runs: Number of runs.
measured_cpu_hours: CPU-hours held by the runs whose CPU time accounting measured.
unused_cpu_hours: The part of measured_cpu_hours in which the CPUs did nothing.
measured_memory_mib_hours: MiB-hours held by the runs whose memory accounting measured.
unused_memory_mib_hours: The part of measured_memory_mib_hours above each run's peak.
measured_gpu_hours: GPU-hours held by the runs whose GPU use accounting measured.
unused_gpu_hours: The part of measured_gpu_hours in which the GPUs did nothing.
unused_limit_cpu_hours: CPUs times the hours of time limit that were left. These were planned for, but never held.
$$;

-- A function's columns cannot have comments of their own, so its comment lists them.
CREATE OR REPLACE PROCEDURE monster_data.describe(object text, description text)
LANGUAGE plpgsql AS $$
DECLARE
    summary text;
    view regclass := to_regclass('monster.' || object);
    names text[];
    item record;
BEGIN
    IF view IS NULL THEN
        SELECT proargnames INTO names FROM pg_proc WHERE oid = ('monster.' || object)::regproc;
    ELSE
        SELECT array_agg(attname) INTO names FROM pg_attribute WHERE attrelid = view AND attnum > 0;
    END IF;
    -- A sentence may wrap just before a word with a colon, so only the object's own names begin a meaning.
    SELECT string_agg(line, ' ' ORDER BY position) INTO summary
    FROM string_to_table(description, E'\n') WITH ORDINALITY AS lines (line, position)
    WHERE line <> '' AND split_part(line, ': ', 1) <> ALL(names);
    FOR item IN
        SELECT name, coalesce(own.meaning, usual.meaning) AS meaning
        FROM unnest(names) WITH ORDINALITY AS listed (name, position)
        LEFT JOIN monster_data.meanings(description) own USING (name)
        LEFT JOIN monster_data.meanings(monster_data.usual_meanings()) usual USING (name)
        ORDER BY position
    LOOP
        IF view IS NULL THEN
            summary := concat_ws(E'\n', summary, item.name || ': ' || item.meaning);
        ELSE
            EXECUTE format('COMMENT ON COLUMN %s.%I IS %L', view, item.name, item.meaning);
        END IF;
    END LOOP;
    IF view IS NULL THEN
        EXECUTE format('COMMENT ON FUNCTION monster.%I IS %L', object, summary);
    ELSE
        EXECUTE format('COMMENT ON VIEW %s IS %L', view, summary);
    END IF;
END
$$;
