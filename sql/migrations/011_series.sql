SET LOCAL search_path = monster_data;

-- The rollups that follow a source are right up to the hour `rolled`. Those before `pruned` are frozen,
-- because retention deletes their detail. For slurmctld, these times are in the table clusters.
ALTER TABLE source_marks ADD rolled timestamptz, ADD pruned timestamptz;

-- Tells the views which mark each rollup follows. Every upgrade fills it from monster/store/series.py.
CREATE TABLE rollups (
    rollup text PRIMARY KEY,
    follows text NOT NULL
);
