SET LOCAL search_path = monster_data;

ALTER TABLE node_aliases ADD bmc_system text, ADD rack text, ADD purchased date, ADD warranty_end date;
