-- What is asked of an old database for the readings of its BMCs.

-- name: group_by_hashing
-- Sorting a slice costs more than all else. A table has few sensors, but the planner cannot know that.
SELECT set_config('enable_sort', 'off', false)

-- name: names
SELECT id, {name} FROM {table}

-- name: metrics
SELECT metric_id, units FROM public.metrics_definition WHERE metric_id IS NOT NULL

-- name: service_tags
SELECT system FROM {table} GROUP BY system HAVING system IS NOT NULL ORDER BY system

-- name: of_monster
SELECT source, fqdd, array_send(array_agg(timestamp)), array_send(array_agg(coalesce(nodeid::integer, -1))), {values}
FROM {rows} t GROUP BY 1, 2

-- name: of_omnia
SELECT id, context, label, array_send(array_agg(time)), {tags}, {values} FROM {rows} t GROUP BY 1, 2, 3

-- name: numbers
array_send(array_agg(coalesce(value::float8, 'NaN')))

-- name: booleans
array_send(array_agg(coalesce(value::integer::float8, 'NaN')))

-- name: times
array_send(array_agg(coalesce(date_part('epoch', value), 'NaN')))

-- name: texts
-- One text is much quicker to build and to read than an array of them.
string_agg(coalesce(replace({column}::text, chr(31), '?'), ''), chr(31))

-- name: times_of_one_node
SELECT array_agg(DISTINCT date_trunc('second', {time})) FROM {rows} t WHERE {node_column} = {node}
