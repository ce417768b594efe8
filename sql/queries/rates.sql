-- name: store
-- It locks no cluster whose rates are these already.
UPDATE monster_data.clusters SET price_list = %(prices)s
WHERE name = %(cluster)s AND price_list IS DISTINCT FROM %(prices)s::jsonb
