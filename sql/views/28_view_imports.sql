CREATE OR REPLACE VIEW monster.imports AS
SELECT c.name AS cluster, i.time, i.file, i.added, i.changed
FROM monster_data.imports i
JOIN monster_data.clusters c USING (cluster_id);
COMMENT ON VIEW monster.imports IS 'The files that were imported and not undone.';
COMMENT ON COLUMN monster.imports.cluster IS 'The cluster''s name.';
COMMENT ON COLUMN monster.imports.time IS 'When the file was imported.';
COMMENT ON COLUMN monster.imports.file IS 'The file''s name.';
COMMENT ON COLUMN monster.imports.added IS 'Runs that it added.';
COMMENT ON COLUMN monster.imports.changed IS 'Runs that it changed.';
