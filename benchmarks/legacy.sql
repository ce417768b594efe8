-- name: fill
-- MonSter's table of who holds what: a row per busy node and poll. As in past.sql, every poll repeats the first.
CREATE TABLE public.node_jobs (timestamp timestamptz NOT NULL, nodeid integer NOT NULL, jobs integer[], cpus integer[]);
INSERT INTO public.node_jobs
SELECT p.time, n.nodeid, n.jobs, n.cpus
FROM (SELECT time FROM monster_data.polls ORDER BY time) p,
     (SELECT node_id AS nodeid, array_agg(job_id::integer) AS jobs, array_agg(cpus) AS cpus
      FROM monster_data.allocations_open WHERE NOT suspended GROUP BY 1) n
ORDER BY p.time

-- name: allocated_cpus
SELECT date_bin('1 hour', timestamp, timestamptz '2000-01-01 00:00Z'), avg(held)::float8
FROM (SELECT timestamp, sum(count) AS held
      FROM (SELECT timestamp, unnest(cpus) AS count FROM public.node_jobs
            WHERE timestamp >= to_timestamp(%s) AND timestamp < to_timestamp(%s)) jobs
      GROUP BY 1) polls
GROUP BY 1 ORDER BY 1
