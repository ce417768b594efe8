SET LOCAL search_path = monster_data;

ALTER TABLE node_capacities_open ADD overallocated_cpus integer NOT NULL DEFAULT 0;
ALTER TABLE node_capacities_closed ADD overallocated_cpus integer NOT NULL DEFAULT 0;

ALTER TABLE partitions ADD max_jobs_per_cpu integer;
