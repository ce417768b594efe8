-- The statements of `monster usage`. They read only schema monster, so the read-only role can run them.

-- name: lines
SELECT * FROM monster.charges(
    %(since)s, %(until)s, %(by)s, %(clusters)s, %(zone)s, %(accounts)s, %(users)s, %(partitions)s, %(qos)s, %(prices)s)

-- name: names_in_use
SELECT cluster, path, account, user_name, partition, qos, kind
FROM monster.charges(%(since)s, %(until)s, '{cluster,tree,user,partition,qos}', %(clusters)s, with_kwh => false)

-- name: rates
SELECT * FROM monster.rates(%(clusters)s, %(prices)s)

-- name: caveats
SELECT * FROM monster.charge_caveats(%(since)s, %(until)s, %(clusters)s)
WHERE %(needs_tree)s OR caveat NOT IN ('tree_assumed', 'tree_unknown')

-- name: energy_coverage
SELECT min(coalesce(coverage, 0)) AS coverage
FROM unnest(%(clusters)s::text[]) chosen
LEFT JOIN monster.power_by(%(since)s, greatest(%(since)s, least(%(until)s, now())), 'cluster', chosen) ON true
