SET LOCAL search_path = monster_data;

-- Where an imported sensor's rows stood in a database of MonSter or Omnia. All are NULL for any other sensor.
ALTER TABLE bmc_sensors
    ADD old_schema text,
    ADD old_table text,
    -- MonSter's texts, also where its table had ids.
    ADD old_source text,
    ADD old_fqdd text,
    -- Omnia's. Its id is in `metric`.
    ADD old_context text,
    ADD old_label text,
    -- A word that stood in place of a number. The reading is then 1.
    ADD old_text text;

-- The number in old_databases of the one that a sample came from, or NULL if monster read it.
ALTER TABLE bmc_samples ADD old_database smallint;
ALTER TABLE bmc_pushed_samples ADD old_database smallint;
