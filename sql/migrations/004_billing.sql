SET LOCAL search_path = monster_data;
