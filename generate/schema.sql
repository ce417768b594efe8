-- Each view and function in schema monster, with its comment and its columns' names, types and comments.
SELECT 'view', c.relname::text, NULL, obj_description(c.oid, 'pg_class'),
       array_agg(a.attname::text ORDER BY a.attnum), array_agg(format_type(a.atttypid, NULL) ORDER BY a.attnum),
       array_agg(col_description(c.oid, a.attnum) ORDER BY a.attnum)
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0
WHERE c.relnamespace = 'monster'::regnamespace
GROUP BY c.oid
UNION ALL
SELECT 'function', p.proname::text, pg_get_function_arguments(p.oid), split_part(d.comment, E'\n', 1),
       array_agg(a.name ORDER BY a.position), array_agg(format_type(a.type, NULL) ORDER BY a.position),
       array_agg(m.meaning ORDER BY a.position)
FROM pg_proc p
CROSS JOIN obj_description(p.oid, 'pg_proc') d (comment)
CROSS JOIN unnest(p.proargnames, coalesce(p.proallargtypes, p.proargtypes::oid[])) WITH ORDINALITY a (name, type, position)
LEFT JOIN monster_data.meanings(d.comment) m USING (name)
WHERE p.pronamespace = 'monster'::regnamespace
GROUP BY p.oid, d.comment
