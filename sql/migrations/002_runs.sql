SET LOCAL search_path = monster_data;

ALTER TABLE jobs
    ADD state_description text,
    ADD cancelled_by_name text,
    ADD start_estimated boolean NOT NULL DEFAULT false,
    ADD size_estimated boolean NOT NULL DEFAULT false;

-- An undone import puts these images back as rows.
UPDATE import_undo SET content = content || '{"start_estimated": false, "size_estimated": false}'
WHERE source_table = 'jobs';
