import shutil
import subprocess
import sys
from importlib.resources import files

import pytest

pytestmark = pytest.mark.empty_db


def test_an_edited_file_of_views_needs_no_migration(db, tmp_path):
    shutil.copytree(files("monster"), tmp_path / "monster")
    migrate = [sys.executable, "-m", "monster", "db", "migrate", "--database-url", db.url]
    subprocess.run(migrate, cwd=tmp_path, check=True)
    with (tmp_path / "monster/sql/views/22_view_jobs.sql").open("a") as views:
        views.write("CREATE OR REPLACE VIEW monster.added AS SELECT 7;")
    subprocess.run(migrate, cwd=tmp_path, check=True)
    assert db.value("TABLE monster.added") == 7
