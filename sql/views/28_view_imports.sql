CREATE OR REPLACE VIEW monster.imports AS
SELECT c.name AS cluster, i.time, i.file, i.added, i.changed, i.offset_seconds
FROM monster_data.imports i
JOIN monster_data.clusters c USING (cluster_id);

CALL monster_data.describe('imports', $$
The files that were imported and not undone.
time: When the file was imported.
file: The file's name.
added: Number of runs that it added.
changed: Number of runs that it changed.
offset_seconds: Seconds by which its times were found to be ahead of Slurm's. NULL unless it was read in the wrong zone.
$$);
