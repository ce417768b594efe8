-- What the commands read beyond the other views, so that they also work for the read-only role.

CREATE OR REPLACE VIEW monster.clusters AS
SELECT name AS cluster, mark AS last_poll_time, pruned AS pruned_until FROM monster_data.clusters;
COMMENT ON VIEW monster.clusters IS 'One row for each stored cluster.';
COMMENT ON COLUMN monster.clusters.cluster IS 'The cluster''s name.';
COMMENT ON COLUMN monster.clusters.last_poll_time IS 'The last poll that gave data. NULL if there is only accounting.';
COMMENT ON COLUMN monster.clusters.pruned_until IS 'Retention has deleted the detail before this time.';
